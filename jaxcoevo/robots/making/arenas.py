"""An arena of any size, with obstacles, coloured zones and lamps. Lengths are in metres."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self, cast

import numpy as np
import pydantic
from jax import Array
from pydantic import Field
lazy from matplotlib.colors import to_rgb

from jaxcoevo.aliases import Values
from jaxcoevo.arrays import take
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Number, Positive, Settings, error_context, parse, read_json
from jaxcoevo.paths import as_path
from jaxcoevo.robots.arenas import (
    WALL_THICKNESS,
    Circle,
    Layout,
    Patch,
    Rectangle,
    Solids,
    Yaw,
    beyond_walls,
    boxes_of,
    check_within_walls,
)
from jaxcoevo.robots.robot import Robot

START_ROOM = 1.1  # what a robot needs around its centre to start, in its radii

_MOST_PATCHES = 64
_MOST_COVER = 0.42  # of the free floor; discs that are placed at random jam at 0.55
_LEAST_FREE = 0.02  # of the floor, or a random draw would seldom find it
_SAMPLES = 128  # along each axis


def _as_rgb(colour: object) -> object:
    try:
        return to_rgb(cast(str, colour))
    except ValueError, TypeError:
        raise ValueError(
            f'a colour is a name, "#rrggbb", or three numbers from 0 to 1 (got {colour!r:.40})'
        ) from None


Colour = Annotated[tuple[float, float, float], pydantic.BeforeValidator(_as_rgb)]


class Zone(Settings):
    """Paint on the floor: a disc with a `radius`, or a rectangle with a `size`."""

    pos: tuple[Number, Number]
    colour: Colour
    radius: Positive | None = None
    size: tuple[Positive, Positive] | None = None
    yaw: Yaw = 0.0

    @pydantic.model_validator(mode="after")
    def _check_shape(self) -> Self:
        if (self.radius is None) == (self.size is None):
            raise ValueError("a zone has either a radius or a size")
        return self


class Lamp(Circle):
    """A round light for the ring camera. With a circle in the same place, it is solid too."""

    colour: Colour


class _Plan(Solids):
    zones: Annotated[list[Zone], Field(max_length=_MOST_PATCHES)] = []  # noqa: RUF012
    lamps: Annotated[list[Lamp], Field(max_length=_MOST_PATCHES)] = []  # noqa: RUF012
    food_pos: tuple[Number, Number] | None = None  # foraging's, so that its files serve too


def make_arena(
    world_size: float | tuple[float, float] = 1.5,
    *,
    rectangles: Sequence[Rectangle | Values] = (),
    circles: Sequence[Circle | Values] = (),
    zones: Sequence[Zone | Values] = (),
    lamps: Sequence[Lamp | Values] = (),
) -> Layout:
    """The keywords are those of an arena's file. The floor's centre is at (0, 0)."""
    parts = {"rectangles": rectangles, "circles": circles, "zones": zones, "lamps": lamps}
    with error_context("arena"):
        return _layout(parts | {"world_size": world_size})


def load_arena(path: str | Path) -> Layout:
    """Read an arena's JSON file."""
    with error_context(path):
        return _layout(read_json(as_path(path)))


def check_room(layout: Layout, robots: Sequence[Robot]) -> None:
    """Refuse a team that cannot be placed at random."""
    radii = START_ROOM * np.array([robot.hull_radius for robot in robots])
    floor, steps = layout.floor, (np.arange(_SAMPLES) + 0.5) * 2 / _SAMPLES - 1
    wide, deep = (max(float(half - radii.max()), 0.0) for half in floor.extent[2:])
    x, y = floor.x + wide * steps[:, None, None], floor.y + deep * steps[:, None]
    is_free = (layout.obstacles.squared_distance(x, y) >= radii.max() ** 2).all(axis=-1)
    # A robot at the edge stands half outside the area in which its centre may lie.
    room = _MOST_COVER * is_free.mean() * (2 * wide + radii.max()) * (2 * deep + radii.max())
    has_any = wide * deep > 0 and is_free.mean() >= _LEAST_FREE
    if (most := has_any * max(1, int(room / (np.pi * radii**2).mean()))) < len(robots):
        raise InputError(
            f"the arena has room for {most} such robots to start, not {len(robots)}; make it larger"
        )


def _layout(values: Values) -> Layout:
    plan = parse(_Plan, values)
    check_within_walls(layout := plan.layout())
    for name in ("zones", "lamps"):
        for index, (x, y) in enumerate(patch.pos for patch in getattr(plan, name)):
            if not layout.floor.contains(x, y, WALL_THICKNESS):
                raise InputError(f"{name}.{index} lies {beyond_walls(layout.floor)}")
    return layout.replace(zones=(*map(_patch, plan.zones),), lamps=(*map(_patch, plan.lamps),))


def _patch(given: Zone | Lamp) -> Patch:
    shape = (
        Rectangle(pos=given.pos, size=given.size, yaw=given.yaw)
        if isinstance(given, Zone) and given.size
        else Circle(pos=given.pos, radius=cast(float, given.radius))
    )
    return Patch(take(boxes_of([shape]), 0), cast(Array, np.float32(given.colour)))
