"""One step of `planar`: the wheels' loads, the floor's friction, and then the contacts.

Two robots that may meet take it in one kernel. Otherwise it is cut into stages: a CPU overlaps the
work of several robots only in short kernels, and in a crowd each needs its neighbours' velocities.
"""

from typing import Any, NamedTuple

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
from jaxcoevo.robots.geometry import Box, Place, rotate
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
    footing: Any  # these two only count on a surface that has friction
    speeds: Any
    coasting: Array


type _Mover = tuple[Robot, Frame, Twist]


def step_staged(
    laws: Laws, plan: Plan, step: Array, old: Progress, near: Nearby | None = None
) -> Progress:
    """Each robot by itself or, given who is `near`, in a crowd. Leaves have the robots first."""
    # An argument that a kernel does not read still costs it a store, so each gets only its own.
    robot, (frame, velocity, push, shifts, wheels) = laws.robot, old.body
    floor = robot, laws.traction
    wheels, footing, speeds, coasting = _turn_all(
        *floor, laws.hook, plan._replace(boxes=()), step, frame[:2], velocity, shifts, wheels
    )
    driven = _grip_all(*floor, frame[2:], velocity, push, footing, coasting)

    def bump(velocity: Twist, other: _Mover, counts: Array) -> Twist:
        return _bump(laws.surface, (robot, frame, velocity), other, counts)

    met = driven if near is None else fold_others(bump, driven, (robot, frame, driven), near)
    rubs = laws.surface.friction is not None
    state = _Driven(driven, footing if rubs else None, speeds if rubs else None, coasting)
    moved, masks = _finish_all(laws, plan.boxes, frame, old.masks, state, met)
    return Progress(Body(*moved, wheels), masks)


@fused
def step_few(laws: Laws, plans: list[Plan], step: Array, robots: list[Progress]) -> list[Progress]:
    floor, bodies = (laws.robot, laws.traction), [each.body for each in robots]

    def begin(plan: Plan, body: Body) -> tuple[Wheels, _Driven]:
        frame, velocity, push, shifts, wheels = body
        wheels, footing, speeds, coasting = _turn_wheels(
            *floor, laws.hook, plan, step, frame[:2], velocity, shifts, wheels
        )
        driven = _grip(*floor, frame[2:], velocity, push, footing, coasting)
        return wheels, _Driven(driven, footing, speeds, coasting)

    wheels, driven = zip(*map(begin, plans, bodies, strict=True), strict=True)
    met = [each.velocity for each in driven]
    if len(robots) == 2:
        met, _ = meet([laws.robot] * 2, laws.surface, [body.frame for body in bodies], met)

    def finish(plan: Plan, old: Progress, wheels: Wheels, *state: Any) -> Progress:
        moved, masks = _finish(laws, plan.boxes, old.body.frame, old.masks, *state)
        return Progress(Body(*moved, wheels), masks)

    return [*map(finish, plans, robots, wheels, driven, met, strict=True)]


def _turn_wheels(
    robot: Robot,
    traction: Traction,
    hook: Hook,
    plan: Plan,
    step: Array,
    place: Place,
    velocity: Twist,
    shifts: Sides,
    wheels: Wheels,
) -> tuple[Wheels, Footing, Sides, Array]:
    """Also return the rims' speeds, and whether the motors are cut."""
    coasting = hook.cuts_motors(*place)
    left, right = (jnp.where(coasting, velocity.forward, speed) for speed in plan.commands)
    rolled = roll(robot, traction, wheels, (left, right), velocity, shifts, plan.seed, step)
    return *rolled, (left, right), coasting


def _grip(robot: Robot, traction: Traction, heading: Place, *state: Any) -> Twist:
    return grip_floor(robot, traction, heading, *state)[0]


def _finish(
    laws: Laws, boxes: tuple[Box, ...], frame: Frame, masks: Masks, driven: _Driven, velocity: Twist
) -> tuple[tuple[Frame, Twist, Twist, Sides], Masks]:
    """Return all of the next `Body` but its wheels, and the masks."""
    robot, surface = laws.robot, laws.surface
    contact = surface, laws.load_shift, laws.rubbing
    velocity, shifts = hit_boxes(
        robot, *contact, frame, boxes, velocity, driven.speeds, laws.may_wedge
    )
    if surface.friction is not None:
        # That only scales the motion, so the contacts still hold.
        velocity = scrape(robot, laws.traction, surface.friction, velocity, driven.footing)
    squared_move = (velocity.forward**2 + velocity.left**2) * robot.time_step**2
    flags = laws.hook.flags(Step(frame.x, frame.y, driven.coasting, squared_move))
    last = jnp.uint32(1 << robot.steps_per_decision - 1)  # so a mask is whole after the last step
    shifted = (
        (mask >> 1) | jnp.where(flag, last, jnp.uint32(0))
        for mask, flag in zip(masks, flags, strict=True)
    )
    moved = _advance(frame, velocity, robot.time_step)
    return (*moved, velocity.less(driven.velocity), shifts), (*shifted,)


_turn_all, _grip_all, _finish_all = fused(_turn_wheels), fused(_grip), fused(_finish)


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
