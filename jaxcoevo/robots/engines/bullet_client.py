"""Robots in PyBullet, on the host. It knows bodies and rays, and no rules."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pybullet
import pybullet_data

from jaxcoevo.robots.arenas import WALL_HEIGHT, WALL_THICKNESS, Layout
from jaxcoevo.robots.engines.base import Hook, Step, Surface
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
        self._robots: list[int] = []

    def reset(self, robot: Robot, surface: Surface, layout: Layout, start: np.ndarray) -> None:
        """Rebuild the world, since contacts survive anything less. `start` is x, y and yaw."""
        client = self._client
        client.resetSimulation()
        client.setGravity(0, 0, -GRAVITY)
        client.setTimeStep(robot.time_step)
        client.setPhysicsEngineParameter(numSolverIterations=robot.solver_iterations)
        client.loadURDF(f"{pybullet_data.getDataPath()}/plane.urdf")
        material = {"lateralFriction": surface.friction or 0, "restitution": surface.restitution}
        for x, y, *half_size in _boxes(layout):
            shape = client.createCollisionShape(
                pybullet.GEOM_BOX, halfExtents=[*half_size, WALL_HEIGHT / 2]
            )
            box = client.createMultiBody(0, shape, basePosition=[x, y, WALL_HEIGHT / 2])
            client.changeDynamics(box, _BASE, **material)

        self._robots = []
        for x, y, yaw in start:
            body = client.loadURDF(robot.urdf)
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
            self._robots.append(body)

    def drive(self, robot: Robot, hook: Hook, rim_speeds: np.ndarray) -> np.ndarray:
        """Run one decision; return the hook's masks, [flags, robots]."""
        places, spins = self._places(), (rim_speeds / robot.wheel_radius).tolist()
        was_cut: Sequence[object] = [None] * len(places)
        flags = []
        for _ in range(robot.steps_per_decision):
            cut = [hook.cuts_motors(*place) for place in places]
            for index, body in enumerate(self._robots):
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

    def observe(self, robot: Robot) -> np.ndarray:
        """Return `Snapshot`'s fields and then the rays' proximities."""
        client, rows = self._client, []
        for body in self._robots:
            (x, y, z), turned = client.getBasePositionAndOrientation(body)
            yaw = pybullet.getEulerFromQuaternion(turned)[2]
            (speed_x, speed_y, _), (_, _, turn) = client.getBaseVelocity(body)
            cos, sin = math.cos(yaw), math.sin(yaw)
            velocity = cos * speed_x + sin * speed_y, cos * speed_y - sin * speed_x, turn
            wheels = [state[0] % math.tau for state in client.getJointStates(body, _WHEELS)]

            hits = client.rayTestBatch(*_ray_ends(robot, x, y, z, yaw))
            rays = [0.0 if hit[0] in (-1, body) else 1 - hit[2] for hit in hits]
            rows.append([x, y, yaw, *velocity, *wheels, robot.rest_height - z, *rays])
        return np.array(rows, np.float32)

    def _places(self) -> list[Any]:
        return [self._client.getBasePositionAndOrientation(body)[0][:2] for body in self._robots]


def _ray_ends(robot: Robot, x: float, y: float, z: float, yaw: float) -> tuple[list, list]:
    reach, rise = (robot.ray_range * part(robot.ray_tilt) for part in (math.cos, math.sin))
    cos, sin, z = math.cos(yaw), math.sin(yaw), z + robot.ray_height
    starts = [(x + cos * a - sin * b, y + sin * a + cos * b, z) for a, b, _ in robot.mounts]
    return starts, [
        (x + reach * math.cos(yaw + ray.angle), y + reach * math.sin(yaw + ray.angle), z + rise)
        for (x, y, _), ray in zip(starts, robot.mounts, strict=True)
    ]


def _boxes(layout: Layout) -> list[tuple[float, ...]]:
    """The walls and obstacles, as centre and half size."""
    x, y, wide, deep = map(float, vars(layout.floor).values())
    thin = WALL_THICKNESS / 2
    walls = [(x + side * (wide + thin), y, thin, deep + thin) for side in (1, -1)]
    walls += [(x, y + side * (deep + thin), wide + thin, thin) for side in (1, -1)]
    return [
        *walls,
        *zip(*(values.tolist() for values in vars(layout.obstacles).values()), strict=True),
    ]
