"""Arenas, and the scene that one episode samples from an arena: obstacles, food and starts."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.rules import ArenaRules
from jaxcoevo.robots.arenas import Disc, Layout, sample_point, surveyed, uniform
from jaxcoevo.robots.geometry import Box, Pose, length

# With this share of the start region free, 1,000 draws fail once in 600 million episodes.
LEAST_START_SHARE = 0.02
START_SAMPLES = 64  # along each axis


class StartArea(struct.PyTreeNode):
    """Where one robot may start."""

    region: Box
    heading: Array  # the middle of its range
    heading_spread: Array  # to either side
    least_to_food: Array
    most_to_food: Array


class Arena(Layout):
    """A floor plan and how episodes vary in it. `load_arena` builds one."""

    jitter: Array  # each obstacle is shifted by U(±jitter) on each axis
    food_region: Box  # of no size when the food is fixed
    food_clearance: Array  # from obstacles
    start_areas: tuple[StartArea, StartArea]
    start_margin: Array  # starts avoid each obstacle grown by this on each side
    start_clearance: Array  # and stay this far from it
    start_separation: Array
    start_keep_out: Box
    # Where a robot goes after 1,000 failed draws. NaN makes the episode non-finite, and counted.
    start_fallback: Array  # [2], x and y

    @property
    def slack(self) -> Array:
        return self.jitter


class Scene(Layout):
    """What stays fixed during one episode."""

    food_x: Array
    food_y: Array
    food_radius: Array

    @property
    def goals(self) -> list[Disc]:
        return [self.food]

    @property
    def food(self) -> Disc:
        return Disc(self.food_x, self.food_y, self.food_radius)

    def at_food(self, x: Array, y: Array) -> Array:
        return self.food.contains(x, y)

    def food_distance(self, pose: Pose) -> Array:
        return length(pose.x - self.food_x, pose.y - self.food_y)


def may_start(
    arena: Arena, area: StartArea, scene: Scene, x: Array | np.ndarray, y: Array | np.ndarray
) -> Array:
    """Whether a robot may start at each point, its partner aside. Works on NumPy too."""
    to_food = ((x - scene.food_x) ** 2 + (y - scene.food_y) ** 2) ** 0.5
    point = x[..., None], y[..., None]
    blocked = scene.obstacles.contains(*point, arena.start_margin)
    blocked |= scene.obstacles.squared_distance(*point) < arena.start_clearance**2
    in_range = (to_food >= area.least_to_food) & (to_food <= area.most_to_food)
    return in_range & ~blocked.any(axis=-1) & ~arena.start_keep_out.contains(x, y)


def start_lattice(arena: Arena, area: StartArea) -> np.ndarray:
    """The points of a lattice over `area` at which a robot may start, as x + iy."""
    region, food, steps = area.region, arena.food_region, np.linspace(-1, 1, START_SAMPLES)
    x, y = np.meshgrid(region.x + steps * region.half_width, region.y + steps * region.half_height)
    scene = Scene(arena.floor, arena.obstacles, food.x, food.y, food.half_width)
    return (x + 1j * y)[np.asarray(may_start(arena, area, scene, x, y))]


def sample_scene(key: Array, arena: Arena, rules: ArenaRules) -> Scene:
    """Place the obstacles and the food."""
    key_jitter, key_food = jax.random.split(key)
    boxes = arena.obstacles
    shift_x, shift_y = arena.jitter * uniform(key_jitter, (2, len(boxes.x)))
    boxes = boxes.replace(x=boxes.x + shift_x, y=boxes.y + shift_y)
    floor, radius = arena.floor, jnp.asarray(rules.food_radius, jnp.float32)
    anywhere = floor.replace(
        half_width=floor.half_width - radius, half_height=floor.half_height - radius
    )
    region, clearance = select(
        rules.food_moves, (anywhere, radius), (arena.food_region, arena.food_clearance)
    )
    food_x, food_y, _ = sample_point(
        key_food, region, lambda x, y: (boxes.squared_distance(x, y) >= clearance**2).all()
    )
    return Scene(arena.floor, boxes, food_x, food_y, radius, **surveyed(arena, ROBOT.reach).survey)


def sample_starts(key: Array, arena: Arena, scene: Scene, rules: ArenaRules) -> Pose:
    """Sample A's start, then B's."""
    separation = jnp.maximum(arena.start_separation, rules.start_separation)

    def draw(key: Array, area: StartArea, taken: Pose | None) -> Pose:
        def allowed(x: Array, y: Array) -> Array:
            apart = True if taken is None else length(x - taken.x, y - taken.y) >= separation
            return may_start(arena, area, scene, x, y) & apart

        key_place, key_heading = jax.random.split(key)
        x, y, found = sample_point(key_place, area.region, allowed)
        yaw = area.heading + area.heading_spread * uniform(key_heading, ())
        x, y = jnp.where(found, jnp.stack([x, y]), arena.start_fallback)
        return Pose(x, y, jnp.where(found, yaw, 0.0))

    key_a, key_b = jax.random.split(key)
    start_a = draw(key_a, arena.start_areas[0], None)
    start_b = draw(key_b, arena.start_areas[1], start_a)
    return jax.tree.map(lambda a, b: jnp.stack([a, b]), start_a, start_b)
