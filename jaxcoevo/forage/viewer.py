"""An episode as an interactive 3D page, by way of Brax's viewer."""

import json
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from jaxcoevo.forage.arenas import WALL_THICKNESS
from jaxcoevo.forage.controller import Action
from jaxcoevo.forage.drawing import (
    FOOD_COLOUR,
    ROBOT_COLOURS,
    SIGNAL_COLOUR,
    STALL_COLOUR,
    WALL_COLOUR,
)
from jaxcoevo.forage.episode import Task
from jaxcoevo.forage.play import Trajectory
from jaxcoevo.forage.worlds import robot
lazy from jaxcoevo.mjx import brax_html

_VIEW = 1.9  # the floor's half width in the viewer, whose camera is set for things metres across
_START = "var viewer = new Viewer(domElement, system);"
_FROM_ABOVE = "viewer.camera.position.set(0, -4, 5.5); viewer.controls.update();"
_LAMP_HEIGHT = 0.045
_AXLE = (0.5**0.5, 0.5**0.5, 0.0, 0.0)


def viewer_page(task: Task, course: Trajectory, speed: float) -> str:
    """Return the HTML of one episode, whose leaves are NumPy arrays. Robots are shown level."""
    scene, floor = course.scene, course.scene.floor
    scale = _VIEW / float(max(floor.half_width, floor.half_height))
    last = -(-int(course.outcome.steps) // task.world.steps_per_decision)

    def geom(
        shape: str, link: int, colour: str, size: Any, at: Any, turn: Any = (1, 0, 0, 0)
    ) -> Any:
        lengths = {"size": scale * np.array(size, float), "pos": scale * np.array(at, float)}
        about = {"name": shape, "link_idx": link, "rgba": _in_light(colour), "rot": turn}
        return about | {key: values.tolist() for key, values in lengths.items()}

    thin, tall = WALL_THICKNESS / 2, robot.WALL_HEIGHT / 2
    wide, deep = floor.half_width + thin, floor.half_height + thin
    boxes: list[Any] = [(side * wide, 0, thin, deep) for side in (1, -1)]
    boxes += [(0, side * deep, wide + thin, thin) for side in (1, -1)]
    obstacles = scene.obstacles.replace(
        x=scene.obstacles.x - floor.x, y=scene.obstacles.y - floor.y
    )
    boxes += zip(*vars(obstacles).values(), strict=True)
    food = scene.food_x - floor.x, scene.food_y - floor.y, 0
    geoms = {
        "world": [
            geom("Box", -1, "#f4f4f4", (wide, deep, 0.02), (0, 0, -0.02)),
            geom("Cylinder", -1, FOOD_COLOUR, (scene.food_radius, 0.001), food),
            *(geom("Box", -1, WALL_COLOUR, (w, h, tall), (x, y, tall)) for x, y, w, h in boxes),
        ]
    }
    heights = []
    for index, (name, colour) in enumerate(ROBOT_COLOURS.items()):
        link, axle = 3 * index, robot.WHEEL_RADIUS - robot.REST_HEIGHT
        geoms[name] = [
            geom("Cylinder", link, colour, (robot.HULL_RADIUS, 0.015), (0, 0, 0)),
            geom("Sphere", link, "white", (0.008,), (0.026, 0, 0.015)),
            *(
                geom("Cylinder", link, "#24292f", (robot.WHEEL_RADIUS, 0.005), (0, y, axle), _AXLE)
                for y in (robot.HALF_TRACK, -robot.HALF_TRACK)
            ),
        ]
        geoms[f"{name}_signal"] = [geom("Sphere", link + 1, SIGNAL_COLOUR, (0.014,), (0, 0, 0))]
        geoms[f"{name}_stall"] = [geom("Box", link + 2, STALL_COLOUR, (0.01,) * 3, (-0.02, 0, 0))]
        # The viewer only moves things, so a lamp that is off waits inside the chassis.
        lamps = course.action[:last, index] == Action.SIGNAL, course.stalled[:last, index]
        heights += [np.zeros(last + 1), *(_LAMP_HEIGHT * np.append(False, on) for on in lamps)]

    x, y, yaw = (np.repeat(leaf[: last + 1], 3, axis=1) for leaf in vars(course.pose).values())
    places = scale * np.stack(
        [x - floor.x, y - floor.y, robot.REST_HEIGHT + np.transpose(heights)], -1
    )
    turns = np.stack([np.cos(yaw / 2), 0 * yaw, 0 * yaw, np.sin(yaw / 2)], axis=-1)
    states = [{"pos": p.tolist(), "rot": q.tolist()} for p, q in zip(places, turns, strict=True)]
    system = {
        "opt": {"timestep": robot.DECISION_TIME / speed},
        "geoms": geoms,
        "states": {"x": states},
    }
    page = brax_html.render_from_json(
        json.dumps(system), height="100vh", colab=False, base_url=None
    )
    return page.replace(_START, _START + _FROM_ABOVE)


def _in_light(colour: str) -> list[float]:
    """The viewer takes linear intensities, and lights them brightly."""
    return [*(0.55 * part**2.2 for part in to_rgb(colour)), 1.0]
