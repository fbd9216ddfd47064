"""The robot as a rigid body in the floor plane: inertia, wheel slip and contacts.

PyBullet's robot stays flat, so three degrees of freedom can follow it. Each step finds the wheels'
loads, applies the floor's friction, and then solves the contacts.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import episodes_last, fused
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin
from jaxcoevo.forage.geometry import Box, Pose, rotate
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene, surveyed
from jaxcoevo.forage.worlds import robot
from jaxcoevo.forage.worlds.base import Motion, random_words
from jaxcoevo.forage.worlds.calibration import LoadShift, Rubbing, Traction
from jaxcoevo.forage.worlds.collisions import hit_boxes, meet
from jaxcoevo.forage.worlds.contacts import Frame
from jaxcoevo.forage.worlds.friction import drive, scrape
from jaxcoevo.forage.worlds.robot import TIME_STEP, Sides, Snapshot, Surface, Twist
from jaxcoevo.forage.worlds.solids import count_near, list_near, nearest_boxes, touching_boxes
from jaxcoevo.forage.worlds.traction import Footing, Wheels, roll, wheels_of


class Body(NamedTuple):
    """One robot. Its leaves are scalars."""

    frame: Frame
    velocity: Twist
    push: Twist  # what contacts did to the velocity in the last step
    shifts: Sides  # and to each wheel's load
    wheels: Wheels


class PlanarWorld(struct.PyTreeNode):
    """The default physical world. Its state is a list of the two robots' `Body`."""

    name: ClassVar[str] = "planar"
    steps_per_decision: ClassVar[int] = robot.STEPS_PER_DECISION
    cpu_tile: ClassVar[int] = 256

    surface: Surface
    traction: Traction
    load_shift: LoadShift
    rubbing: Rubbing

    def reset(self, scene: Scene, start: Pose) -> list[Body]:
        return self.resume(Snapshot.at_rest(start))

    def resume(self, snapshot: Snapshot) -> list[Body]:
        """Return the bodies in another physical world's state."""
        zero = jnp.zeros_like(snapshot.x)
        frame = Frame(snapshot.x, snapshot.y, *cos_sin(snapshot.yaw))
        velocity = Twist(snapshot.forward, snapshot.left, snapshot.turn)
        rest = Twist(zero, zero, zero)
        return _apart(Body(frame, velocity, rest, (zero, zero), wheels_of(snapshot)))

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: list[Body], action: Array
    ) -> tuple[list[Body], Motion]:
        seeds = random_words(key)
        return _decision(self, rules.stall.distance, surveyed(scene), bodies, action, seeds)

    def observe(
        self, key: Array, rules: Rules, scene: Scene, bodies: list[Body]
    ) -> tuple[Pose, Array]:
        pose = _pose([body.frame for body in bodies])
        return pose, robot.proximity(scene, pose)


class _Plan(NamedTuple):
    """What is fixed for one robot throughout a decision."""

    commands: Sides
    boxes: tuple[Box, ...]
    seed: Array


class _Course(NamedTuple):
    """One robot in the course of a decision, with `Motion`'s masks so far."""

    body: Body
    at_food: Array
    stuck: Array


class _Driven(NamedTuple):
    """One robot within a step, before the contacts."""

    velocity: Twist
    wheels: Wheels
    footing: Footing
    speeds: Sides
    coasting: Array


def _apart(values: Any) -> list[Any]:
    return [jax.tree.map(lambda leaf, index=index: leaf[index], values) for index in range(2)]


def _together(robots: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *robots)


@episodes_last
def _pose(frames: list[Frame]) -> Pose:
    x, y, cos, sin = _together(frames)
    return Pose(x, y, arctan2(sin, cos))


