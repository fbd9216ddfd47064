"""An episode from above, with rays, signals and stalls, as a GIF or an MP4."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from jaxcoevo.forage.controller import Action
from jaxcoevo.forage.drawing import ROBOT_COLOURS, SIGNAL_COLOUR, STALL_COLOUR, draw_scene
from jaxcoevo.forage.episode import Task
from jaxcoevo.forage.geometry import RAYS
from jaxcoevo.forage.play import Trajectory
from jaxcoevo.forage.worlds.robot import DECISION_TIME, HULL_RADIUS, RAY_RANGE
from jaxcoevo.report.animation import FRAME_RATE, frames_to, write_animation
from jaxcoevo.runs.progress import progress_bar

_MOST_FRAMES = 600  # a longer episode is shown faster


def animate(task: Task, course: Trajectory, speed: float, path: Path, progress: bool) -> None:
    """Write one episode, whose leaves are NumPy arrays, to a .gif or an .mp4."""
    each = task.world.steps_per_decision
    last = -(-int(course.outcome.steps) // each)
    count = min(_MOST_FRAMES, round(last * DECISION_TIME * FRAME_RATE / speed) + 2)
    frames = frames_to(last, count)

    figure = Figure(figsize=(4.4, 5.0))
    axes = figure.add_axes((0.03, 0.07, 0.94, 0.86))
    draw_scene(axes, course.scene)
    reach = task.rules.grid.ray_range if task.world.name == "grid" else RAY_RANGE
    movers = [_robot(axes, course, robot, reach) for robot in range(2)]
    figure.legend(
        handles=_legend(), loc="lower center", ncols=5, frameon=False, fontsize=8, columnspacing=1
    )
    title = figure.text(0.5, 0.95, "", ha="center", fontsize=10)

    def draw(decision: int) -> None:
        step = min(decision * each, int(course.outcome.steps))
        there = [r for r, at in zip("AB", course.outcome.arrival, strict=True) if 0 <= at < step]
        arrived = f"; {' and '.join(there)} arrived" if there else ""
        title.set_text(f"{task.world.name}, step {step:,}{arrived}")
        for move in movers:
            move(decision)
        bar.update()

    with progress_bar("Drawing", len(frames), "frame", progress) as bar:
        write_animation(path, figure, draw, frames)


def _robot(axes: Axes, course: Any, robot: int, reach: float) -> Callable[[int], None]:
    """Add one robot's artists, and return a function that moves them to a decision's end."""
    colour = ROBOT_COLOURS["AB"[robot]]
    places = np.stack([course.pose.x[:, robot], course.pose.y[:, robot]], axis=1)
    (trail,) = axes.plot([], [], color=colour, linewidth=1, alpha=0.6)
    rays: Any = axes.add_collection(
        LineCollection([], colors=colour, linewidths=0.7), autolim=False
    )
    halo = Circle((0, 0), 2 * HULL_RADIUS, color=SIGNAL_COLOUR, alpha=0.6, lw=0, zorder=3)
    body = Circle((0, 0), HULL_RADIUS, facecolor=colour, edgecolor=STALL_COLOUR, zorder=4)
    (nose,) = axes.plot([], [], color="white", linewidth=2, zorder=5, solid_capstyle="butt")
    axes.add_patch(halo)
    axes.add_patch(body)

    def move(decision: int) -> None:
        place, proximity = places[decision], course.inputs[decision, robot, :RAYS]
        angles = course.pose.yaw[decision, robot] + np.arange(RAYS) * 2 * np.pi / RAYS
        ways = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        rays.set_segments([(place, end) for end in place + ways * reach * (1 - proximity)[:, None]])
        rays.set_alpha(np.where(proximity > 0, 0.9, 0.25))
        trail.set_data(places[: decision + 1].T)
        nose.set_data(np.transpose([place, place + HULL_RADIUS * ways[0]]))
        halo.center = body.center = place
        halo.set_visible(decision > 0 and course.action[decision - 1, robot] == Action.SIGNAL)
        body.set_linewidth(3 * (decision > 0 and course.stalled[decision - 1, robot]))

    return move


def _legend() -> list[Line2D]:
    dot: Any = {"marker": "o", "linestyle": "", "markersize": 8}
    return [
        *(
            Line2D([], [], color=colour, label=name, **dot)
            for name, colour in ROBOT_COLOURS.items()
        ),
        Line2D([], [], color="#57606a", linewidth=0.7, label="Rays"),
        Line2D([], [], color=SIGNAL_COLOUR, label="Signalling", **dot),
        Line2D([], [], color=STALL_COLOUR, mfc="white", mew=2, label="Stalled", **dot),
    ]
