"""The 3D world: rigid bodies in MuJoCo XLA, moved only by their wheels' friction.

MuJoCo moves the chassis and the wheels, and solves the contacts and their friction. The floor's
friction is a tyre model, the one that `planar` uses, since MuJoCo's own has neither PyBullet's
pulses nor its anisotropy. The loads on the tyres shift as MuJoCo's do.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin, wrap
from jaxcoevo.forage.geometry import Box, Pose, length, rotate
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene, surveyed
from jaxcoevo.forage.worlds import robot
from jaxcoevo.forage.worlds.base import Motion, random_words
from jaxcoevo.forage.worlds.calibration import Traction
from jaxcoevo.forage.worlds.contacts import Frame
from jaxcoevo.forage.worlds.friction import drive, scrape
from jaxcoevo.forage.worlds.mjx_model import load_model
from jaxcoevo.forage.worlds.robot import (
    MASS,
    REST_HEIGHT,
    TIME_STEP,
    WHEEL_RADIUS,
    Sides,
    Snapshot,
    Surface,
    Twist,
)
from jaxcoevo.forage.worlds.solids import list_near, nearest_boxes, touching_boxes
from jaxcoevo.forage.worlds.traction import Wheels, roll, wheels_of

_AIRBORNE = -5.0  # a shift that leaves a wheel no load, whatever it had
_MOST_OVERLAP = 0.001  # m; a robot that drives into a solid sinks less, one step's travel


class MjxBodies(NamedTuple):
    """The robots' state. MuJoCo's has a robot to a row: its free joint, then its two wheels."""

    qpos: Array  # [2, 9]
    qvel: Array  # [2, 8]
    qacc_warmstart: Array  # [2, 8]
    drag: Twist  # what the chassis' friction on the floor did to the velocity in the last step
    push: Twist  # what contacts did to it
    shifts: Sides  # and to each wheel's load
    wheels: Wheels

    @property
    def pose(self) -> Pose:
        x, y, _, w, i, j, k = self.qpos[:, :7].T
        return Pose(x, y, arctan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k)))


class MjxWorld(struct.PyTreeNode):
    """Full 3D physics. It suits accelerators, and checks on a CPU."""

    name: ClassVar[str] = "mjx"
    steps_per_decision: ClassVar[int] = robot.STEPS_PER_DECISION
    cpu_tile: ClassVar[int] = 32

    surface: Surface
    traction: Traction
    hull_height: float  # m; where things touch the hull
    # PyBullet's chassis lies on the floor, and so leaves the wheels only a share of any shift.
    roll_share: float
    pitch_share: float

    def reset(self, scene: Scene, start: Pose) -> MjxBodies:
        return self.resume(Snapshot.at_rest(start))

    def resume(self, snapshot: Snapshot) -> MjxBodies:
        """Return the bodies, level, in another physical world's state."""
        x, y, yaw, forward, left, turn, *angles, _ = snapshot
        zero, (cos, sin) = jnp.zeros_like(x), cos_sin(yaw / 2)
        qpos = [x, y, zero + REST_HEIGHT, cos, zero, zero, sin, *angles]
        spins = [(forward + side * robot.HALF_TRACK * turn) / WHEEL_RADIUS for side in (-1, 1)]
        qvel = [*rotate(forward, left, *cos_sin(yaw)), zero, zero, zero, turn, *spins]
        state = jnp.stack(qpos, axis=1), jnp.stack(qvel, axis=1), jnp.stack([zero] * 8, axis=1)
        rest = Twist(zero, zero, zero)
        return MjxBodies(*state, rest, rest, (zero, zero), wheels_of(snapshot))

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: MjxBodies, action: Array
    ) -> tuple[MjxBodies, Motion]:
        friction, sparse = self.surface.friction, surveyed(scene).sparse
        find: Any = nearest_boxes if sparse else list_near
        solids = episodes_last(find)(scene, *bodies.qpos[:, :2].T)
        model = load_model(frictional=friction is not None)
        if friction is not None:
            # These are PyBullet's own. A fit drives the wheel's so high that robots get flung.
            model = model.with_friction(friction**2, friction * robot.WHEEL_FRICTION)
        commands, seeds = jnp.stack(robot.rim_speeds(action)), random_words(key)

        def advance(old: MjxBodies, step: Array) -> tuple[MjxBodies, tuple[Array, Array]]:
            pose = old.pose
            frame = Frame(pose.x, pose.y, *cos_sin(pose.yaw))
            velocity, coasting = _twist(frame, old.qvel), scene.at_food(pose.x, pose.y)
            # PyBullet's motors hold their speed exactly, where MuJoCo's servos sag under load.
            left, right = rims = jnp.where(coasting, velocity.forward, commands)
            wheels, footing = roll(
                self.traction, old.wheels, (left, right), velocity, old.shifts, seeds, step
            )
            resisted, drag = old.push.plus(old.drag), old.drag
            driven, thrusts = drive(self.traction, frame, velocity, resisted, footing, coasting)
            if friction is not None:
                expected = driven.plus(old.push)
                drag = scrape(self.traction, friction, expected, footing).less(expected)
            free = driven.plus(drag)
            boxes: Any = solids if sparse else episodes_last(touching_boxes)(solids, frame)
            data = model.with_probes(frame, old.qpos[:, 7:].T, boxes, self.hull_height).step(
                qpos=old.qpos,
                qvel=old.qvel,
                qacc_warmstart=old.qacc_warmstart,
                ctrl=rims.T / WHEEL_RADIUS,
                qfrc_applied=_floor_forces(frame, free.less(velocity), thrusts),
            )
            qpos, qvel, warmstart = (
                jnp.float32(part).reshape(2, -1)
                for part in (data.qpos, data.qvel, data.qacc_warmstart)
            )
            qpos = qpos.at[:, 7:].set(wrap(qpos[:, 7:]))  # or they would lose precision
            qpos = qpos.at[:, :2].set(_kept_out(boxes[:2], old.qpos[:, :2], qpos[:, :2]))
            push = _twist(frame, qvel).less(free)
            shifts = self._shifts(*jnp.float32(model.tyres(data)))
            stuck = length(*(qpos - old.qpos)[:, :2].T) < rules.stall.distance
            masks = jnp.uint32(coasting) << step, jnp.uint32(stuck) << step
            return MjxBodies(qpos, qvel, warmstart, drag, push, shifts, wheels), masks

        steps = jnp.arange(robot.STEPS_PER_DECISION, dtype=jnp.uint32)
        bodies, masks = jax.lax.scan(advance, bodies, steps)
        return bodies, robot.motion_of(action, *(m.sum(axis=0, dtype=jnp.uint32) for m in masks))

    def observe(
        self, key: Array, rules: Rules, scene: Scene, bodies: MjxBodies
    ) -> tuple[Pose, Array]:
        return bodies.pose, robot.proximity(scene, bodies.pose)

    def _shifts(self, tyre_forces: Array, heights: Array) -> Sides:
        left, right = tyre_forces / (MASS * robot.GRAVITY)
        tilt, press = (
            self.roll_share * (left - right) / 2,
            self.pitch_share * (left + right - 1) / 2,
        )
        # A wheel that climbs a wall must lose the floor, or its own thrust turns the robot over.
        left, right = jnp.where(
            heights > robot.MARGIN, _AIRBORNE, jnp.stack([press + tilt, press - tilt])
        )
        return jnp.float32(left), jnp.float32(right)


