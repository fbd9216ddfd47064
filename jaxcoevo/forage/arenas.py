"""The built-in arenas, and arena files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import jax
import numpy as np
from jax import Array

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.forage.feasibility import check_food, check_moves, check_path
from jaxcoevo.forage.rule_sets import RuleChoice, is_paper_2d, make_rules
from jaxcoevo.forage.rules import DEFAULT, PIXEL, PUBLISHED_2D, ArenaRules
from jaxcoevo.forage.scene import (
    LEAST_START_SHARE,
    START_SAMPLES,
    Arena,
    StartArea,
    start_lattice,
)
from jaxcoevo.forage.worlds import traits
from jaxcoevo.inputs import (
    Number,
    digest_of,
    error_context,
    parse,
    read_json,
    suggest,
)
from jaxcoevo.paths import as_path
from jaxcoevo.robots.arenas import (
    Rectangle,
    Solids,
    beyond_walls,
    box,
    check_within_walls,
    obstacle_name,
)
from jaxcoevo.robots.geometry import Box

_CUSTOM = "own"  # the key under which a file names an `Arena` that it cannot hold
_PASSES_OURS = 0.04  # m; a robot of this radius reaches the food in every built-in arena
_START_INSET = 0.075  # from the walls' centres


class ArenaFile(Solids):
    """The authors' arena format, which may also have turned and round obstacles."""

    food_pos: tuple[Number, Number]


def _plan(food: tuple[float, float], *boxes: tuple[float, float, float, float]) -> ArenaFile:
    rectangles = [Rectangle(pos=(x, y), size=(width, height)) for x, y, width, height in boxes]
    return ArenaFile(rectangles=rectangles, food_pos=food)


def _cup(up: int) -> ArenaFile:
    arms = [(side * 0.2625, -up * 0.0937, 0.0375, 0.375) for side in (-1, 1)]
    return _plan((0, up * 0.25), *arms, (0, up * 0.0937, 0.5625, 0.0375))


PLANS = {
    "random_obstacles": _plan(
        (0, 0.4),
        (-0.31, 0.23, 0.11, 0.28),
        (0.34, 0.23, 0.11, 0.28),
        (0, -0.05, 0.19, 0.11),
        (-0.26, -0.32, 0.22, 0.07),
        (0.34, -0.32, 0.22, 0.07),
    ),
    "u_shape": _cup(1),
    "n_shape": _cup(-1),
}


def _array(values: float | list[float]) -> Array:
    return cast(Array, np.asarray(values, np.float32))


def _start_area(region: Box, *heading_and_food_range: float) -> StartArea:
    return StartArea(region, *map(_array, heading_and_food_range))


def _square_arena(plan: ArenaFile) -> Arena:
    layout = plan.layout()
    inset = np.broadcast_to(plan.world_size, 2) / 2 - _START_INSET
    area = _start_area(box(0, 0, *inset), 0, np.pi, 0.15, np.inf)
    return Arena(
        floor=layout.floor,
        obstacles=layout.obstacles,
        jitter=_array(0),
        food_region=box(*plan.food_pos, 0, 0),
        food_clearance=_array(0),
        start_areas=(area, area),
        start_margin=_array(0.06),
        start_clearance=_array(0),
        start_separation=_array(0),
        start_keep_out=box(0, 0, 0, 0),
        start_fallback=_array([np.nan, np.nan]),
    )


def _from_pixels(*rectangle: int | np.ndarray) -> Box:
    left, top, width, height = rectangle
    x, y = left + width / 2 - 400, top + height / 2 - 400
    return box(x * PIXEL, y * PIXEL, width / 2 * PIXEL, height / 2 * PIXEL)


def _in_whole_pixels(plan: ArenaFile) -> np.ndarray:
    sizes = np.array([rectangle.size for rectangle in plan.rectangles]) / PIXEL
    corners = np.array([rectangle.pos for rectangle in plan.rectangles]) / PIXEL + 400 - sizes / 2
    # Rounding first keeps 19.999999… from being truncated to 19.
    return np.hstack([corners, sizes]).round(6).astype(int)