@episodes_last
def _decision(
    world: PlanarWorld,
    least_move: Any,
    scene: Scene,
    bodies: list[Body],
    action: Array,
    seeds: Array,
) -> tuple[list[Body], Motion]:
    food, empty = scene.replace(floor=None, obstacles=None), jnp.zeros_like(seeds[0])
    commands, (x, y, _, _) = robot.rim_speeds(action), _together([body.frame for body in bodies])

    def play(plans_for: Callable[[list[_Course]], list[_Plan]], unroll: int) -> list[_Course]:
        def step(index: Array, courses: list[_Course]) -> list[_Course]:
            return _step(world, least_move, food, plans_for(courses), jnp.uint32(index), courses)

        first = [_Course(body, empty, empty) for body in bodies]
        return jax.lax.fori_loop(0, robot.STEPS_PER_DECISION, step, first, unroll=unroll)

    def among_many() -> list[_Course]:
        near = list_near(scene, x, y)

        def plans_for(courses: list[_Course]) -> list[_Plan]:
            frames = _together([course.body.frame for course in courses])
            return _apart(_Plan(commands, touching_boxes(near, frames), seeds))

        return play(plans_for, unroll=1)

    plans = _apart(_Plan(commands, nearest_boxes(scene, x, y), seeds))
    # XLA copies the whole state at each turn of a loop, but not between steps.
    courses = quick = play(lambda _: plans, unroll=3)
    if not scene.sparse:
        crowded = (count_near(scene, x, y) > 2).any(axis=0)
        courses = jax.lax.cond(
            crowded.any(), lambda: select(crowded, among_many(), quick), lambda: quick
        )
    at_food, stuck = _together([(course.at_food, course.stuck) for course in courses])
    return [course.body for course in courses], robot.motion_of(action, at_food, stuck)


@fused
def _step(
    world: PlanarWorld,
    least_move: Any,
    food: Scene,
    plans: list[_Plan],
    step: Array,
    courses: list[_Course],
) -> list[_Course]:
    def begin(plan: _Plan, body: Body) -> _Driven:
        frame, velocity = body.frame, body.velocity
        coasting = food.at_food(frame.x, frame.y)
        left, right = (jnp.where(coasting, velocity.forward, speed) for speed in plan.commands)
        wheels, footing = roll(
            world.traction, body.wheels, (left, right), velocity, body.shifts, plan.seed, step
        )
        velocity, _ = drive(world.traction, frame, velocity, body.push, footing, coasting)
        return _Driven(velocity, wheels, footing, (left, right), coasting)

    def finish(plan: _Plan, course: _Course, driven: _Driven, velocity: Twist) -> _Course:
        surface, frame = world.surface, course.body.frame
        velocity, shifts = hit_boxes(
            surface, world.load_shift, world.rubbing, frame, plan.boxes, velocity, driven.speeds
        )
        if surface.friction is not None:
            # That only scales the motion, so the contacts still hold.
            velocity = scrape(world.traction, surface.friction, velocity, driven.footing)
        stuck = velocity.forward**2 + velocity.left**2 < (least_move * (1 / TIME_STEP)) ** 2
        return _Course(
            Body(*_advance(frame, velocity), velocity.less(driven.velocity), shifts, driven.wheels),
            robot.log_step(course.at_food, driven.coasting),
            robot.log_step(course.stuck, stuck),
        )

    bodies = [course.body for course in courses]
    driven = list(map(begin, plans, bodies, strict=True))
    met = meet(world.surface, [body.frame for body in bodies], [each.velocity for each in driven])
    return list(map(finish, plans, courses, driven, met, strict=True))


def _advance(frame: Frame, velocity: Twist) -> tuple[Frame, Twist]:
    speed_x, speed_y = rotate(velocity.forward, velocity.left, frame.cos, frame.sin)
    angle = velocity.turn * TIME_STEP  # about 0.01, so two terms of the cosine suffice
    # The last term keeps the pair's length at 1.
    along = 1 - angle**2 / 2 + (1 - frame.cos**2 - frame.sin**2) / 2
    cos, sin = rotate(frame.cos, frame.sin, along, angle)
    forward, left = rotate(velocity.forward, velocity.left, along, -angle)
    moved = Frame(frame.x + speed_x * TIME_STEP, frame.y + speed_y * TIME_STEP, cos, sin)
    return moved, Twist(forward, left, velocity.turn)
