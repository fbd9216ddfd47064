"""The paper's 2D world: real-valued positions, discrete moves and no physics."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.noise import normals
from jaxcoevo.arrays.trigonometry import cos_sin, wrap
from jaxcoevo.forage.robot import RAYS, ROBOTS, Action, is_turn, partner
from jaxcoevo.forage.rules import GridRules, Rules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.forage.worlds.base import Motion
from jaxcoevo.robots.engines.base import random_words
from jaxcoevo.robots.geometry import Pose, fold_boxes, length, lesser
from jaxcoevo.robots.sensing.rays import cast_rays, ray_directions

_STRIDES = np.uint32(0x9E3779B9) * np.arange(RAYS // 2, dtype=np.uint32)


class GridWorld(struct.PyTreeNode):
    """One step is one decision, and a move that would collide is cancelled. Its state is a pose."""

    name: ClassVar[str] = "grid"
    steps_per_decision: ClassVar[int] = 1
    cpu_tile: ClassVar[int] = 240
    version: ClassVar[int] = 1
    on_grid: ClassVar[bool] = True

    def reset(self, scene: Scene, start: Pose) -> Pose:
        return start

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: Pose, action: Array
    ) -> tuple[Pose, Motion]:
        noise = _noise(key, rules.grid.partner_noise, 2).T
        return _move(rules.grid, rules.stall.distance, scene, bodies, action, noise)

    def observe(self, key: Array, rules: Rules, scene: Scene, bodies: Pose) -> tuple[Pose, Array]:
        return bodies, _see(rules.grid, scene, bodies, _noise(key, rules.grid.ray_noise, RAYS))


def _noise(key: Array, std: float, count: int) -> Array:
    """Gaussian noise, [2, count]."""
    return jax.lax.cond(  # the default rules need none
        std > 0,
        lambda: jnp.float32(std) * _normals(random_words(key, ROBOTS), _STRIDES[: count // 2]),
        lambda: jnp.zeros((2, count), jnp.float32),
    )


_normals = episodes_last(normals)


@episodes_last
def _move(
    rules: GridRules, least_move: float, scene: Scene, pose: Pose, action: Array, noise: Array
) -> tuple[Pose, Motion]:
    left = jnp.radians(rules.left_turn_degrees)
    turn = jnp.where(is_turn(action), jnp.where(action == Action.LEFT, left, -left), 0.0)
    advance = jnp.where(action == Action.REVERSE, -rules.reverse_stride, rules.stride)
    advance = jnp.where(is_turn(action), 0.0, advance)
    cos, sin = cos_sin(pose.yaw)
    x, y = pose.x + advance * cos, pose.y + advance * sin

    x, y = materialise((x, y))
    parked = scene.at_food(pose.x, pose.y)
    free = fold_boxes(
        lambda free, box: free & (box.squared_distance(x, y) >= rules.obstacle_clearance**2),
        ~parked & scene.floor.contains(x, y, -rules.edge_clearance),
        scene.obstacles,
    )

    def clear_of_partner(partner_moves: Array) -> Array:
        other_x = partner(jnp.where(partner_moves, x, pose.x)) + noise[0]
        other_y = partner(jnp.where(partner_moves, y, pose.y)) + noise[1]
        return length(x - other_x, y - other_y) >= rules.partner_clearance

    free = materialise(free)
    first = materialise(free & clear_of_partner(jnp.zeros_like(free)))
    second = materialise(free & clear_of_partner(first))
    # Moving at once, a robot must be clear of its partner whether or not that one's move stands.
    moves = jnp.where(rules.take_turns, jnp.stack([first[0], second[1]]), first & second)

    moves = materialise(moves)
    x, y = materialise((jnp.where(moves, x, pose.x), jnp.where(moves, y, pose.y)))
    pose = Pose(x, y, wrap(pose.yaw + jnp.where(parked, 0.0, turn)))
    stuck = jnp.where(moves, jnp.abs(advance), 0.0) < least_move
    return pose, Motion(jnp.uint32(scene.at_food(x, y)), jnp.uint32(stuck), advance, turn, 1)


@episodes_last
def _see(rules: GridRules, scene: Scene, pose: Pose, noise: Array) -> Array:
    distance = cast_rays(scene, pose, RAYS)
    rounds = rules.ray_resolution > 0
    unit = jnp.where(rounds, rules.ray_resolution, 1.0)
    distance = jnp.where(rounds, jnp.ceil(distance / unit) * unit, distance)

    x, y = partner(pose.x) - pose.x, partner(pose.y) - pose.y
    ray_x, ray_y = materialise(
        [jnp.concatenate([half, -half]) for half in ray_directions(pose.yaw, RAYS)]
    )
    along, across = x * ray_x + y * ray_y, x * ray_y - y * ray_x
    chord_squared = rules.ray_partner_radius**2 - across**2
    hits = (along > 0) & (chord_squared > 0)
    distance = jnp.where(hits, lesser(distance, along - jnp.sqrt(jnp.abs(chord_squared))), distance)

    proximity = jnp.clip(1 - distance / rules.ray_range, 0, 1).swapaxes(0, 1)
    return materialise(jnp.clip(proximity + noise, 0, 1))
