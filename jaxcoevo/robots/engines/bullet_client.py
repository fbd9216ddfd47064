"""Robots in PyBullet, on the host. It knows bodies and rays, and no rules."""

import functools
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pybullet
import pybullet_data

from jaxcoevo.robots.arenas import WALL_HEIGHT, Layout, wall_shapes
from jaxcoevo.robots.engines.base import MARGIN, Hook, Step, Surface
from jaxcoevo.robots.geometry import Shape, rotate
from jaxcoevo.robots.robot import GRAVITY, Robot

_BASE, _WHEELS = -1, (0, 1)  # link numbers


class _Connection:
    """A connection of our own. PyBullet's `BulletClient` prints to standard output."""

    def __init__(self) -> None:
        self._id = pybullet.connect(pybullet.DIRECT)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        vars(self)[name] = functools.partial(getattr(pybullet, name), physicsClientId=self._id)
        return vars(self)[name]


class BulletClient:
    """One episode at a time. Arrays have a leading axis of robots unless noted."""

    def __init__(self) -> None:
        self._client = _Connection()
        self._robots: dict[int, Robot] = {}  # by the number of its body
        self._models = tempfile.TemporaryDirectory()

    def reset(
        self, robots: Sequence[Robot], surface: Surface, layout: Layout, start: np.ndarray
    ) -> None:
        """Rebuild the world, since contacts survive anything less. `start` is x, y and yaw."""
        client = self._client
        client.resetSimulation()
        client.setGravity(0, 0, -GRAVITY)
        client.setTimeStep(robots[0].time_step)
        client.setPhysicsEngineParameter(numSolverIterations=robots[0].solver_iterations)
        # PyBullet's own floor is 30 m across.
        scale = max(1.0, float(max(layout.floor.extent[2:])) / 14)
        client.loadURDF(f"{pybullet_data.getDataPath()}/plane.urdf", globalScaling=scale)
        material = {"lateralFriction": surface.friction or 0, "restitution": surface.restitution}
        for solid in wall_shapes(layout.floor) + layout.obstacles.listed():
            client.changeDynamics(self._add_solid(solid), _BASE, **material)

        self._robots = {}
        for robot, (x, y, yaw) in zip(robots, start, strict=True):
            body = client.loadURDF(robot.urdf) if robot.urdf else self._add_described(robot)
            turned = client.getQuaternionFromEuler([0, 0, yaw])
            client.resetBasePositionAndOrientation(body, [x, y, robot.drop_height], turned)
            client.changeDynamics(
                body, _BASE, linearDamping=robot.damping, angularDamping=robot.damping
            )
            links = range(_BASE, client.getNumJoints(body))
            for link in links if robot.hull_friction is None else ():
                client.changeDynamics(body, link, **material)
            for wheel in _WHEELS:
                client.changeDynamics(body, wheel, lateralFriction=robot.wheel_friction)
            self._robots[body] = robot

    def drive(self, hook: Hook, rim_speeds: np.ndarray) -> np.ndarray:
        """Run one decision; return the hook's masks, [flags, robots]."""
        places, robots = self._places(), [*self._robots.values()]
        spins = (rim_speeds / np.float32([[robot.wheel_radius] for robot in robots])).tolist()
        was_cut: Sequence[object] = [None] * len(places)
        flags = []
        for _ in range(robots[0].steps_per_decision):
            cut = [hook.cuts_motors(*place) for place in places]
            for index, (body, robot) in enumerate(self._robots.items()):
                if cut[index] != was_cut[index]:
                    self._client.setJointMotorControlArray(
                        body,
                        _WHEELS,
                        pybullet.VELOCITY_CONTROL,
                        targetVelocities=spins[index],
                        forces=[0.0 if cut[index] else robot.torque_limit] * 2,
                    )
            self._client.stepSimulation()
            before, places, was_cut = places, self._places(), cut
            flags.append(
                [
                    hook.flags(Step._make((*old, off, math.dist(old, new) ** 2)))
                    for old, new, off in zip(before, places, cut, strict=True)
                ]
            )
        bits = np.array(flags, np.uint32).T << np.arange(len(flags), dtype=np.uint32)
        return bits.sum(axis=-1, dtype=np.uint32)

    def observe(self) -> np.ndarray:
        """Return `Snapshot`'s fields and then the rays' proximities."""
        client, rows = self._client, []
        most = max(robot.rays for robot in self._robots.values())
        for body, robot in self._robots.items():
            (x, y, z), turned = client.getBasePositionAndOrientation(body)
            yaw = pybullet.getEulerFromQuaternion(turned)[2]
            (speed_x, speed_y, _), (_, _, turn) = client.getBaseVelocity(body)
            cos, sin = math.cos(yaw), math.sin(yaw)
            velocity = cos * speed_x + sin * speed_y, cos * speed_y - sin * speed_x, turn
            wheels = [state[0] % math.tau for state in client.getJointStates(body, _WHEELS)]

            rays = self._proximities(body, robot, x, y, z, yaw) + [0.0] * (most - robot.rays)
            rows.append([x, y, yaw, *velocity, *wheels, robot.rest_height - z, *rays])
        return np.array(rows, np.float32)

    def _places(self) -> list[Any]:
        return [self._client.getBasePositionAndOrientation(body)[0][:2] for body in self._robots]

    def _add_solid(self, solid: Shape) -> int:
        client, half_size = self._client, [solid.half_width, solid.half_height, WALL_HEIGHT / 2]
        shape = (
            client.createCollisionShape(
                pybullet.GEOM_CYLINDER, radius=solid.half_width, height=WALL_HEIGHT
            )
            if solid.is_round
            else client.createCollisionShape(pybullet.GEOM_BOX, halfExtents=half_size)
        )
        return client.createMultiBody(
            0,
            shape,
            basePosition=[solid.x, solid.y, WALL_HEIGHT / 2],
            baseOrientation=client.getQuaternionFromEuler([0, 0, solid.yaw]),
        )

    def _add_described(self, robot: Robot) -> int:
        if not (path := Path(self._models.name, f"{hash(robot)}.urdf")).exists():
            template = Path(__file__).with_name("robot.urdf.jinja").read_text("utf-8")
            path.write_text(jinja2.Template(template).render(robot=robot, margin=MARGIN), "utf-8")
        return self._client.loadURDF(str(path), flags=pybullet.URDF_USE_INERTIA_FROM_FILE)

    def _proximities(
        self, body: int, robot: Robot, x: float, y: float, z: float, yaw: float
    ) -> list[float]:
        reach, rise = (robot.ray_range * part(robot.ray_tilt) for part in (math.cos, math.sin))
        cos, sin, z = math.cos(yaw), math.sin(yaw), z + robot.ray_height
        starts, ends, skipped = [], [], _within_hull(robot)
        for (ahead, left, angle), skip in zip(robot.mounts, skipped, strict=True):
            from_x, from_y = x + cos * ahead - sin * left, y + sin * ahead + cos * left
            way_x, way_y = reach * math.cos(yaw + angle), reach * math.sin(yaw + angle)
            starts.append((from_x + skip * way_x, from_y + skip * way_y, z))
            ends.append((from_x + way_x, from_y + way_y, z + rise))
        hits = self._client.rayTestBatch(starts, ends) if starts else ()
        return [
            0.0 if hit[0] in (-1, body) else (1 - hit[2]) * (1 - skip)
            for hit, skip in zip(hits, skipped, strict=True)
        ]


@functools.cache
def _within_hull(robot: Robot) -> list[float]:
    """The share of each ray that is skipped, since a described robot's would meet its wheels."""
    if robot.urdf:
        return [0.0] * robot.rays
    ahead, left, angle = np.reshape(robot.mounts, (-1, 3)).T
    along, across = rotate(ahead, left, np.cos(angle), -np.sin(angle))
    out = np.sqrt(((robot.hull_radius - 2 * MARGIN) ** 2 - across**2).clip(0)) - along
    return (out / robot.ray_range).clip(0, 1).tolist()
