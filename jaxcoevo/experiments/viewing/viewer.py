"""An episode as an interactive 3D page. It is one file, and opens offline."""

import importlib.resources
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from matplotlib.colors import to_rgb
from numpy.typing import ArrayLike

from jaxcoevo.aliases import Table
from jaxcoevo.experiments.viewing.animation import marks_of
from jaxcoevo.experiments.viewing.drawing import (
    MARK_COLOURS,
    WALL_COLOUR,
    ZONE_COLOUR,
    robot_colour,
    role_legend,
)
from jaxcoevo.report import SIGNATURE
from jaxcoevo.robots.arenas import WALL_HEIGHT, WALL_THICKNESS, Layout, wall_shapes
from jaxcoevo.robots.env import Env, roles_of
from jaxcoevo.robots.geometry import Shape
from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.rollouts import Trajectory

_NAMED_ROBOTS = 6  # in the legend
_PAINT = 0.001  # m thick

type _Numbers = Sequence[ArrayLike]


def viewer_page(env: Env, trajectory: Trajectory, speed: float) -> str:
    """Return the HTML of one episode, whose leaves are NumPy arrays. Robots are shown level."""
    floor, each = trajectory.scene.floor, env.engine.steps_per_decision
    shown = slice(-(-int(trajectory.outcome.steps) // each) + 1)
    robots = [
        {
            "shapes": _robot(robot, robot_colour(roles_of(env)[index])),
            "marks": marks_of(trajectory, index)[:, shown].astype(int).tolist(),
            **{
                name: _rounded(values[shown, index])
                for name, values in vars(trajectory.pose).items()
            },
        }
        for index, robot in enumerate(env.robot.each(env.num_agents))
    ]
    episode = {
        "centre": _rounded([floor.x, floor.y]),
        "reach": float(max(floor.half_width, floor.half_height)),
        "shapes": _arena(trajectory.scene),
        "robots": robots,
        "steps": int(trajectory.outcome.steps),
        "stepsPerDecision": each,
        "decisionsPerSecond": speed / env.robot.decision_time,
    }
    legend = role_legend(env, _NAMED_ROBOTS)
    legend += zip((name.replace("_", " ") for name in trajectory.marks), MARK_COLOURS, strict=False)
    source = importlib.resources.files(__package__).joinpath("viewer.html.jinja").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    return template.render(
        episode=episode, legend=legend, world=env.engine.name, signature=SIGNATURE.decode()
    )


def _arena(scene: Layout) -> list[Table]:
    def prisms(shapes: list[Shape], colour: Any, top: float, bottom: float = 0) -> list[Table]:
        middle, half = (top + bottom) / 2, (top - bottom) / 2
        return [
            _shape("disc" if is_round else "box", colour, (x, y, middle), (wide, deep, half))
            | {"yaw": yaw}
            for x, y, wide, deep, yaw, is_round in shapes
        ]

    goals = [Shape(float(x), float(y), float(r), float(r), 0, True) for x, y, r in scene.goals]
    shapes = prisms(scene.floor.listed(), "#f4f4f4", 0, -WALL_THICKNESS)
    shapes += prisms(goals, ZONE_COLOUR, _PAINT)
    for index, (zone, colour) in enumerate(scene.zones):  # the later lie on top
        shapes += prisms(zone.listed(), colour.tolist(), _PAINT * (1 + index / len(scene.zones)))
    for lamp, colour in scene.lamps:
        shapes += prisms(lamp.listed(), colour.tolist(), WALL_HEIGHT + 0.01, WALL_HEIGHT)
    solids = wall_shapes(scene.floor) + scene.obstacles.listed()
    return shapes + prisms(solids, WALL_COLOUR, WALL_HEIGHT)


def _robot(robot: Robot, colour: str) -> list[Table]:
    """In its own frame. A shape with a `mark` is shown only while that is set."""
    hull, wheel, height = robot.hull_radius, robot.wheel_radius, robot.rest_height
    top, lamp = 2 * height, 0.3 * robot.hull_radius
    return [
        _shape("disc", colour, (0, 0, height), (hull, hull, 0.95 * height)),
        _shape("box", "white", (0.7 * hull, 0, top), (0.25 * hull, 0.1 * hull, 0.002)),
        *(
            _shape("wheel", "#24292f", (0, y, wheel), (wheel, 0.005, wheel))
            for y in (robot.half_track, -robot.half_track)
        ),
        _shape("disc", MARK_COLOURS[0], (0, 0, top + lamp), (lamp,) * 3) | {"mark": 0},
        _shape("box", MARK_COLOURS[1], (-0.6 * hull, 0, top + lamp), (0.7 * lamp,) * 3)
        | {"mark": 1},
    ]


def _shape(kind: str, colour: str, at: _Numbers, half_size: _Numbers) -> Table:
    return {"kind": kind, "colour": to_rgb(colour), "at": _rounded(at), "size": _rounded(half_size)}


def _rounded(values: _Numbers | np.ndarray) -> list[float]:
    return np.array(values, float).round(5).tolist()
