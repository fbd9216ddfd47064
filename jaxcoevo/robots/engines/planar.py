"""The robot as a rigid body in the floor plane: inertia, wheel slip and contacts.

PyBullet's robot stays flat, so three degrees of freedom can follow it. Each step finds the wheels'
loads, applies the floor's friction, and then solves the contacts.
"""

import itertools
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays import select, take
from jaxcoevo.arrays.lanes import episodes_last, fused
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin
from jaxcoevo.robots.arenas import Layout, surveyed
from jaxcoevo.robots.engines.base import (
    Engine,
    Hook,
    Masks,
    Sides,
    Snapshot,
    Step,
    Twist,
    count_flags,
    random_words,
)
from jaxcoevo.robots.engines.calibration import LoadShift, Rubbing, Traction
from jaxcoevo.robots.engines.collisions import hit_boxes, meet
from jaxcoevo.robots.engines.contacts import Frame
from jaxcoevo.robots.engines.friction import grip_floor, scrape
from jaxcoevo.robots.engines.solids import count_near, list_near, nearest_boxes, touching_boxes
from jaxcoevo.robots.engines.traction import Footing, Wheels, roll, wheels_of
from jaxcoevo.robots.geometry import Box, Pose, rotate
from jaxcoevo.robots.sensors import proximity


class Body(NamedTuple):
    """One robot. Its leaves are scalars."""

    frame: Frame
    velocity: Twist
    push: Twist  # what contacts did to the velocity in the last step
    shifts: Sides  # and to each wheel's load
    wheels: Wheels


class PlanarEngine(Engine[list[Body]]):
    """The default engine for physics. Its state is a list of each robot's `Body`."""

    name: ClassVar[str] = "planar"
    version: ClassVar[int] = 2
    cpu_tile: ClassVar[int] = 256

    traction: Traction
    load_shift: LoadShift
    rubbing: Rubbing

    def resume(self, snapshot: Snapshot) -> list[Body]:
        zero = jnp.zeros_like(snapshot.x)
        frame = Frame(snapshot.x, snapshot.y, *cos_sin(snapshot.yaw))
        velocity = Twist(snapshot.forward, snapshot.left, snapshot.turn)
        rest = Twist(zero, zero, zero)
        return _apart(Body(frame, velocity, rest, (zero, zero), wheels_of(snapshot)))

    def drive(
        self, key: Array, layout: Layout, bodies: list[Body], speeds: Sides, hook: Hook
    ) -> tuple[list[Body], Masks]:
        seeds = random_words(key, len(bodies))
        return _decision(self, hook, surveyed(layout, self.robot.reach), bodies, speeds, seeds)

    def look(self, layout: Layout, bodies: list[Body]) -> tuple[Pose, Array]:
        pose = _pose([body.frame for body in bodies])
        return pose, proximity(self.robot, layout, pose)


class _Solids(struct.PyTreeNode):
    may_wedge: bool = struct.field(pytree_node=False)


class _Plan(NamedTuple):
    """What is fixed for one robot throughout a decision."""

    commands: Sides
    boxes: tuple[Box, ...]
    seed: Array


class _Progress(NamedTuple):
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


def _apart[T](values: T) -> list[T]:
    return [take(values, index) for index in range(len(jax.tree.leaves(values)[0]))]


def _together[T](robots: list[T]) -> T:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *robots)


@episodes_last
def _pose(frames: list[Frame]) -> Pose:
    x, y, cos, sin = _together(frames)
    return Pose(x, y, arctan2(sin, cos))


