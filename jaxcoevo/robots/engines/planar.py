"""The robot as a rigid body in the floor plane: inertia, wheel slip and contacts.

PyBullet's robot stays flat, so three degrees of freedom can follow it. `stepping.py` has one step.
"""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import select, take
from jaxcoevo.arrays.lanes import episodes_last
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
from jaxcoevo.robots.engines.stepping import Body, Laws, Plan, Progress, step_crowd, step_few
from jaxcoevo.robots.engines.traction import wheels_of
from jaxcoevo.robots.geometry import Box, Pose
from jaxcoevo.robots.neighbours import nearby
from jaxcoevo.robots.sensing.rays import proximity

# Each of one or two like robots has a `Body` of scalars. A crowd has one whose leaves are [robots].
type Bodies = list[Body] | Body


class PlanarEngine(Engine[Bodies]):
    """The default engine for physics."""

    name: ClassVar[str] = "planar"
    version: ClassVar[int] = 2
    cpu_tile: ClassVar[int] = 256

    traction: Traction
    load_shift: LoadShift
    rubbing: Rubbing

    def resume(self, snapshot: Snapshot) -> Bodies:
        zero = jnp.zeros_like(snapshot.x)
        frame = Frame(snapshot.x, snapshot.y, *cos_sin(snapshot.yaw))
        velocity = Twist(snapshot.forward, snapshot.left, snapshot.turn)
        body = Body(frame, velocity, Twist(zero, zero, zero), (zero, zero), wheels_of(snapshot))
        return body if len(zero) > 2 or len(self.robot.members) > 1 else _apart(body)

    def drive(
        self, key: Array, layout: Layout, bodies: Bodies, speeds: Sides, hook: Hook
    ) -> tuple[Bodies, Masks]:
        solids = surveyed(layout, self.robot.reach).solids
        constants = self.robot, self.surface, self.traction, self.load_shift, self.rubbing
        laws = Laws(*constants, hook, may_wedge=solids.open_within < self.robot.reach)
        return _decision(laws, solids, bodies, speeds, random_words(key, len(speeds[0])))

    def look(self, layout: Layout, bodies: Bodies) -> tuple[Pose, Array]:
        pose = _pose(bodies)
        return pose, proximity(self.robot, layout.solids, pose)


def _apart[T](values: T) -> list[T]:
    return [take(values, index) for index in range(len(jax.tree.leaves(values)[0]))]


def _together[T](robots: list[T] | T) -> T:
    if isinstance(robots, list):
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *robots)
    return robots


@episodes_last
def _pose(bodies: Bodies) -> Pose:
    x, y, cos, sin = _together(bodies).frame
    return Pose(x, y, arctan2(sin, cos))


@episodes_last
def _decision(
    laws: Laws, layout: Layout, bodies: Bodies, speeds: Sides, seeds: Array
) -> tuple[Bodies, Masks]:
    robot, (x, y, _, _), flags = laws.robot, _together(bodies).frame, count_flags(laws.hook)
    if isinstance(bodies, list):
        first: PyTree = [Progress(body, (jnp.zeros_like(seeds[0]),) * flags) for body in bodies]
    else:
        first = Progress(bodies, (jnp.zeros_like(seeds),) * flags)
        others = nearby(x, y, 2 * robot.reach)

    def planned(boxes: tuple[Box, ...]) -> Plan | list[Plan]:
        plan = Plan(speeds, boxes, seeds)
        return _apart(plan) if isinstance(bodies, list) else plan

    def play(plan_for: Callable[[PyTree], PyTree], unroll: int) -> PyTree:
        def step(index: Array, robots: PyTree) -> PyTree:
            if isinstance(robots, list):
                return step_few(laws, plan_for(robots), jnp.uint32(index), robots)
            return step_crowd(laws, plan_for(robots), jnp.uint32(index), robots, others)

        return jax.lax.fori_loop(0, robot.steps_per_decision, step, first, unroll=unroll)

    def among_many() -> PyTree:
        near = list_near(robot, layout, x, y)

        def plan_for(robots: PyTree) -> PyTree:
            return planned(touching_boxes(robot, near, _together(robots).body.frame))

        return play(plan_for, unroll=1)

    plan = planned(nearest_boxes(layout, x, y))
    # XLA copies the whole state at each turn of a loop, but not between steps.
    robots = quick = play(lambda _: plan, unroll=3)
    if layout.sparse_within < robot.reach:
        crowded = (count_near(robot, layout, x, y) > 2).any(axis=0)
        robots = jax.lax.cond(
            crowded.any(), lambda: select(crowded, among_many(), quick), lambda: quick
        )
    if isinstance(robots, list):
        return [each.body for each in robots], _together([each.masks for each in robots])
    body, zero = robots.body, jnp.zeros_like(x)
    held = body._replace(
        frame=body.frame._replace(x=x, y=y), velocity=Twist(zero, zero, body.velocity.turn)
    )
    return select(is_jammed(robot, (x, y), body.frame[:2], others), held, body), robots.masks
