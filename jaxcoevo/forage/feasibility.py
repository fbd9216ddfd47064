"""Refuse an experiment whose result is settled before any robot moves."""

import jax
import numpy as np
lazy from scipy import ndimage

from jaxcoevo.errors import InputError
from jaxcoevo.forage.rules import GridRules
from jaxcoevo.forage.scene import LEAST_START_SHARE, Arena, sample_starts

# A box grown by the robot's radius has round corners. These rectangles, as shares of that radius
# on each axis, all lie within it, so no path that exists is missed.
_CORNERS = [(np.cos(angle), np.sin(angle)) for angle in np.radians([0, 30, 60, 90])]


def check_food(arena: Arena, food_radius: float) -> None:
    """Refuse food so large that the robots begin at it."""
    food = arena.food_region
    starts = np.concatenate([sample_starts(arena, area) for area in arena.start_areas])
    if (abs(starts - (food.x + 1j * food.y)) >= food_radius).sum() < LEAST_START_SHARE * len(
        starts
    ):
        raise InputError(
            f"rules.arena.food_radius is {food_radius:g} m, so the food covers every start (are "
            "the units metres?)"
        )


def check_moves(arena: Arena, rules: GridRules) -> None:
    """Refuse rules under which a robot in `grid` cannot move, or can jump over an obstacle."""
    stride, floor = max(rules.stride, rules.reverse_stride), arena.floor
    if not stride:
        raise InputError("rules.grid.stride and reverse_stride are both 0, so no robot can move")
    if rules.partner_clearance >= 2 * np.hypot(floor.half_width, floor.half_height):
        raise InputError("rules.grid.partner_clearance spans the floor (are the units metres?)")
    if stride > 2 * rules.obstacle_clearance and len(arena.obstacles.x):
        raise InputError(
            f"a stride of {stride:g} m is over twice rules.grid.obstacle_clearance, so a robot "
            "could jump over an obstacle"
        )


def check_path(arena: Arena, food_radius: float, radius: float, edge_clearance: float) -> None:
    """Refuse an arena in which a robot of this `radius` cannot get to the food.

    Some starts may be cut off from it, as they are by a gap that is meant to be too narrow.
    """
    floor, boxes, food = jax.tree.map(np.float64, (arena.floor, arena.obstacles, arena.food_region))
    # Where obstacles shift, only what they always cover is sure to be in the way.
    grown = np.array(_CORNERS)[:, :, None] * radius - arena.jitter
    axes = (
        _cuts(floor.x, floor.half_width - edge_clearance, boxes.x, boxes.half_width + grown[:, 0]),
        _cuts(
            floor.y, floor.half_height - edge_clearance, boxes.y, boxes.half_height + grown[:, 1]
        ),
    )
    (x, x_spans), (y, y_spans) = axes
    free = np.ones((len(x) - 1, len(y) - 1), bool)
    for across, along in zip(x_spans, y_spans, strict=True):
        free[slice(*across), slice(*along)] = False

    def beyond(cuts: np.ndarray, centre: float, half: float) -> np.ndarray:
        return np.float32(np.maximum(cuts[:-1] - centre, centre - cuts[1:]) - half).clip(0)

    away = beyond(x, food.x, food.half_width)[:, None], beyond(y, food.y, food.half_height)
    rooms = ndimage.label(free)[0] if free.size else free
    with_food = np.unique(rooms[free & (np.hypot(*away) < food_radius)])
    for area in arena.start_areas:
        starts = sample_starts(arena, area)
        cells = tuple(
            np.searchsorted(cuts[1:-1], part) for cuts, part in ((x, starts.real), (y, starts.imag))
        )
        if not len(with_food) or np.isin(rooms[cells], with_food).sum() < LEAST_START_SHARE * len(
            starts
        ):
            raise InputError(f"no path leads to the food for a robot {2000 * radius:.0f} mm wide")


def _cuts(
    middle: float, reach: float, centres: np.ndarray, halves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut one axis of the floor at every edge; also return each rectangle's span of the cells."""
    ends = middle - max(reach, 0), middle + max(reach, 0)
    edges = np.stack([centres - halves, centres + halves], axis=-1).reshape(-1, 2).clip(*ends)
    cuts = np.unique([*ends, *edges.ravel()])
    return cuts, np.searchsorted(cuts, edges)
