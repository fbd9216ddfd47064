"""The cross-check's pictures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxcoevo.forage.commands.drawing import draw_arena
from jaxcoevo.forage.scene import Arena
from jaxcoevo.report.figures import COLOURS, panels
from jaxcoevo.robots.rollouts import Trajectory

_COLOURS = {"recording": "#8c959f", "pybullet": "black", "planar": COLOURS[0], "mjx": COLOURS[1]}
_COLUMNS = 3


def arrival_curves(recordings: Mapping[str, pd.DataFrame], steps: int) -> Figure:
    """Draw the share of episodes in which each robot has arrived, against time."""
    figure, axes = panels(1, 2, sharey=True)
    times = np.linspace(0, steps, 301)
    for panel, robot in zip(axes[0], "AB", strict=True):
        for world, recording in recordings.items():
            arrival = recording[f"arrival_{robot.lower()}"].to_numpy()
            arrived = np.searchsorted(np.sort(arrival[arrival >= 0]), times)
            panel.plot(times, 100 * arrived / len(arrival), color=_COLOURS[world])
        panel.set(title=f"Robot {robot}", xlabel="Steps", ylim=(0, 100), xlim=(0, steps))
        panel.grid(alpha=0.25)
    axes[0, 0].set_ylabel("Arrived, %")
    labels = [f"{world}, {len(table):,} episodes" for world, table in recordings.items()]
    figure.legend(
        axes[0, 0].get_lines(), labels, loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def overlaid_paths(arena: Arena, paths: Mapping[str, list[Trajectory]]) -> Figure:
    """Draw each world's paths over one another, with a panel for each start."""
    count = len(next(iter(paths.values())))
    figure, axes = panels(-(-count // _COLUMNS), _COLUMNS)
    for index, panel in enumerate(axes.flat[:count]):
        for world, trajectories in paths.items():
            pose, colour = trajectories[index].pose, _COLOURS[world]
            for robot, style in enumerate(("-", "--")):
                panel.plot(pose.x[:, robot], pose.y[:, robot], style, color=colour, linewidth=1)
            panel.plot(pose.x[-1], pose.y[-1], "s", color=colour, markersize=4)
        panel.plot(pose.x[0], pose.y[0], "o", color="black", markerfacecolor="white")
        draw_arena(panel, arena, float(trajectories[index].scene.food_radius))
    for unused in axes.flat[count:]:
        unused.remove()
    key = [Line2D([], [], color=_COLOURS[world], label=world) for world in paths]
    key += [
        Line2D([], [], color="grey", label="Robot A"),
        Line2D([], [], color="grey", linestyle="--", label="Robot B"),
        Line2D([], [], color="black", marker="o", markerfacecolor="white", ls="", label="Start"),
        Line2D([], [], color="grey", marker="s", markersize=4, ls="", label="End"),
    ]
    figure.legend(handles=key, loc="outside upper center", ncols=len(key), frameon=False)
    return figure
