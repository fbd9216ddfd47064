"""One step of `planar`: the wheels' loads, the floor's friction, and then the contacts.

Two like robots take it in one kernel. In a crowd each needs its neighbours' velocities, so there
the step is cut in three.
"""

from typing import NamedTuple

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import fused
from jaxcoevo.robots.engines.base import Hook, Masks, Sides, Step, Surface, Twist
from jaxcoevo.robots.engines.calibration import LoadShift, Rubbing, Traction
from jaxcoevo.robots.engines.collisions import hit_boxes, jostle, meet
from jaxcoevo.robots.engines.contacts import Frame
from jaxcoevo.robots.engines.friction import grip_floor, scrape
from jaxcoevo.robots.engines.traction import Footing, Wheels, roll
from jaxcoevo.robots.geometry import Box, rotate
from jaxcoevo.robots.neighbours import Nearby, fold_others
from jaxcoevo.robots.robot import Robot


class Body(NamedTuple):
    """One robot, or all of a crowd."""

    frame: Frame
    velocity: Twist
    push: Twist  # what contacts did to the velocity in the last step
    shifts: Sides  # and to each wheel's load
    wheels: Wheels


class Laws(struct.PyTreeNode):
    """What is fixed for all robots."""

    robot: Robot
    surface: Surface
    traction: Traction
    load_shift: LoadShift
    rubbing: Rubbing
    hook: Hook
    may_wedge: bool = struct.field(pytree_node=False)


class Plan(NamedTuple):
    """What is fixed for one robot throughout a decision."""

    commands: Sides
    boxes: tuple[Box, ...]
    seed: Array


class Progress(NamedTuple):
    """One robot within a decision, with the hook's masks so far."""

    body: Body
    masks: Masks


class _Driven(NamedTuple):
    """One robot within a step, before the contacts."""

    velocity: Twist
    wheels: Wheels
    footing: Footing
    speeds: Sides
    coasting: Array


type _Mover = tuple[Robot, Frame, Twist]


@fused
def step_few(laws: Laws, plans: list[Plan], step: Array, robots: list[Progress]) -> list[Progress]:
    driven = [_begin(laws, plan, step, each.body) for plan, each in zip(plans, robots, strict=True)]
    met = [each.velocity for each in driven]
    if len(robots) == 2:
        met, _ = meet([laws.robot] * 2, laws.surface, [each.body.frame for each in robots], met)
    return [_finish(laws, *each) for each in zip(plans, robots, driven, met, strict=True)]


def step_crowd(laws: Laws, plan: Plan, step: Array, old: Progress, near: Nearby) -> Progress:
    driven = _begin_all(laws, plan._replace(boxes=()), step, old.body)
    robot, frame = laws.robot, old.body.frame

    def bump(velocity: Twist, other: _Mover, counts: Array) -> Twist:
        return _bump(laws.surface, (robot, frame, velocity), other, counts)

    met = fold_others(bump, driven.velocity, (robot, frame, driven.velocity), near)
    return _finish_all(laws, plan, old, driven, met)


def _begin(laws: Laws, plan: Plan, step: Array, body: Body) -> _Driven:
    robot, traction, frame, velocity = laws.robot, laws.traction, body.frame, body.velocity
    coasting = laws.hook.cuts_motors(frame.x, frame.y)
    left, right = (jnp.where(coasting, velocity.forward, speed) for speed in plan.commands)
    wheels, footing = roll(
        robot, traction, body.wheels, (left, right), velocity, body.shifts, plan.seed, step
    )
    velocity, _ = grip_floor(robot, traction, frame, velocity, body.push, footing, coasting)
    return _Driven(velocity, wheels, footing, (left, right), coasting)


def _finish(laws: Laws, plan: Plan, old: Progress, driven: _Driven, velocity: Twist) -> Progress:
    robot, surface, frame = laws.robot, laws.surface, old.body.frame
    contact = surface, laws.load_shift, laws.rubbing
    velocity, shifts = hit_boxes(
        robot, *contact, frame, plan.boxes, velocity, driven.speeds, laws.may_wedge
    )
    if surface.friction is not None:
        # That only scales the motion, so the contacts still hold.
        velocity = scrape(robot, laws.traction, surface.friction, velocity, driven.footing)
    squared_move = (velocity.forward**2 + velocity.left**2) * robot.time_step**2
    flags = laws.hook.flags(Step(frame.x, frame.y, driven.coasting, squared_move))
    last = jnp.uint32(1 << robot.steps_per_decision - 1)  # so a mask is whole after the last step
    masks = (
        (mask >> 1) | jnp.where(flag, last, jnp.uint32(0))
        for mask, flag in zip(old.masks, flags, strict=True)
    )
    moved = _advance(frame, velocity, robot.time_step)
    return Progress(Body(*moved, velocity.less(driven.velocity), shifts, driven.wheels), (*masks,))


_begin_all, _finish_all = fused(_begin), fused(_finish)


@fused
def _bump(surface: Surface, own: _Mover, other: _Mover, counts: Array) -> Twist:
    moved = jostle([own[0], other[0]], surface, [own[1], other[1]], [own[2], other[2]])
    return select(counts, moved, own[2])


def _advance(frame: Frame, velocity: Twist, time_step: float) -> tuple[Frame, Twist]:
    speed_x, speed_y = rotate(velocity.forward, velocity.left, frame.cos, frame.sin)
    angle = velocity.turn * time_step  # about 0.01, so two terms of the cosine suffice
    # The last term keeps the pair's length at 1.
    along = 1 - angle**2 / 2 + (1 - frame.cos**2 - frame.sin**2) / 2
    cos, sin = rotate(frame.cos, frame.sin, along, angle)
    forward, left = rotate(velocity.forward, velocity.left, along, -angle)
    moved = Frame(frame.x + speed_x * time_step, frame.y + speed_y * time_step, cos, sin)
    return moved, Twist(forward, left, velocity.turn)