def _kept_out(boxes: tuple[Box, ...], old: Array, new: Array) -> Array:
    """Cancel a move, [2, x and y], that would press the hull too deep into one of `boxes`.

    MuJoCo's contacts are soft, so a partner's shove could force a robot through a narrow gap.
    """

    def nearest(place: Array) -> Array:
        return jnp.minimum(*(box.squared_distance(*place.T) for box in boxes))

    too_deep = nearest(new) < jnp.minimum(nearest(old), (robot.HULL_RADIUS - _MOST_OVERLAP) ** 2)
    return jnp.where(too_deep[:, None], old, new)


def _twist(frame: Frame, qvel: Array) -> Twist:
    return Twist(*rotate(qvel[:, 0], qvel[:, 1], frame.cos, -frame.sin), qvel[:, 5])


def _floor_forces(frame: Frame, change: Twist, thrusts: Sides) -> Array:
    """The joint forces, [2, 8], of friction at the floor's height that makes `change` in a step."""
    forward, left, turn = change
    linear = [*rotate(forward, left, frame.cos, frame.sin), jnp.zeros_like(turn)]
    angular = [left * REST_HEIGHT, -forward * REST_HEIGHT, turn / robot.SPIN]
    axles = [-thrust * WHEEL_RADIUS for thrust in thrusts]
    return jnp.stack([*linear, *angular, *axles], axis=1) * (MASS / TIME_STEP)
