"""Arenas, and the scene that one episode draws from an arena: obstacles, food and starts."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.arrays import stack
from jaxcoevo.forage.geometry import Box, Pose, length
from jaxcoevo.forage.rules import ArenaRules

MAX_DRAWS = 1000
# With this share of the start region free, 1,000 draws fail once in 600 million episodes.
LEAST_START_SHARE = 0.02
START_SAMPLES = 64  # along each axis
# In metres from a robot's centre: its wheels' corners, and the most that it moves in a decision.
REACH = 0.06
_FAR_AWAY = 1e4  # where padding obstacles stand


class StartArea(struct.PyTreeNode):
    """Where one robot may start."""

    region: Box
    heading: Array  # the middle of its range
    heading_spread: Array  # to either side
    least_to_food: Array
    most_to_food: Array


class Arena(struct.PyTreeNode):
    """A floor plan and how episodes vary in it. `load_arena` builds one."""

    floor: Box  # inside the walls
    obstacles: Box  # [obstacles]
    jitter: Array  # each obstacle is shifted by U(±jitter) on each axis
    food_region: Box  # of no size when the food is fixed
    food_clearance: Array  # from obstacles
    start_areas: tuple[StartArea, StartArea]
    start_margin: Array  # starts avoid each obstacle grown by this on each side
    start_clearance: Array  # and stay this far from it
    start_separation: Array
    start_keep_out: Box
    # Where a robot goes after MAX_DRAWS failures. NaN makes the episode non-finite, and counted.
    start_fallback: Array  # [2], x and y
    # Known never to have three solids within a robot's reach. Only `surveyed` sets it.
    sparse: bool = struct.field(pytree_node=False, default=False)


class Scene(struct.PyTreeNode):
    """What stays fixed during one episode."""

    floor: Box
    obstacles: Box  # [obstacles]
    food_x: Array
    food_y: Array
    food_radius: Array
    sparse: bool = struct.field(pytree_node=False, default=False)  # as an arena is

    def at_food(self, x: Array, y: Array) -> Array:
        return (x - self.food_x) ** 2 + (y - self.food_y) ** 2 < self.food_radius**2

    def food_distance(self, pose: Pose) -> Array:
        return length(pose.x - self.food_x, pose.y - self.food_y)


def surveyed[T: (Arena, Scene)](place: T) -> T:
    """Mark an arena or a scene as sparse if it is, so that physics compiles only its quick path.

    One that is being traced cannot be looked at, and keeps the mark that it has.
    """
    floor, boxes, jitter = parts = place.floor, place.obstacles, getattr(place, "jitter", 0.0)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(parts)):
        return place
    floor, boxes, jitter = jax.tree.map(np.asarray, parts)
    # Rectangles that overlap in pairs share a point, so it is enough to look for three such.
    meet = np.ones((len(boxes.x) + 4,) * 2, bool)
    axes = (
        (floor.x, floor.half_width, boxes.x, boxes.half_width, (-1, 1, 0, 0)),
        (floor.y, floor.half_height, boxes.y, boxes.half_height, (0, 0, -1, 1)),
    )
    for middle, half, centres, halves, sides in axes:
        centres = np.append(centres, middle + np.multiply(sides, half + _FAR_AWAY / 4))
        halves = np.append(halves + jitter, [_FAR_AWAY / 4] * 4)
        meet &= abs(centres - centres[:, None]) < halves + halves[:, None] + 2 * REACH
    links = np.float32(meet & ~np.eye(len(meet), dtype=bool))
    return place.replace(sparse=not (links @ links * links).any())


def stack_arenas(arenas: Sequence[Arena]) -> Arena:
    """Stack arenas on a leading axis, padding the emptier ones with far-away obstacles."""
    most = max(len(arena.obstacles.x) for arena in arenas)
    sparse = all(surveyed(arena).sparse for arena in arenas)

    def pad(arena: Arena) -> Arena:
        missing = (0, most - len(arena.obstacles.x))
        boxes = jax.tree.map(lambda leaf: np.pad(leaf, missing), arena.obstacles)
        far = np.pad(arena.obstacles.x, missing, constant_values=_FAR_AWAY)
        return arena.replace(obstacles=boxes.replace(x=far), sparse=sparse)

    return stack(map(pad, arenas))


def may_start(arena: Arena, area: StartArea, scene: Scene, x: Any, y: Any) -> Any:
    """Whether a robot may start at each point, its partner aside. Works on NumPy too."""
    to_food = ((x - scene.food_x) ** 2 + (y - scene.food_y) ** 2) ** 0.5
    point = x[..., None], y[..., None]
    blocked = scene.obstacles.contains(*point, arena.start_margin)
    blocked |= scene.obstacles.squared_distance(*point) < arena.start_clearance**2
    in_range = (to_food >= area.least_to_food) & (to_food <= area.most_to_food)
    return in_range & ~blocked.any(axis=-1) & ~arena.start_keep_out.contains(x, y)


def sample_starts(arena: Arena, area: StartArea) -> np.ndarray:
    """The points of a lattice over `area` at which a robot may start, as x + iy."""
    region, food, steps = area.region, arena.food_region, np.linspace(-1, 1, START_SAMPLES)
    x, y = np.meshgrid(region.x + steps * region.half_width, region.y + steps * region.half_height)
    scene = Scene(arena.floor, arena.obstacles, food.x, food.y, food.half_width)
    return (x + 1j * y)[np.asarray(may_start(arena, area, scene, x, y))]


def draw_scene(key: Array, arena: Arena, rules: ArenaRules) -> Scene:
    """Place the obstacles and the food."""
    key_jitter, key_food = jax.random.split(key)
    boxes = arena.obstacles
    shift_x, shift_y = arena.jitter * _uniform(key_jitter, (2, len(boxes.x)))
    boxes = boxes.replace(x=boxes.x + shift_x, y=boxes.y + shift_y)
    food_x, food_y, _ = _draw_point(
        key_food,
        arena.food_region,
        lambda x, y: (boxes.squared_distance(x, y) >= arena.food_clearance**2).all(),
    )
    radius = jnp.asarray(rules.food_radius, jnp.float32)
    return Scene(arena.floor, boxes, food_x, food_y, radius, surveyed(arena).sparse)


def draw_starts(key: Array, arena: Arena, scene: Scene, rules: ArenaRules) -> Pose:
    """Draw A's start, then B's."""
    separation = jnp.maximum(arena.start_separation, rules.start_separation)

    def draw(key: Array, area: StartArea, taken: Pose | None) -> Pose:
        def allowed(x: Array, y: Array) -> Array:
            apart = True if taken is None else length(x - taken.x, y - taken.y) >= separation
            return may_start(arena, area, scene, x, y) & apart

        key_place, key_heading = jax.random.split(key)
        x, y, found = _draw_point(key_place, area.region, allowed)
        yaw = area.heading + area.heading_spread * _uniform(key_heading, ())
        x, y = jnp.where(found, jnp.stack([x, y]), arena.start_fallback)
        return Pose(x, y, jnp.where(found, yaw, 0.0))

    key_a, key_b = jax.random.split(key)
    start_a = draw(key_a, arena.start_areas[0], None)
    start_b = draw(key_b, arena.start_areas[1], start_a)
    return jax.tree.map(lambda a, b: jnp.stack([a, b]), start_a, start_b)


def _uniform(key: Array, shape: tuple[int, ...]) -> Array:
    return jax.random.uniform(key, shape, jnp.float32, -1.0, 1.0)


def _draw_point(
    key: Array, region: Box, allowed: Callable[[Array, Array], Array]
) -> tuple[Array, Array, Array]:
    """Draw from `region` until a point is allowed; return its x, y and whether one was."""

    def draw(last: Any) -> Any:
        draws = last[0]
        across, along = _uniform(jax.random.fold_in(key, draws), (2,))
        x, y = region.x + across * region.half_width, region.y + along * region.half_height
        return draws + 1, x, y, allowed(x, y)

    nothing_yet = jnp.int32(0), jnp.float32(0), jnp.float32(0), jnp.array(False)
    _, x, y, found = jax.lax.while_loop(
        lambda last: ~last[3] & (last[0] < MAX_DRAWS), draw, nothing_yet
    )
    return x, y, found