@episodes_last
def _decision(
    engine: PlanarEngine,
    hook: Hook,
    layout: Layout,
    bodies: list[Body],
    speeds: Sides,
    seeds: Array,
) -> tuple[list[Body], Masks]:
    robot, empty = engine.robot, (jnp.zeros_like(seeds[0]),) * count_flags(hook)
    x, y, _, _ = _together([body.frame for body in bodies])
    solids = _Solids(may_wedge=layout.open_within < robot.reach)

    def play(plans_for: Callable[[list[_Progress]], list[_Plan]], unroll: int) -> list[_Progress]:
        def step(index: Array, robots: list[_Progress]) -> list[_Progress]:
            return _step(engine, hook, solids, plans_for(robots), jnp.uint32(index), robots)

        first = [_Progress(body, empty) for body in bodies]
        return jax.lax.fori_loop(0, robot.steps_per_decision, step, first, unroll=unroll)

    def among_many() -> list[_Progress]:
        near = list_near(robot, layout, x, y)

        def plans_for(robots: list[_Progress]) -> list[_Plan]:
            frames = _together([each.body.frame for each in robots])
            return _apart(_Plan(speeds, touching_boxes(robot, near, frames), seeds))

        return play(plans_for, unroll=1)

    plans = _apart(_Plan(speeds, nearest_boxes(layout, x, y), seeds))
    # XLA copies the whole state at each turn of a loop, but not between steps.
    robots = quick = play(lambda _: plans, unroll=3)
    if layout.sparse_within < robot.reach:
        crowded = (count_near(robot, layout, x, y) > 2).any(axis=0)
        robots = jax.lax.cond(
            crowded.any(), lambda: select(crowded, among_many(), quick), lambda: quick
        )
    return [each.body for each in robots], _together([each.masks for each in robots])


@fused
def _step(
    engine: PlanarEngine,
    hook: Hook,
    solids: _Solids,
    plans: list[_Plan],
    step: Array,
    robots: list[_Progress],
) -> list[_Progress]:
    robot, surface, traction = engine.robot, engine.surface, engine.traction

    def begin(plan: _Plan, body: Body) -> _Driven:
        frame, velocity = body.frame, body.velocity
        coasting = hook.cuts_motors(frame.x, frame.y)
        left, right = (jnp.where(coasting, velocity.forward, speed) for speed in plan.commands)
        wheels, footing = roll(
            robot, traction, body.wheels, (left, right), velocity, body.shifts, plan.seed, step
        )
        velocity, _ = grip_floor(robot, traction, frame, velocity, body.push, footing, coasting)
        return _Driven(velocity, wheels, footing, (left, right), coasting)

    def finish(plan: _Plan, old: _Progress, driven: _Driven, velocity: Twist) -> _Progress:
        frame, contact = old.body.frame, (surface, engine.load_shift, engine.rubbing)
        velocity, shifts = hit_boxes(
            robot, *contact, frame, plan.boxes, velocity, driven.speeds, solids.may_wedge
        )
        if surface.friction is not None:
            # That only scales the motion, so the contacts still hold.
            velocity = scrape(robot, traction, surface.friction, velocity, driven.footing)
        squared_move = (velocity.forward**2 + velocity.left**2) * robot.time_step**2
        flags = hook.flags(Step(frame.x, frame.y, driven.coasting, squared_move))
        moved = _advance(frame, velocity, robot.time_step)
        return _Progress(
            Body(*moved, velocity.less(driven.velocity), shifts, driven.wheels),
            tuple(map(log, old.masks, flags, strict=True)),
        )

    def log(mask: Array, flag: Array) -> Array:
        """The mask is whole after a decision's last step."""
        last = jnp.uint32(1 << robot.steps_per_decision - 1)
        return (mask >> 1) | jnp.where(flag, last, jnp.uint32(0))

    bodies = [each.body for each in robots]
    driven = list(map(begin, plans, bodies, strict=True))
    met = [each.velocity for each in driven]
    for a, b in itertools.combinations(range(len(bodies)), 2):
        met[a], met[b] = meet(robot, surface, [bodies[a].frame, bodies[b].frame], [met[a], met[b]])
    return list(map(finish, plans, robots, driven, met, strict=True))


def _advance(frame: Frame, velocity: Twist, time_step: float) -> tuple[Frame, Twist]:
    speed_x, speed_y = rotate(velocity.forward, velocity.left, frame.cos, frame.sin)
    angle = velocity.turn * time_step  # about 0.01, so two terms of the cosine suffice
    # The last term keeps the pair's length at 1.
    along = 1 - angle**2 / 2 + (1 - frame.cos**2 - frame.sin**2) / 2
    cos, sin = rotate(frame.cos, frame.sin, along, angle)
    forward, left = rotate(velocity.forward, velocity.left, along, -angle)
    moved = Frame(frame.x + speed_x * time_step, frame.y + speed_y * time_step, cos, sin)
    return moved, Twist(forward, left, velocity.turn)
