"""Floors with walls and obstacles, and random places on them. Lengths are in metres."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
import pydantic
from flax import struct
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from jaxcoevo.aliases import PyTree, Table
from jaxcoevo.arrays import stack
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Number, Positive, Settings
from jaxcoevo.robots.geometry import Box, Pose, Shape

WALL_THICKNESS = 0.02
WALL_HEIGHT = 0.08
MAX_OBSTACLES = 500
MAX_DRAWS = 1000

FLOOR_COLOUR = 1.0, 1.0, 1.0

_FAR_AWAY = 1e4  # where padding obstacles stand

Side = Annotated[Number, Field(ge=0.3, le=100)]


def _in_radians(yaw: float) -> float:
    if abs(yaw) > 2 * math.pi + 1e-3:
        raise ValueError(f"a yaw of {yaw:g} is more than a turn (are the units radians?)")
    return yaw


Yaw = Annotated[Number, pydantic.AfterValidator(_in_radians)]


class Rectangle(Settings):
    """An obstacle as a file gives it: its centre, its full size, and its turn in radians."""

    pos: tuple[Number, Number]
    size: tuple[Positive, Positive]
    yaw: Annotated[Yaw, Field(exclude_if=operator.not_)] = 0.0


class Circle(Settings):
    """A round obstacle."""

    pos: tuple[Number, Number]
    radius: Positive


class Solids(Settings):
    """The walls and obstacles of an arena's file."""

    rectangles: Annotated[list[Rectangle], Field(max_length=MAX_OBSTACLES)] = []  # noqa: RUF012
    circles: Annotated[list[Circle], Field(max_length=MAX_OBSTACLES, exclude_if=operator.not_)] = []  # noqa: RUF012
    name: str = ""
    world_size: Side | tuple[Side, Side] = 1.5  # between the walls' centres

    def layout(self) -> Layout:
        width, height = (np.broadcast_to(self.world_size, 2) - WALL_THICKNESS) / 2
        return Layout(box(0, 0, width, height), boxes_of([*self.rectangles, *self.circles]))

    @pydantic.field_validator("world_size", mode="wrap")
    @classmethod
    def _one_fault(cls, given: object, parse: Callable[[object], object]) -> object:
        try:
            return parse(given)
        except pydantic.ValidationError:
            raise ValueError(
                f"world_size should be from 0.3 to 100 metres, or two such (got {given!r:.40})"
            ) from None


class Disc(NamedTuple):
    x: Array
    y: Array
    radius: Array

    def contains(self, x: Array, y: Array) -> Array:
        return (x - self.x) ** 2 + (y - self.y) ** 2 < self.radius**2


class Patch(NamedTuple):
    """A coloured zone on the floor, or a lamp. Robots pass through both."""

    shape: Box
    colour: Array  # [3]: red, green and blue, from 0 to 1

    def contains(self, x: Array, y: Array) -> Array:
        return self.shape.contains(x, y)

    def at(self, x: Array, y: Array) -> Patch:
        """The same, with its centre elsewhere."""
        return Patch(self.shape.replace(x=x, y=y), self.colour)


class Layout(struct.PyTreeNode):
    """What is in an arena. A task may add its own fields in a subclass."""

    floor: Box  # inside the walls
    obstacles: Box  # [obstacles]
    zones: tuple[Patch, ...] = struct.field(default=(), kw_only=True)  # the last lies on top
    lamps: tuple[Patch, ...] = struct.field(default=(), kw_only=True)
    # No three solids lie this near to any one point. Only `surveyed` sets it.
    sparse_within: float = struct.field(pytree_node=False, default=0.0, kw_only=True)
    # No two solids leave a gap that a robot of this reach could span. Only `surveyed` sets it.
    open_within: float = struct.field(pytree_node=False, default=0.0, kw_only=True)

    @property
    def survey(self) -> Table:
        """What `surveyed` has found, as keywords for another layout of the same solids."""
        return {"sparse_within": self.sparse_within, "open_within": self.open_within}

    @property
    def slack(self) -> ArrayLike:
        """How far each obstacle may yet be shifted, on each axis."""
        return 0.0

    @property
    def goals(self) -> list[Disc]:
        """Places of a task's own, which replays draw."""
        return []

    @property
    def solids(self) -> Layout:
        """Only the walls and the obstacles."""
        return Layout(self.floor, self.obstacles, **self.survey)


def box(
    x: npt.ArrayLike, y: npt.ArrayLike, half_width: npt.ArrayLike, half_height: npt.ArrayLike
) -> Box:
    """A `Box` of 32-bit NumPy arrays."""
    return Box(
        *(cast(Array, np.asarray(part, np.float32)) for part in (x, y, half_width, half_height))
    )


