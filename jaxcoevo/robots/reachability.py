"""Whether a round robot can get from one place to another, among a layout's solids."""

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike
lazy from scipy import ndimage

from jaxcoevo.arrays import take
from jaxcoevo.robots.arenas import Layout, bounds_of
from jaxcoevo.robots.geometry import Box

# A box grown by the robot's radius has round corners. These rectangles, as shares of that radius
# on each axis, all lie within it, so no path that exists is missed.
_CORNERS = [(np.cos(angle), np.sin(angle)) for angle in np.radians([0, 30, 60, 90])]
_CELLS = 600  # along each axis

type _Sides = list[tuple[float, float]]  # for each axis, the middle and how far a centre may go


def can_reach(
    layout: Layout, starts: np.ndarray, goal: Box, goal_radius: float, radius: float, margin: float
) -> np.ndarray:
    """For each of `starts`, given as x + iy, whether it can come within `goal_radius` of `goal`.

    The robot's centre stays `radius` from the obstacles, and `margin` from the walls.
    """
    floor, boxes, goal = jax.tree.map(np.float64, (layout.floor, layout.obstacles, goal))
    # Where obstacles shift, only what they always cover is sure to be in the way.
    sides = [(floor.x, floor.half_width - margin), (floor.y, floor.half_height - margin)]
    if boxes.is_plain:
        (x, y), free = _exact_cells(sides, boxes, radius, layout.slack)
    else:
        (x, y), free = _even_cells(sides, boxes, radius - 2**0.5 * float(np.asarray(layout.slack)))
    if not free.size:
        return np.zeros(len(starts), bool)

    def beyond(cuts: np.ndarray, centre: ArrayLike, half: ArrayLike) -> np.ndarray:
        return np.float32(np.maximum(cuts[:-1] - centre, centre - cuts[1:]) - half).clip(0)

    away = beyond(x, goal.x, goal.half_width)[:, None], beyond(y, goal.y, goal.half_height)
    rooms = ndimage.label(free)[0]
    cells = np.searchsorted(x[1:-1], starts.real), np.searchsorted(y[1:-1], starts.imag)
    return np.isin(rooms[cells], rooms[free & (np.hypot(*away) < goal_radius)])


def _exact_cells(
    sides: _Sides, boxes: Box, radius: float, slack: ArrayLike
) -> tuple[list[np.ndarray], np.ndarray]:
    """The cuts along each axis, and which cells between them are free."""
    grown = np.array(_CORNERS)[:, :, None] * radius - slack
    x, x_spans = _cuts(*sides[0], boxes.x, boxes.half_width + grown[:, 0])
    y, y_spans = _cuts(*sides[1], boxes.y, boxes.half_height + grown[:, 1])
    free = np.ones((len(x) - 1, len(y) - 1), bool)
    for across, along in zip(x_spans, y_spans, strict=True):
        free[slice(*across), slice(*along)] = False
    return [x, y], free


def _even_cells(sides: _Sides, boxes: Box, radius: float) -> tuple[list[np.ndarray], np.ndarray]:
    """The same for turned and round shapes. A cell is free unless all of it is blocked."""
    cuts = [middle + max(reach, 0) * np.linspace(-1, 1, _CELLS + 1) for middle, reach in sides]
    x, y = ((each[1:] + each[:-1]) / 2 for each in cuts)
    least = max(radius - np.hypot(x[1] - x[0], y[1] - y[0]) / 2, 0)
    free, (wide, deep) = np.ones((_CELLS, _CELLS), bool), bounds_of(boxes)
    for index in range(len(boxes.x)):
        box = take(boxes, index)
        near = abs(x - box.x) < wide[index] + least, abs(y - box.y) < deep[index] + least
        free[np.ix_(*near)] &= box.squared_distance(x[near[0], None], y[near[1]]) >= least**2
    return cuts, free


def _cuts(
    middle: float, reach: float, centres: Array, halves: Array
) -> tuple[np.ndarray, np.ndarray]:
    """Cut one axis of the floor at every edge; also return each rectangle's span of the cells."""
    ends = middle - max(reach, 0), middle + max(reach, 0)
    edges = np.stack([centres - halves, centres + halves], axis=-1).reshape(-1, 2).clip(*ends)
    cuts = np.unique([*ends, *edges.ravel()])
    return cuts, np.searchsorted(cuts, edges)
