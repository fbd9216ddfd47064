"""The 3D engine: rigid bodies in MuJoCo XLA, moved only by their wheels' friction.

MuJoCo moves the chassis and the wheels, and solves the contacts and their friction. The floor's
friction is a tyre model, the one that `planar` uses, since MuJoCo's own has neither PyBullet's
pulses nor its anisotropy. The loads on the tyres shift as MuJoCo's do.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin, wrap
from jaxcoevo.robots.arenas import Layout, is_sparse
from jaxcoevo.robots.engines.base import (
    MARGIN,
    Engine,
    Hook,
    Masks,
    Sides,
    Snapshot,
    Step,
    Twist,
    random_words,
)
from jaxcoevo.robots.engines.calibration import Traction
from jaxcoevo.robots.engines.collisions import rub_hull
from jaxcoevo.robots.engines.contacts import Frame
from jaxcoevo.robots.engines.friction import grip_floor, scrape
from jaxcoevo.robots.engines.mjx_model import load_model
from jaxcoevo.robots.engines.solids import list_near, nearest_boxes, touching_boxes
from jaxcoevo.robots.engines.traction import Wheels, roll, wheels_of
from jaxcoevo.robots.geometry import Box, Pose, rotate
from jaxcoevo.robots.robot import GRAVITY, Robot
from jaxcoevo.robots.sensing.rays import proximity

_AIRBORNE = -5.0  # a shift that leaves a wheel no load, whatever it had
_MOST_OVERLAP = 0.0018  # m; a robot that drives into a corner by itself sinks up to 1.5 mm


class MjxBodies(NamedTuple):
    """The robots' state. MuJoCo's has a robot to a row: its free joint, then its two wheels."""

    qpos: Array  # [robots, 9]
    qvel: Array  # [robots, 8]
    qacc_warmstart: Array  # [robots, 8]
    drag: Twist  # what the chassis' friction did to the velocity in the last step
    push: Twist  # what contacts did to it
    shifts: Sides  # and to each wheel's load
    wheels: Wheels

    @property
    def pose(self) -> Pose:
        x, y, _, w, i, j, k = self.qpos[:, :7].T
        return Pose(x, y, arctan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k)))


class MjxEngine(Engine[MjxBodies]):
    """Full 3D physics. It suits accelerators, and checks on a CPU."""

    name: ClassVar[str] = "mjx"
    version: ClassVar[int] = 2
    cpu_tile: ClassVar[int] = 32
    slow: ClassVar[bool] = True
    most_robots: ClassVar[int] = 16  # one dense solver holds them all

    traction: Traction
    hull_height: float  # m; where things touch the hull
    # PyBullet's chassis lies on the floor, and so leaves the wheels only a share of any shift.
    roll_share: float
    pitch_share: float

    def resume(self, snapshot: Snapshot) -> MjxBodies:
        """The bodies are level."""
        robot, (x, y, yaw, forward, left, turn, *angles, _) = self.robot, snapshot
        zero, (cos, sin) = jnp.zeros_like(x), cos_sin(yaw / 2)
        qpos = [x, y, zero + robot.rest_height, cos, zero, zero, sin, *angles]
        spins = [
            (forward + side * robot.half_track * turn) / robot.wheel_radius for side in (-1, 1)
        ]
        qvel = [*rotate(forward, left, *cos_sin(yaw)), zero, zero, zero, turn, *spins]
        state = jnp.stack(qpos, axis=1), jnp.stack(qvel, axis=1), jnp.stack([zero] * 8, axis=1)
        rest = Twist(zero, zero, zero)
        return MjxBodies(*state, rest, rest, (zero, zero), wheels_of(snapshot))

    def drive(
        self, key: Array, layout: Layout, bodies: MjxBodies, speeds: Sides, hook: Hook
    ) -> tuple[MjxBodies, Masks]:
        robot, traction, friction, count = (
            self.robot,
            self.traction,
            self.surface.friction,
            len(bodies.qpos),
        )
        boxes_for = _box_finder(robot, layout, *bodies.qpos[:, :2].T)
        # MuJoCo stiffens a contact by 2 / friction². A smooth hull's is more than its solver can
        # follow, so that friction is applied here, from the last step's push.
        is_smooth = robot.hull_friction is not None
        model = load_model(robot.each(count), frictional=friction is not None and not is_smooth)
        if friction is not None and not is_smooth:
            # These are PyBullet's own. A fit drives the wheel's so high that robots get flung.
            model = model.with_friction(friction**2, friction * robot.wheel_friction)
        commands, seeds = jnp.stack(speeds), random_words(key, count)

        def advance(old: MjxBodies, step: Array) -> tuple[MjxBodies, Masks]:
            pose = old.pose
            frame = Frame(pose.x, pose.y, *cos_sin(pose.yaw))
            velocity, coasting = _twist(frame, old.qvel), hook.cuts_motors(pose.x, pose.y)
            # PyBullet's motors hold their speed exactly, where MuJoCo's servos sag under load.
            left, right = rims = jnp.where(coasting, velocity.forward, commands)
            wheels, footing = roll(
                robot, traction, old.wheels, (left, right), velocity, old.shifts, seeds, step
            )
            resisted, drag = old.push.plus(old.drag), old.drag
            driven, thrusts = grip_floor(
                robot, traction, frame[2:], velocity, resisted, footing, coasting
            )
            boxes = boxes_for(frame)
            if friction is not None:
                expected = driven.plus(old.push)
                slowed = scrape(robot, traction, friction, expected, footing)
                if is_smooth:
                    grip = self.surface.on_hull(robot)[0]
                    slowed = rub_hull(robot, grip, frame, boxes[:2], slowed, old.push)
                drag = slowed.less(expected)
            free = driven.plus(drag)
            data = model.with_probes(robot, frame, old.qpos[:, 7:].T, boxes, self.hull_height).step(
                qpos=old.qpos,
                qvel=old.qvel,
                qacc_warmstart=old.qacc_warmstart,
                ctrl=(rims / robot.wheel_radius).T,
                qfrc_applied=_floor_forces(robot, frame, free.less(velocity), thrusts),
            )
            qpos, qvel, warmstart = (
                jnp.float32(part).reshape(count, -1)
                for part in (data.qpos, data.qvel, data.qacc_warmstart)
            )
            qpos = qpos.at[:, 7:].set(wrap(qpos[:, 7:]))  # or they would lose precision
            qpos = qpos.at[:, :2].set(_kept_out(robot, boxes[:2], old.qpos[:, :2], qpos[:, :2]))
            push = _twist(frame, qvel).less(free)
            shifts = self._shifts(*jnp.float32(model.tyres(data)))
            along_x, along_y = (qpos - old.qpos)[:, :2].T
            flags = hook.flags(Step(pose.x, pose.y, coasting, along_x**2 + along_y**2))
            masks = tuple(jnp.uint32(flag) << step for flag in flags)
            return MjxBodies(qpos, qvel, warmstart, drag, push, shifts, wheels), masks

        steps = jnp.arange(robot.steps_per_decision, dtype=jnp.uint32)
        bodies, masks = jax.lax.scan(advance, bodies, steps)
        return bodies, tuple(each.sum(axis=0, dtype=jnp.uint32) for each in masks)

    def look(self, layout: Layout, bodies: MjxBodies) -> tuple[Pose, Array]:
        return bodies.pose, proximity(self.robot, layout, bodies.pose)

    def _shifts(self, tyre_forces: Array, heights: Array) -> Sides:
        left, right = tyre_forces / (self.robot.mass * GRAVITY)
        tilt, press = (
            self.roll_share * (left - right) / 2,
            self.pitch_share * (left + right - 1) / 2,
        )
        # A wheel that climbs a wall must lose the floor, or its own thrust turns the robot over.
        left, right = jnp.where(
            heights > MARGIN, _AIRBORNE, jnp.stack([press + tilt, press - tilt])
        )
        return jnp.float32(left), jnp.float32(right)


def _box_finder(
    robot: Robot, layout: Layout, x: Array, y: Array
) -> Callable[[Frame], tuple[Box, ...]]:
    """Return what finds, at each step of a decision that begins here, the solids to collide."""
    if is_sparse(layout, robot.reach):
        nearest = episodes_last(nearest_boxes)(layout, x, y)
        return lambda frame: nearest
    near = episodes_last(list_near)(robot, layout, x, y)
    return lambda frame: episodes_last(touching_boxes)(robot, near, frame)


def _kept_out(robot: Robot, boxes: tuple[Box, ...], old: Array, new: Array) -> Array:
    """Cancel a move, [robots, x and y], that would press the hull too deep into one of `boxes`.

    MuJoCo's contacts are soft, so another robot's shove could force a robot through a narrow gap.
    """

    def nearest(place: Array) -> Array:
        return jnp.minimum(*(box.squared_distance(*place.T) for box in boxes))

    too_deep = nearest(new) < jnp.minimum(nearest(old), (robot.hull_radius - _MOST_OVERLAP) ** 2)
    return jnp.where(too_deep[:, None], old, new)


def _twist(frame: Frame, qvel: Array) -> Twist:
    return Twist(*rotate(qvel[:, 0], qvel[:, 1], frame.cos, -frame.sin), qvel[:, 5])


def _floor_forces(robot: Robot, frame: Frame, change: Twist, thrusts: Sides) -> Array:
    """The joint forces, [robots, 8], of the floor's friction that makes `change` in a step."""
    forward, left, turn = change
    linear = [*rotate(forward, left, frame.cos, frame.sin), jnp.zeros_like(turn)]
    angular = [left * robot.rest_height, -forward * robot.rest_height, turn / robot.spin]
    axles = [-thrust * robot.wheel_radius for thrust in thrusts]
    return (jnp.stack([*linear, *angular, *axles]) * (robot.mass / robot.time_step)).T