def _paper_field(
    obstacles: np.ndarray,
    food: Sequence[int] = (100, 100, 600, 400),
    food_clearance: int = 50,
    jitter: int = 0,
    keep_out: Sequence[int] = (0, 0, 0, 0),
) -> Arena:
    """The paper's 800 × 600 px field. Rectangles are (left, top, width, height), in pixels."""
    return Arena(
        floor=_from_pixels(0, 0, 800, 600),
        obstacles=_from_pixels(*obstacles.T),
        jitter=_array(jitter * PIXEL),
        food_region=_from_pixels(*food),
        food_clearance=_array(food_clearance * PIXEL),
        start_areas=(
            _start_area(_from_pixels(100, 40, 600, 260), 0, np.pi / 2, 100 * PIXEL, 300 * PIXEL),
            _start_area(_from_pixels(40, 400, 720, 160), np.pi, np.pi / 2, 400 * PIXEL, np.inf),
        ),
        start_margin=_array(0),
        start_clearance=_array(12 * PIXEL),
        start_separation=_array(50 * PIXEL),
        start_keep_out=_from_pixels(*keep_out),
        start_fallback=_array([-300 * PIXEL, -300 * PIXEL]),
    )


_BLOCKS = np.array(
    [
        (150, 100, 60, 150),
        (550, 100, 60, 150),
        (350, 250, 100, 60),
        (150, 400, 120, 40),
        (550, 400, 120, 40),
    ]
)
USUAL_ARENA = "random_obstacles"
PAPER_2D_EVALUATION = "paper_2d"
PAPER_2D_TRAINING = ("paper_2d_blocks", "paper_2d_random_obstacles", "paper_2d_n_shape")
PAPER_FIELDS = {
    "paper_2d": _paper_field(_BLOCKS, food=(400, 100, 0, 0), food_clearance=0, jitter=40),
    "paper_2d_blocks": _paper_field(_BLOCKS, jitter=40),
    "paper_2d_random_obstacles": _paper_field(
        _in_whole_pixels(PLANS["random_obstacles"]),
        food=(280, 280, 220, 150),
        food_clearance=0,
        keep_out=(310, 240, 200, 230),
    ),
    "paper_2d_n_shape": _paper_field(_in_whole_pixels(PLANS["n_shape"])),
}

# A built-in arena's name, an arena file's path, such a file's contents, or an `Arena`.
type ArenaChoice = str | Path | Values | Arena


def load_arena(
    choice: ArenaChoice = "random_obstacles", rules: ArenaRules = DEFAULT.arena
) -> Arena:
    """Return a checked arena: both robots have room to start, and the smallest reaches the food."""
    arena = read_arena(choice, rules)
    check_feasible(choice, arena, rules.food_radius, PUBLISHED_2D.grid.obstacle_clearance, 0)
    return arena


def check_feasible(
    choice: ArenaChoice, arena: Arena, food_radius: float, radius: float, edge_clearance: float
) -> None:
    """Refuse food that the robots begin at, or that one of this `radius` cannot get to."""
    check_food(arena, food_radius)
    is_ours = isinstance(choice, str) and (choice in PLANS or choice in PAPER_FIELDS)
    if not is_ours or max(radius, edge_clearance) > _PASSES_OURS:
        with error_context(choice if isinstance(choice, str | Path) else "arena"):
            check_path(arena, food_radius, radius, edge_clearance)


def read_arena(choice: ArenaChoice, rules: ArenaRules) -> Arena:
    """Return an arena that episodes can be played in, whether or not they can succeed."""
    if isinstance(choice, str) and choice in PAPER_FIELDS:
        return PAPER_FIELDS[choice]
    if isinstance(choice, Arena):
        with error_context("arena"):
            _check_layout(choice)
        return choice
    plan = _load_plan(choice)
    arena = _square_arena(plan)
    with error_context("arena" if isinstance(choice, Mapping) else choice):
        _check_layout(arena)
        _check_room(arena, rules)
    return arena


