"""Floors with walls and obstacles, and random places on them. Lengths are in metres."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import stack
from jaxcoevo.inputs import Number, Positive, Settings
from jaxcoevo.robots.geometry import Box, Pose, length

WALL_THICKNESS = 0.02
WALL_HEIGHT = 0.08
MAX_OBSTACLES = 500
MAX_DRAWS = 1000

_FAR_AWAY = 1e4  # where padding obstacles stand


class Rectangle(Settings):
    """An obstacle as a file gives it: its centre and its full size."""

    pos: tuple[Number, Number]
    size: tuple[Positive, Positive]


class Disc(NamedTuple):
    x: Array
    y: Array
    radius: Array

    def contains(self, x: Array, y: Array) -> Array:
        return (x - self.x) ** 2 + (y - self.y) ** 2 < self.radius**2


class Layout(struct.PyTreeNode):
    """The solids of an arena. A task adds its own fields in a subclass."""

    floor: Box  # inside the walls
    obstacles: Box  # [obstacles]
    # No three solids lie this near to any one point. Only `surveyed` sets it.
    sparse_within: float = struct.field(pytree_node=False, default=0.0, kw_only=True)
    # No two solids leave a gap that a robot of this reach could span. Only `surveyed` sets it.
    open_within: float = struct.field(pytree_node=False, default=0.0, kw_only=True)

    @property
    def survey(self) -> dict[str, float]:
        """What `surveyed` has found, as keywords for another layout of the same solids."""
        return {"sparse_within": self.sparse_within, "open_within": self.open_within}

    @property
    def slack(self) -> ArrayLike:
        """How far each obstacle may yet be shifted, on each axis."""
        return 0.0

    @property
    def zones(self) -> list[Disc]:
        """The marked places on the floor, which replays draw."""
        return []


def box(
    x: npt.ArrayLike, y: npt.ArrayLike, half_width: npt.ArrayLike, half_height: npt.ArrayLike
) -> Box:
    """A `Box` of 32-bit NumPy arrays."""
    return Box(
        *(cast(Array, np.asarray(part, np.float32)) for part in (x, y, half_width, half_height))
    )


def square_layout(size: float, rectangles: Sequence[Rectangle] = ()) -> Layout:
    """A floor whose walls' centres are `size` apart."""
    inside = (size - WALL_THICKNESS) / 2
    x, y, width, height = np.reshape([(*r.pos, *r.size) for r in rectangles], (-1, 4)).T
    return Layout(box(0, 0, inside, inside), box(x, y, width / 2, height / 2))


def surveyed[T: Layout](layout: T, reach: float) -> T:
    """Mark whether a robot of this `reach` can touch three solids at once, or be wedged in a gap.

    Physics then compiles only what can happen. A layout that is being traced cannot be looked at,
    and keeps the marks that it has.
    """
    parts = layout.floor, layout.obstacles, layout.slack
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(parts)):
        return layout
    floor, boxes, slack = jax.tree.map(np.asarray, parts)
    # Rectangles that overlap in pairs share a point, so it is enough to look for three such.
    meet = np.ones((len(boxes.x) + 4,) * 2, bool)
    overlap = meet.copy()
    axes = (
        (floor.x, floor.half_width, boxes.x, boxes.half_width, (-1, 1, 0, 0)),
        (floor.y, floor.half_height, boxes.y, boxes.half_height, (0, 0, -1, 1)),
    )
    for middle, half, centres, halves, sides in axes:
        centres = np.append(centres, middle + np.multiply(sides, half + _FAR_AWAY / 4))
        halves = np.append(halves + slack, [_FAR_AWAY / 4] * 4)
        gaps = abs(centres - centres[:, None]) - halves - halves[:, None]
        meet &= gaps < 2 * reach
        overlap &= gaps + 4 * slack <= 0  # however they are shifted
    links = meet & ~np.eye(len(meet), dtype=bool)
    weights = np.float32(links)
    return layout.replace(
        sparse_within=0.0 if (weights @ weights * weights).any() else reach,
        open_within=0.0 if (links & ~overlap).any() else reach,
    )


def is_sparse(layout: Layout, reach: float) -> bool:
    return surveyed(layout, reach).sparse_within >= reach


def stack_layouts[T: Layout](layouts: Sequence[T], reach: float) -> T:
    """Stack them on a leading axis, padding the emptier ones with far-away obstacles."""
    most = max(len(layout.obstacles.x) for layout in layouts)
    each = [surveyed(layout, reach).survey for layout in layouts]
    marks = {name: min(own[name] for own in each) for name in each[0]}

    def pad(layout: T) -> T:
        missing = (0, most - len(layout.obstacles.x))
        boxes = jax.tree.map(lambda leaf: np.pad(leaf, missing), layout.obstacles)
        far = np.pad(layout.obstacles.x, missing, constant_values=_FAR_AWAY)
        return layout.replace(obstacles=boxes.replace(x=far), **marks)

    return stack(map(pad, layouts))


def uniform(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """From −1 to 1."""
    return jax.random.uniform(key, shape, jnp.float32, -1.0, 1.0)


def sample_point(
    key: Array, region: Box, allowed: Callable[[Array, Array], Array]
) -> tuple[Array, Array, Array]:
    """Sample from `region` until a point is allowed; return its x, y and whether one was."""

    def draw(last: PyTree) -> PyTree:
        draws = last[0]
        across, along = uniform(jax.random.fold_in(key, draws), (2,))
        x, y = region.x + across * region.half_width, region.y + along * region.half_height
        return draws + 1, x, y, allowed(x, y)

    nothing_yet = jnp.int32(0), jnp.float32(0), jnp.float32(0), jnp.array(False)
    _, x, y, found = jax.lax.while_loop(
        lambda last: ~last[3] & (last[0] < MAX_DRAWS), draw, nothing_yet
    )
    return x, y, found


def sample_poses(key: Array, layout: Layout, robots: int, radius: float) -> Pose:
    """Place robots of this `radius` clear of the solids and of each other, with any headings.

    One that finds no room gets NaN, so that its episode is counted as not finite.
    """

    def place(taken: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], None]:
        def allowed(x: Array, y: Array) -> Array:
            near = (length(x - taken[0], y - taken[1]) < 2 * radius).any()
            blocked = (layout.obstacles.squared_distance(x, y) < radius**2).any()
            return layout.floor.contains(x, y, -radius) & ~near & ~blocked

        x, y, found = sample_point(jax.random.fold_in(key_places, index), layout.floor, allowed)
        return (
            taken[0].at[index].set(jnp.where(found, x, jnp.nan)),
            taken[1].at[index].set(y),
        ), None

    key_places, key_headings = jax.random.split(key)
    nowhere = jnp.full(robots, jnp.nan, jnp.float32)
    (x, y), _ = jax.lax.scan(place, (nowhere, nowhere), jnp.arange(robots))
    return Pose(x, y, jnp.pi * uniform(key_headings, (robots,)))
