"""An episode as an interactive 3D page, by way of Brax's viewer."""

import json
from collections.abc import Sequence

import numpy as np
from jax.typing import ArrayLike
from matplotlib.colors import to_rgb

from jaxcoevo.aliases import Table
from jaxcoevo.experiments.animation import marks_of
from jaxcoevo.experiments.drawing import MARK_COLOURS, WALL_COLOUR, ZONE_COLOUR, robot_colour
from jaxcoevo.robots.arenas import WALL_HEIGHT, WALL_THICKNESS
from jaxcoevo.robots.env import Env, agent_names
from jaxcoevo.robots.rollouts import Trajectory
lazy from jaxcoevo.mjx import brax_html

_VIEW = 1.9  # the floor's half width in the viewer, whose camera is set for things metres across
_START = "var viewer = new Viewer(domElement, system);"
_FROM_ABOVE = "viewer.camera.position.set(0, -4, 5.5); viewer.controls.update();"
_LAMP_HEIGHT = 0.045
_AXLE = (0.5**0.5, 0.5**0.5, 0.0, 0.0)

type _Numbers = Sequence[ArrayLike]


def viewer_page(env: Env, trajectory: Trajectory, speed: float) -> str:
    """Return the HTML of one episode, whose leaves are NumPy arrays. Robots are shown level."""
    scene, floor, robot = trajectory.scene, trajectory.scene.floor, env.robot
    scale = _VIEW / float(max(floor.half_width, floor.half_height))
    last = -(-int(trajectory.outcome.steps) // env.engine.steps_per_decision)

    def geom(
        shape: str,
        link: int,
        colour: str,
        size: _Numbers,
        at: _Numbers,
        turn: _Numbers = (1, 0, 0, 0),
    ) -> Table:
        lengths = {"size": scale * np.array(size, float), "pos": scale * np.array(at, float)}
        about = {"name": shape, "link_idx": link, "rgba": _in_light(colour), "rot": turn}
        return about | {key: values.tolist() for key, values in lengths.items()}

    thin, tall = WALL_THICKNESS / 2, WALL_HEIGHT / 2
    wide, deep = floor.half_width + thin, floor.half_height + thin
    boxes: list[_Numbers] = [(side * wide, 0, thin, deep) for side in (1, -1)]
    boxes += [(0, side * deep, wide + thin, thin) for side in (1, -1)]
    obstacles = scene.obstacles.replace(
        x=scene.obstacles.x - floor.x, y=scene.obstacles.y - floor.y
    )
    boxes += zip(*vars(obstacles).values(), strict=True)
    geoms = {
        "world": [
            geom("Box", -1, "#f4f4f4", (wide, deep, 0.02), (0, 0, -0.02)),
            *(
                geom("Cylinder", -1, ZONE_COLOUR, (radius, 0.001), (x - floor.x, y - floor.y, 0))
                for x, y, radius in scene.zones
            ),
            *(geom("Box", -1, WALL_COLOUR, (w, h, tall), (x, y, tall)) for x, y, w, h in boxes),
        ]
    }
    heights = []
    for index, name in enumerate(agent_names(env)):
        link, axle = 3 * index, robot.wheel_radius - robot.rest_height
        geoms[name] = [
            geom("Cylinder", link, robot_colour(index), (robot.hull_radius, 0.015), (0, 0, 0)),
            geom("Sphere", link, "white", (0.008,), (0.026, 0, 0.015)),
            *(
                geom("Cylinder", link, "#24292f", (robot.wheel_radius, 0.005), (0, y, axle), _AXLE)
                for y in (robot.half_track, -robot.half_track)
            ),
        ]
        geoms[f"{name}_lamp"] = [geom("Sphere", link + 1, MARK_COLOURS[0], (0.014,), (0, 0, 0))]
        geoms[f"{name}_box"] = [geom("Box", link + 2, MARK_COLOURS[1], (0.01,) * 3, (-0.02, 0, 0))]
        # The viewer only moves things, so a lamp that is off waits inside the chassis.
        heights += [np.zeros(last + 1), *_LAMP_HEIGHT * marks_of(trajectory, index)[:, : last + 1]]

    x, y, yaw = (np.repeat(leaf[: last + 1], 3, axis=1) for leaf in vars(trajectory.pose).values())
    places = scale * np.stack(
        [x - floor.x, y - floor.y, robot.rest_height + np.transpose(heights)], -1
    )
    turns = np.stack([np.cos(yaw / 2), 0 * yaw, 0 * yaw, np.sin(yaw / 2)], axis=-1)
    states = [{"pos": p.tolist(), "rot": q.tolist()} for p, q in zip(places, turns, strict=True)]
    system = {
        "opt": {"timestep": robot.decision_time / speed},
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
