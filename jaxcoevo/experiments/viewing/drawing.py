"""Draw an arena from above."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Circle, Rectangle

from jaxcoevo.report.figures import COLOURS
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.env import Env, agent_names, roles_of
from jaxcoevo.robots.geometry import Box

ZONE_COLOUR, WALL_COLOUR = COLOURS[2], "#8c959f"
MARK_COLOURS = "#F0C419", "black"  # for a state's first mark and its second

_ROBOT_COLOURS = [colour for colour in COLOURS if colour != ZONE_COLOUR]


def robot_colour(role: int) -> str:
    return _ROBOT_COLOURS[role % len(_ROBOT_COLOURS)]


def role_legend(env: Env, most: int) -> list[tuple[str, str]]:
    """Each role's name and colour, unless there is only one role, or there are over `most`."""
    names = dict(zip(roles_of(env), getattr(env, "role_names", agent_names(env)), strict=True))
    return [(name, robot_colour(role)) for role, name in names.items()] * (1 < len(names) <= most)


def draw_layout(axes: Axes, layout: Layout) -> None:
    """Draw the walls, the obstacles, the zones and the lamps."""

    def draw(boxes: Box, **style: Any) -> None:
        for x, y, wide, deep, yaw, is_round in boxes.listed():
            corner, turn = (x - wide, y - deep), math.degrees(yaw)
            axes.add_patch(
                Circle((x, y), wide, **style)
                if is_round
                else Rectangle(
                    corner, 2 * wide, 2 * deep, angle=turn, rotation_point="center", **style
                )
            )

    for shape, colour in layout.zones:
        draw(shape, color=(*map(float, colour),), alpha=0.45, lw=0)
    draw(layout.obstacles, color=WALL_COLOUR, lw=0)
    for x, y, radius in (map(float, goal) for goal in layout.goals):
        axes.add_patch(Circle((x, y), radius, color=ZONE_COLOUR, alpha=0.3, lw=0))
    for shape, colour in layout.lamps:
        draw(shape, facecolor=(*map(float, colour),), edgecolor=WALL_COLOUR, lw=1)
    x, y, wide, deep = map(float, layout.floor.extent)
    axes.set(
        xlim=(x - wide, x + wide), ylim=(y - deep, y + deep), xticks=[], yticks=[], aspect="equal"
    )
    axes.spines[:].set_visible(True)
