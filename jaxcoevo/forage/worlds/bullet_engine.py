"""The two robots in PyBullet, on the host. It knows bodies and rays, and no rules."""

import functools
import importlib.resources
import math
from typing import Any

import numpy as np
import pybullet
import pybullet_data

from jaxcoevo.forage.arenas import WALL_THICKNESS
from jaxcoevo.forage.geometry import RAYS
from jaxcoevo.forage.scene import Scene
from jaxcoevo.forage.worlds import robot
from jaxcoevo.forage.worlds.robot import Surface

_BASE, _WHEELS, _CASTER = -1, (0, 1), 2  # link numbers
_WALL_HEIGHT = 0.08
_RAY_HEIGHT = 0.03  # above the chassis' centre
_DAMPING = 0.9
_TORQUE_LIMIT = 1.5


class _Client:
    """A connection of our own. PyBullet's `BulletClient` prints to standard output."""

    def __init__(self) -> None:
        self._id = pybullet.connect(pybullet.DIRECT)

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = functools.partial(getattr(pybullet, name), physicsClientId=self._id)
        return vars(self)[name]


class BulletEngine:
    """One episode at a time. Arrays have a leading axis of 2 robots unless noted."""

    def __init__(self) -> None:
        self._client = _Client()
        self._robots: list[int] = []

    def reset(self, surface: Surface, scene: Scene, start: np.ndarray) -> None:
        """Rebuild the world, since contacts survive anything less. `start` is x, y and yaw."""
        client = self._client
        client.resetSimulation()
        client.setGravity(0, 0, -robot.GRAVITY)
        client.setTimeStep(robot.TIME_STEP)
        client.loadURDF(f"{pybullet_data.getDataPath()}/plane.urdf")
        material = {"lateralFriction": surface.friction or 0, "restitution": surface.restitution}
        for x, y, *half_size in _boxes(scene):
            shape = client.createCollisionShape(
                pybullet.GEOM_BOX, halfExtents=[*half_size, _WALL_HEIGHT / 2]
            )
            box = client.createMultiBody(0, shape, basePosition=[x, y, _WALL_HEIGHT / 2])
            client.changeDynamics(box, _BASE, **material)

        self._robots = []
        for x, y, yaw in start:
            body = client.loadURDF(str(importlib.resources.files(__package__) / "robot.urdf"))
            turned = client.getQuaternionFromEuler([0, 0, yaw])
            client.resetBasePositionAndOrientation(body, [x, y, robot.DROP_HEIGHT], turned)
            client.changeDynamics(body, _BASE, linearDamping=_DAMPING, angularDamping=_DAMPING)
            for link in (_BASE, _CASTER, *_WHEELS):
                client.changeDynamics(body, link, **material)
            for wheel in _WHEELS:
                client.changeDynamics(body, wheel, lateralFriction=robot.WHEEL_FRICTION)
            self._robots.append(body)

    def drive(self, scene: Scene, rim_speeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run one decision; return whether at the food and the distance moved, each [steps, 2]."""
        food, radius = (float(scene.food_x), float(scene.food_y)), float(scene.food_radius)
        places, parked = self._places(), [None, None]
        at_food, moved = [], []
        for _ in range(robot.STEPS_PER_DECISION):
            at_food.append([math.dist(place, food) < radius for place in places])
            for index, body in enumerate(self._robots):
                if at_food[-1][index] != parked[index]:
                    self._client.setJointMotorControlArray(
                        body,
                        _WHEELS,
                        pybullet.VELOCITY_CONTROL,
                        targetVelocities=rim_speeds[index] / robot.WHEEL_RADIUS,
                        forces=[0.0 if at_food[-1][index] else _TORQUE_LIMIT] * 2,
                    )
            self._client.stepSimulation()
            before, places, parked = places, self._places(), at_food[-1]  # type: ignore[assignment]
            moved.append([math.dist(*ends) for ends in zip(before, places, strict=True)])
        return np.array(at_food), np.array(moved, np.float32)

    def observe(self) -> np.ndarray:
        """Return x, y, yaw and the eight proximities, [2, 11]."""
        rows = []
        for body in self._robots:
            (x, y, z), turned = self._client.getBasePositionAndOrientation(body)
            yaw = pybullet.getEulerFromQuaternion(turned)[2]
            angles = [yaw + 2 * math.pi * ray / RAYS for ray in range(RAYS)]
            reach, height = robot.RAY_RANGE, z + _RAY_HEIGHT
            ends = [(x + reach * math.cos(a), y + reach * math.sin(a), height) for a in angles]
            hits = self._client.rayTestBatch([(x, y, height)] * RAYS, ends)
            rows.append([x, y, yaw, *(0.0 if hit[0] in (-1, body) else 1 - hit[2] for hit in hits)])
        return np.array(rows, np.float32)

    def _places(self) -> list[tuple[float, float]]:
        return [self._client.getBasePositionAndOrientation(body)[0][:2] for body in self._robots]


def _boxes(scene: Scene) -> list[tuple[float, ...]]:
    """The walls and obstacles, as centre and half size."""
    half, thin = float(scene.floor.half_width) + WALL_THICKNESS / 2, WALL_THICKNESS / 2
    walls = [(side * half, 0.0, thin, half) for side in (1, -1)]
    walls += [(0.0, side * half, half, thin) for side in (1, -1)]
    return [
        *walls,
        *zip(*(values.tolist() for values in vars(scene.obstacles).values()), strict=True),
    ]