def self_contained(choice: ArenaChoice) -> str | Table:
    """Return a built-in arena's name or a file's contents, so that a run outlives the file."""
    if isinstance(choice, str) and (choice in PLANS or choice in PAPER_FIELDS):
        return choice
    if isinstance(choice, Arena):
        return {_CUSTOM: digest_of(jax.tree.leaves(choice))[:8]}
    return _load_plan(choice).model_dump(mode="json")


def is_custom_arena(choice: object) -> bool:
    """Whether this is how a file names an `Arena` that it cannot hold."""
    return isinstance(choice, Mapping) and _CUSTOM in choice


def _load_plan(choice: ArenaChoice) -> ArenaFile:
    if is_custom_arena(choice):
        raise InputError(
            "this pair evolved in an Arena of your own; pass it, or name another arena"
        )
    if isinstance(choice, Mapping):
        return parse(ArenaFile, choice, prefix=("arena",))
    if isinstance(choice, str) and choice in PLANS:
        return PLANS[choice]
    if not isinstance(choice, str | Path):
        raise InputError(f"arena: should be a name or a file (got {choice!r:.60})")
    path = as_path(choice)
    if not path.suffix and not path.exists():
        raise InputError(f"unknown arena {str(choice)!r}; {suggest(str(choice), PLANS)}")
    with error_context(path):
        return parse(ArenaFile, read_json(path))


def _check_layout(arena: Arena) -> None:
    food, boxes = arena.food_region, arena.obstacles
    if not arena.floor.contains(food.x, food.y):
        raise InputError(f"food_pos lies {beyond_walls(arena.floor)}")
    check_within_walls(arena)
    if (covering := boxes.contains(food.x, food.y) & (food.half_width == 0)).any():
        raise InputError(f"food_pos lies inside {obstacle_name(boxes, covering)}")


def _check_room(arena: Arena, rules: ArenaRules) -> None:
    # B must still find room where A's start leaves it the least.
    points = start_lattice(arena, arena.start_areas[0])
    least = LEAST_START_SHARE * START_SAMPLES**2
    # No start can crowd out more points than the square around it holds.
    spacing = 2 * float(min(arena.start_areas[0].region.extent[2:])) / (START_SAMPLES - 1)
    if len(points) - (2 * rules.start_separation / spacing + 1) ** 2 >= least:
        return
    left_for_b = [(abs(points - start) >= rules.start_separation).sum() for start in points]
    if min(left_for_b, default=0) < least:
        raise InputError(
            f"no room to start: under {LEAST_START_SHARE:.0%} of the floor is clear of the "
            "obstacles, the food and the other robot"
        )


def arena_for(choice: ArenaChoice, rules: RuleChoice, world: str, feasible: bool = True) -> Arena:
    """Load an arena that suits these rules and this world, and where success is `feasible`."""
    if isinstance(choice, str) and choice in PAPER_FIELDS and not is_paper_2d(rules, world):
        raise InputError(f"arena {choice} needs the grid world and the published rules")
    values, can = make_rules(rules, world), traits(world)
    arena = read_arena(choice, values.arena)
    if feasible:
        # A user's own world may have smaller robots, or no solids at all.
        radius = margin = can.robot.hull_radius if can.robot else 0.0
        if can.on_grid:
            check_moves(arena, values.grid)
            radius, margin = values.grid.obstacle_clearance, values.grid.edge_clearance
        check_feasible(choice, arena, values.arena.food_radius, radius, margin)
    return arena


def usual_arenas(rules: RuleChoice, world: str) -> list[str]:
    return list(PAPER_2D_TRAINING if is_paper_2d(rules, world) else PLANS)
