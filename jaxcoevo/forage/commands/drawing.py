"""Draw arenas and the robots' paths."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxcoevo.aliases import Table
from jaxcoevo.experiments.viewing.drawing import ZONE_COLOUR, draw_layout, robot_colour
from jaxcoevo.forage.robot import Action
from jaxcoevo.forage.scene import Arena, Scene

ROBOT_COLOURS = {name: robot_colour(index) for index, name in enumerate("AB")}

_SIGNAL_STYLE: Table = {"linewidth": 6, "alpha": 0.25, "solid_capstyle": "round"}


def draw_arena(axes: Axes, arena: Arena, food_radius: float) -> None:
    """Draw the walls, obstacles and food of an arena in which they are fixed."""
    food = arena.food_region.x, arena.food_region.y, jnp.asarray(food_radius)
    draw_layout(axes, Scene(arena.floor, arena.obstacles, *food))


def draw_path(axes: Axes, robot: str, path: pd.DataFrame) -> None:
    """Draw one robot's rows of x, y and action, with a halo where it signalled."""
    colour = ROBOT_COLOURS[robot]
    signalling = np.asarray(path.action == Action.SIGNAL)
    signalling = signalling | np.append(False, signalling[:-1])  # a move has two ends
    axes.plot(path.x.where(signalling), path.y.where(signalling), color=colour, **_SIGNAL_STYLE)
    axes.plot(path.x, path.y, color=colour, linewidth=1.2)
    axes.plot(path.x.iloc[0], path.y.iloc[0], "o", color=colour, markerfacecolor="white")


def path_legend() -> list[Line2D]:
    grey = "#57606a"
    return [
        *(Line2D([], [], color=colour, label=f"Robot {r}") for r, colour in ROBOT_COLOURS.items()),
        Line2D([], [], color=grey, marker="o", markerfacecolor="white", ls="", label="Start"),
        Line2D([], [], color=grey, label="Signalling", **_SIGNAL_STYLE),
        Line2D([], [], color=ZONE_COLOUR, alpha=0.3, marker="o", ms=12, ls="", label="Food"),
    ]
