"""The robot as a rigid body in the floor plane: inertia, wheel slip and contacts.

PyBullet's robot stays flat, so three degrees of freedom can follow it. `stepping.py` has one step.
"""

import functools
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays import select, take
from jaxcoevo.arrays.compaction import redo
from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin
from jaxcoevo.robots.arenas import Layout, surveyed
from jaxcoevo.robots.engines.base import (
    Engine,
    Hook,
    Masks,
    Sides,
    Snapshot,
    Twist,
    count_flags,
    random_words,
)
from jaxcoevo.robots.engines.calibration import LoadShift, Rubbing, Traction
from jaxcoevo.robots.engines.collisions import is_jammed
from jaxcoevo.robots.engines.contacts import Frame
from jaxcoevo.robots.engines.solids import count_near, list_near, nearest_boxes, touching_boxes
from jaxcoevo.robots.engines.stepping import (
    Body,
    Laws,
    Plan,
    Progress,
    step_few,
    step_staged,
)
from jaxcoevo.robots.engines.traction import wheels_of
from jaxcoevo.robots.geometry import Pose, greater, length
from jaxcoevo.robots.neighbours import nearby
from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.sensing.rays import proximity

_SLACK = 1e-3  # m, for what a robot may move beyond its speed's worth in a decision
_ROBOTS_AT_ONCE, _EPISODES_AT_ONCE = 32, 16  # of those that are played again with contacts


class PlanarEngine(Engine[Body]):
    """The default engine for physics."""

    name: ClassVar[str] = "planar"
    version: ClassVar[int] = 3
    cpu_tile: ClassVar[int] = 240  # with 256, its many arrays share a few sets of the cache

    traction: Traction
    load_shift: LoadShift
    rubbing: Rubbing

    def resume(self, snapshot: Snapshot) -> Body:
        zero = jnp.zeros_like(snapshot.x)
        frame = Frame(snapshot.x, snapshot.y, *cos_sin(snapshot.yaw))
        velocity = Twist(snapshot.forward, snapshot.left, snapshot.turn)
        return Body(frame, velocity, Twist(zero, zero, zero), (zero, zero), wheels_of(snapshot))

    def drive(
        self, key: Array, layout: Layout, bodies: Body, speeds: Sides, hook: Hook
    ) -> tuple[Body, Masks]:
        solids = surveyed(layout, self.robot.reach).solids
        constants = self.robot, self.surface, self.traction, self.load_shift, self.rubbing
        laws = Laws(*constants, hook, may_wedge=solids.open_within < self.robot.reach)
        return _decision(laws, solids, bodies, speeds, random_words(key, len(speeds[0])))

    def look(self, layout: Layout, bodies: Body) -> tuple[Pose, Array]:
        pose = _pose(bodies)
        return pose, proximity(self.robot, layout.solids, pose)


@episodes_last
def _pose(bodies: Body) -> Pose:
    x, y, cos, sin = bodies.frame
    return Pose(x, y, arctan2(sin, cos))


@functools.partial(episodes_last, shared=1)
def _decision(laws: Laws, layout: Layout, bodies: Body, speeds: Sides, seeds: Array) -> Progress:
    first = Progress(bodies, (jnp.zeros_like(seeds),) * count_flags(laws.hook))
    plan = Plan(speeds, materialise(nearest_boxes(layout, *bodies.frame[:2])), seeds)
    if len(seeds) > 2 or len(laws.robot.members) > 1:
        return _as_crowd(laws, layout, plan, first)
    return (_by_need if jax.default_backend() == "cpu" else _as_few)(laws, layout, plan, first)


def _by_need(laws: Laws, layout: Layout, plan: Plan, first: Progress) -> Progress:
    """Most robots touch nothing in a decision, and most of the rest touch one solid.

    So all are played as if free, and then again with whatever they might have touched. That leaves
    out only contacts that would do nothing, and each robot's own episode alone decides it.
    """
    robot, plain = laws.robot, laws.replace(may_wedge=False)

    def play_alone(laws: Laws, plan: Plan, first: Progress) -> Progress:
        return _steps(laws, lambda step, old: step_staged(laws, plan, step, old), first, 1)

    free = play_alone(plain, plan._replace(boxes=()), first)
    at_one, at_more = _needs(robot, plan, first.body, free.body.frame)
    at_more = materialise(jax.tree.reduce(jnp.logical_or, [*at_more]))
    given = jax.tree.map(jnp.atleast_2d, plain), plan._replace(boxes=plan.boxes[:1]), first
    found = redo(at_one & ~at_more, play_alone, given, free, _ROBOTS_AT_ONCE)
    return redo(
        at_more,
        functools.partial(_as_few, unroll=1),
        (laws, layout, plan, first),
        found,
        _EPISODES_AT_ONCE,
    )


