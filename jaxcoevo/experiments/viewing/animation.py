"""An episode from above, with rays and the task's marks, as a GIF or an MP4."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from jaxcoevo.experiments.viewing.drawing import (
    MARK_COLOURS,
    draw_layout,
    robot_colour,
    role_legend,
)
from jaxcoevo.report.animation import FRAME_RATE, frames_to, write_animation
from jaxcoevo.robots.env import Env, roles_of
from jaxcoevo.robots.rollouts import Trajectory
from jaxcoevo.runs.progress import progress_bar

_MOST_FRAMES = 600  # a longer episode is shown faster
_NAMED_ROBOTS = 4  # in the legend
_SHORT_TRAIL = 30  # decisions, for more robots than that


def animate(
    env: Env,
    trajectory: Trajectory,
    speed: float,
    path: Path,
    caption: Callable[[int], str],
    progress: bool,
) -> None:
    """Write one episode, whose leaves are NumPy arrays. `caption` adds to each step's title."""
    each, steps = env.engine.steps_per_decision, int(trajectory.outcome.steps)
    last = -(-steps // each)
    count = min(_MOST_FRAMES, round(last * env.robot.decision_time * FRAME_RATE / speed) + 2)
    frames = frames_to(last, count)

    figure = Figure(figsize=(4.4, 5.0))
    axes = figure.add_axes((0.03, 0.07, 0.94, 0.86))
    draw_layout(axes, trajectory.scene)
    movers = [_robot(axes, env, trajectory, index) for index in range(env.num_agents)]
    legend = _legend(env, list(trajectory.marks))
    figure.legend(
        handles=legend,
        loc="lower center",
        ncols=len(legend) or 1,
        frameon=False,
        fontsize=8,
        columnspacing=1,
    )
    title = figure.text(0.5, 0.95, "", ha="center", fontsize=10)

    def draw(decision: int) -> None:
        step = min(decision * each, steps)
        title.set_text(f"{env.engine.name}, step {step:,}{caption(step)}")
        for move in movers:
            move(decision)
        bar.update()

    with progress_bar("Drawing", len(frames), "frame", progress) as bar:
        write_animation(path, figure, draw, frames)


def marks_of(trajectory: Trajectory, index: int) -> np.ndarray:
    """One robot's first and second mark, [2, decisions + 1]. None is set at the start."""
    marks = np.zeros((2, len(trajectory.action) + 1), bool)
    for row, values in zip(marks, trajectory.marks.values(), strict=False):
        row[1:] = values[:, index]
    return marks


def _robot(axes: Axes, env: Env, trajectory: Trajectory, index: int) -> Callable[[int], None]:
    """Add one robot's artists, and return a function that moves them to a decision's end."""
    colour, robot = robot_colour(roles_of(env)[index]), env.robot.each(env.num_agents)[index]
    spec, pose = env.observation_spec, trajectory.pose
    trail_length = len(pose.x) if env.num_agents <= _NAMED_ROBOTS else _SHORT_TRAIL
    places, marks = (
        np.stack([pose.x[:, index], pose.y[:, index]], axis=1),
        marks_of(trajectory, index),
    )
    (trail,) = axes.plot([], [], color=colour, linewidth=1, alpha=0.6)
    rays = LineCollection([], colors=colour, linewidths=0.7)
    halo = Circle((0, 0), 2 * robot.hull_radius, color=MARK_COLOURS[0], alpha=0.6, lw=0, zorder=3)
    body = Circle((0, 0), robot.hull_radius, facecolor=colour, edgecolor=MARK_COLOURS[1], zorder=4)
    (nose,) = axes.plot([], [], color="white", linewidth=2, zorder=5, solid_capstyle="butt")
    axes.add_collection(rays, autolim=False)
    axes.add_patch(halo)
    axes.add_patch(body)
    ahead, left, angle = np.reshape(robot.mounts, (-1, 3)).T

    def move(decision: int) -> None:
        place = places[decision]
        heading = np.exp(1j * pose.yaw[decision, index])
        if _shows_rays(env):
            proximity = trajectory.inputs[decision, index, spec["proximity"]][: robot.rays]
            starts = complex(*place) + heading * (ahead + 1j * left)
            ends = starts + heading * np.exp(1j * angle) * robot.ray_range * (1 - proximity)
            segments = np.stack([starts, ends], axis=1)
            rays.set(
                segments=np.stack([segments.real, segments.imag], axis=2),
                alpha=np.where(proximity > 0, 0.9, 0.25),
            )
        trail.set_data(places[max(0, decision - trail_length) : decision + 1].T)
        nose.set_data(
            np.transpose(
                [place, place + robot.hull_radius * np.array([heading.real, heading.imag])]
            )
        )
        halo.center = body.center = place
        halo.set_visible(marks[0, decision])
        body.set_linewidth(3 * marks[1, decision])

    return move


def _shows_rays(env: Env) -> bool:
    senses = {sense.name: sense.size for sense in env.observation_spec.senses}
    return senses.get("proximity") == env.robot.rays and env.num_agents <= _NAMED_ROBOTS


def _legend(env: Env, marks: list[str]) -> list[Line2D]:
    dot = functools.partial(Line2D, [], [], marker="o", linestyle="", markersize=8)
    styles = (
        functools.partial(dot, color=MARK_COLOURS[0]),
        functools.partial(dot, color=MARK_COLOURS[1], mfc="white", mew=2),
    )
    return [
        *(dot(color=colour, label=name) for name, colour in role_legend(env, _NAMED_ROBOTS)),
        *[Line2D([], [], color="#57606a", linewidth=0.7, label="Rays")] * _shows_rays(env),
        *(
            style(label=name.replace("_", " ").capitalize())
            for style, name in zip(styles, marks, strict=False)
        ),
    ]
