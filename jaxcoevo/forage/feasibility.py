"""Refuse an experiment whose result is settled before any robot moves."""

import numpy as np

from jaxcoevo.errors import InputError
from jaxcoevo.forage.rules import GridRules
from jaxcoevo.forage.scene import LEAST_START_SHARE, Arena, start_lattice
from jaxcoevo.robots.reachability import can_reach


def check_food(arena: Arena, food_radius: float) -> None:
    """Refuse food so large that the robots begin at it."""
    food = arena.food_region
    starts = np.concatenate([start_lattice(arena, area) for area in arena.start_areas])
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
    each = [start_lattice(arena, area) for area in arena.start_areas]
    starts, goal = np.concatenate(each), arena.food_region
    arrives = can_reach(arena, starts, goal, food_radius, radius, edge_clearance)
    for robot in np.split(arrives, [len(each[0])]):
        if not arrives.any() or robot.sum() < LEAST_START_SHARE * len(robot):
            raise InputError(f"no path leads to the food for a robot {2000 * radius:.0f} mm wide")