def boxes_of(shapes: Sequence[Rectangle | Circle]) -> Box:
    rows = [
        (*s.pos, s.radius, s.radius, 0, s.radius)
        if isinstance(s, Circle)
        else (*s.pos, s.size[0] / 2, s.size[1] / 2, s.yaw, 0)
        for s in shapes
    ]
    x, y, half_width, half_height, yaw, radius = np.reshape(rows, (-1, 6)).T
    boxes = box(x, y, half_width, half_height)
    if yaw.any():
        boxes = boxes.replace(cos=np.float32(np.cos(yaw)), sin=np.float32(np.sin(yaw)))
    return boxes.replace(radius=np.float32(radius)) if radius.any() else boxes


def bounds_of(boxes: Box) -> tuple[np.ndarray, np.ndarray]:
    """How far each reaches from its centre, along x and along y."""
    cos, sin = (1, 0) if boxes.cos is None else abs(np.array([boxes.cos, boxes.sin]))
    wide, deep = np.asarray(boxes.half_width), np.asarray(boxes.half_height)
    return cos * wide + sin * deep, sin * wide + cos * deep


def check_within_walls(layout: Layout) -> None:
    floor, boxes, (wide, deep) = layout.floor, layout.obstacles, bounds_of(layout.obstacles)
    outside = abs(boxes.x - floor.x) - wide > floor.half_width
    outside |= abs(boxes.y - floor.y) - deep > floor.half_height
    if outside.any():
        raise InputError(f"{obstacle_name(boxes, outside)} lies {beyond_walls(floor)}")


def beyond_walls(floor: Box) -> str:
    sides = dict.fromkeys(f"±{half:.3g}" for half in (floor.half_width, floor.half_height))
    return f"outside the walls at {' and '.join(sides)} m (are the units metres?)"


def obstacle_name(boxes: Box, chosen: Array) -> str:
    """Where the first of the `chosen` stands in its file."""
    index, rectangles = chosen.argmax(), sum(not shape.is_round for shape in boxes.listed())
    return f"rectangles.{index}" if index < rectangles else f"circles.{index - rectangles}"


def wall_shapes(floor: Box) -> list[Shape]:
    (x, y, wide, deep), thin = map(float, floor.extent), WALL_THICKNESS / 2
    walls = [Shape(x + side * (wide + thin), y, thin, deep + thin) for side in (1, -1)]
    return walls + [Shape(x, y + side * (deep + thin), wide + thin, thin) for side in (1, -1)]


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
    overlap, (wide, deep) = meet.copy(), bounds_of(boxes)
    if not boxes.is_plain:  # then only their bounds are known to overlap
        overlap[:-4] = overlap[:, :-4] = False
    axes = (
        (floor.x, floor.half_width, boxes.x, wide, (-1, 1, 0, 0)),
        (floor.y, floor.half_height, boxes.y, deep, (0, 0, -1, 1)),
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
        boxes = functools.reduce(Box.like, [each.obstacles for each in layouts], layout.obstacles)
        far = box(*np.outer([_FAR_AWAY, 0, 0, 0], np.ones(most - len(boxes.x)))).like(boxes)
        return layout.replace(obstacles=jax.tree.map(np.append, boxes, far), **marks)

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


def sample_poses(key: Array, layout: Layout, robots: int, radius: ArrayLike) -> Pose:
    """Place robots clear of the solids and of each other, with any headings.

    `radius` is one for all, or [robots]. A robot that finds no room gets NaN, so that its episode
    is counted as not finite.
    """
    radii = jnp.broadcast_to(jnp.float32(radius), (robots,))

    def place(taken: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], None]:
        own = radii[index]

        def allowed(x: Array, y: Array) -> Array:
            near = ((x - taken[0]) ** 2 + (y - taken[1]) ** 2 < (own + radii) ** 2).any()
            return ~near & ~(layout.obstacles.squared_distance(x, y) < own**2).any()

        floor = layout.floor
        inner = floor.replace(
            half_width=floor.half_width - own, half_height=floor.half_height - own
        )
        x, y, found = sample_point(jax.random.fold_in(key_places, index), inner, allowed)
        return (
            taken[0].at[index].set(jnp.where(found, x, jnp.nan)),
            taken[1].at[index].set(y),
        ), None

    key_places, key_headings = jax.random.split(key)
    nowhere = jnp.full(robots, jnp.nan, jnp.float32)
    (x, y), _ = jax.lax.scan(place, (nowhere, nowhere), jnp.argsort(-radii))  # the widest first
    return Pose(x, y, jnp.pi * uniform(key_headings, (robots,)))