def _needs(robot: Robot, plan: Plan, body: Body, free: Frame) -> tuple[Array, Array]:
    """Whether each robot may touch its nearest solid, and whether anything else, [robots]."""
    (x, y, _, _), (nearest, second) = body.frame, plan.boxes
    speed = greater(length(*body.velocity[:2]), greater(*map(jnp.abs, plan.commands)))
    reach = robot.size + _SLACK + speed * robot.decision_time
    # No point of the free path is nearer than half of its two ends' distances, less its length.
    ends = sum(jnp.sqrt(nearest.squared_distance(*place)) for place in ((x, y), free[:2]))
    at_more = second.squared_distance(x, y) < reach**2
    if len(x) == 2:
        at_more |= length(x - x[::-1], y - y[::-1]) < reach + reach[::-1]
    return materialise((ends < reach + robot.size + _SLACK, at_more))


def _as_few(laws: Laws, layout: Layout, plan: Plan, first: Progress, unroll: int = 3) -> Progress:
    """Each robot's numbers are arrays of their own here, so that one kernel can take both."""

    def apart[T](values: T) -> list[T]:
        return [take(values, index) for index in range(len(plan.seed))]

    def together[T](robots: list[T]) -> T:
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *robots)

    def play(plan_for: Callable[[Frame], Plan], unroll: int) -> Progress:
        def step(index: Array, robots: list[Progress]) -> list[Progress]:
            plans = apart(plan_for(together([each.body.frame for each in robots])))
            return step_few(laws, plans, index, robots)

        return together(_steps(laws, step, apart(first), unroll))

    return _among_solids(laws, layout, plan, first, play, unroll)


def _as_crowd(laws: Laws, layout: Layout, plan: Plan, first: Progress) -> Progress:
    robot, (x, y, _, _) = laws.robot, first.body.frame
    others, zero = nearby(x, y, 2 * robot.reach), jnp.zeros_like(x)

    def play(plan_for: Callable[[Frame], Plan], unroll: int) -> Progress:
        def step(index: Array, old: Progress) -> Progress:
            return step_staged(laws, plan_for(old.body.frame), index, old, others)

        return _steps(laws, step, first, unroll)

    body, masks = _among_solids(laws, layout, plan, first, play, 3)
    held = body._replace(
        frame=body.frame._replace(x=x, y=y), velocity=Twist(zero, zero, body.velocity.turn)
    )
    return Progress(select(is_jammed(robot, (x, y), body.frame[:2], others), held, body), masks)


def _among_solids(
    laws: Laws,
    layout: Layout,
    plan: Plan,
    first: Progress,
    play: Callable[..., Progress],
    unroll: int,
) -> Progress:
    """`play` with the two nearest solids or, among more, with those touched at each step."""
    robot, (x, y, _, _) = laws.robot, first.body.frame

    def among_many() -> Progress:
        near = list_near(robot, layout, x, y)
        return play(lambda frame: plan._replace(boxes=touching_boxes(robot, near, frame)), 1)

    quick = play(lambda _: plan, unroll)
    if layout.sparse_within >= robot.reach:
        return quick
    crowded = (count_near(robot, layout, x, y) > 2).any(axis=0)
    return jax.lax.cond(crowded.any(), lambda: select(crowded, among_many(), quick), lambda: quick)


def _steps[T](laws: Laws, step: Callable[[Array, T], T], first: T, unroll: int) -> T:
    # XLA copies the whole state at each turn of a loop, but not between unrolled steps.
    count = laws.robot.steps_per_decision
    return jax.lax.fori_loop(
        0, count, lambda i, old: step(jnp.uint32(i), old), first, unroll=unroll
    )
