"""The robot as a rigid body in the floor plane: inertia, wheel slip and contacts.

PyBullet's robot stays flat, so three degrees of freedom can follow it. Each step solves the
wheels' friction, then the contacts. Friction reckons with the previous step's contact impulses,
so a sustained push converges over a few steps with one pass in each.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.forage.geometry import (
    Box,
    Pose,
    greater,
    inverse_length,
    length,
    lesser,
    partner,
    rotate,
)
from jaxcoevo.forage.lanes import episodes_last, stored
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.forage.trigonometry import arctan2, cos_sin
from jaxcoevo.forage.worlds import robot
from jaxcoevo.forage.worlds.base import Motion
from jaxcoevo.forage.worlds.contacts import Contact, box_contacts
from jaxcoevo.forage.worlds.robot import HALF_TRACK, HULL_RADIUS, TIME_STEP, Surface

# Impulses are divided by the mass throughout, so they are changes of speed.
_WEIGHT = robot.GRAVITY * TIME_STEP
_SPIN = robot.MASS / robot.YAW_INERTIA
_WHEEL_SHARE = 1 / (1 + HALF_TRACK**2 * _SPIN)  # of the mass, as felt at one wheel
_RECOVERY = 0.2  # the share of an overlap that one step removes
_MOST_RECOVERY_SPEED = 0.2  # parts overlapping starts without flinging them
_BOUNCE_SPEED = 0.2  # PyBullet ignores restitution below it


class Twist(NamedTuple):
    """A velocity in the robot's own frame, or a change of one. Each is [2]."""

    forward: Array
    left: Array
    turn: Array


class PlanarBodies(struct.PyTreeNode):
    """Each leaf is [2]."""

    x: Array
    y: Array
    cos: Array  # of the yaw; a step rotates this pair, which spares it any trigonometry
    sin: Array
    velocity: Twist
    push: Twist  # what contacts did to the velocity in the last step
    facets: tuple[Array, Array]  # rolled over by the left and the right wheel


class PlanarWorld(struct.PyTreeNode):
    """The default physical world. Its constants come from PyBullet's motion."""

    name: ClassVar[str] = "planar"
    steps_per_decision: ClassVar[int] = robot.STEPS_PER_DECISION
    cpu_tile: ClassVar[int] = 256

    surface: Surface
    # The chassis rests on the floor too, so a wheel carries only this share of the weight.
    wheel_load: float = 0.24
    load_wander: float = 0.31  # it varies by up to this share of itself, anew each decision
    # The rest act only on a surface with friction.
    wheel_rub: float = 0.6  # a spinning wheel rubs a wall partly upwards; this share is level
    scrape_radius: float = 0.029  # where the floor's friction acts on a turning chassis
    # Within `hang_gap` of a wall the robot hangs on it, which takes a share of the load off its
    # wheels: `hang` times the surface's friction.
    hang: float = 1.7
    hang_gap: float = 0.0037

    def reset(self, scene: Scene, start: Pose) -> PlanarBodies:
        zero = jnp.zeros_like(start.x)
        rest = Twist(zero, zero, zero)
        cos, sin = cos_sin(start.yaw)
        return PlanarBodies(start.x, start.y, cos, sin, rest, rest, (zero, zero))

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: PlanarBodies, action: Array
    ) -> tuple[PlanarBodies, Motion]:
        shift = jax.random.uniform(key, (2, 2), jnp.float32, -1.0, 1.0)
        boxes = robot.nearest_boxes(scene, bodies.x, bodies.y)
        return _decision(self, scene, boxes, bodies, action, shift)

    def observe(
        self, key: Array, rules: Rules, scene: Scene, bodies: PlanarBodies
    ) -> tuple[Pose, Array]:
        pose = _pose(bodies)
        return pose, robot.proximity(scene, pose)


@episodes_last
def _pose(bodies: PlanarBodies) -> Pose:
    return Pose(bodies.x, bodies.y, stored(arctan2(bodies.sin, bodies.cos)))


@episodes_last
def _decision(
    world: PlanarWorld,
    scene: Scene,
    boxes: tuple[Box, Box],
    bodies: PlanarBodies,
    action: Array,
    shift: Array,
) -> tuple[PlanarBodies, Motion]:
    """Run one decision's steps. `shift`, [wheel, robot] in ±1, is each load's wander."""
    commands = robot.rim_speeds(action)
    loads = list(world.wheel_load * (1 + world.load_wander * shift))

    def step(bodies: PlanarBodies, _: None) -> tuple[PlanarBodies, tuple[Array, Array]]:
        at_food = scene.at_food(bodies.x, bodies.y)
        rims = [speed + robot.ripple(f) for speed, f in zip(commands, bodies.facets, strict=True)]
        free, velocity = _solve(world, boxes, bodies, rims, loads, at_food)
        facets = [
            rolled + speed * (TIME_STEP / robot.FACET_LENGTH)
            for rolled, speed in zip(bodies.facets, commands, strict=True)
        ]
        push = Twist(*(after - before for after, before in zip(velocity, free, strict=True)))
        bodies = _advance(bodies, velocity).replace(push=push, facets=(facets[0], facets[1]))
        return bodies, (at_food, length(velocity.forward, velocity.left) * TIME_STEP)

    bodies, (at_food, moved) = jax.lax.scan(step, bodies, length=robot.STEPS_PER_DECISION)
    scale = inverse_length(bodies.cos, bodies.sin)
    bodies = bodies.replace(
        cos=bodies.cos * scale,
        sin=bodies.sin * scale,
        facets=jax.tree.map(lambda rolled: rolled - jnp.floor(rolled), bodies.facets),
    )
    return bodies, robot.motion_of(action, at_food, moved)


def _solve(
    world: PlanarWorld,
    boxes: tuple[Box, Box],
    bodies: PlanarBodies,
    rims: list[Array],
    loads: list[Array],
    coasting: Array,
) -> tuple[Twist, Twist]:
    """Return one step's velocity after the wheels' friction, and after every contact."""
    nearest, second = (box_contacts(bodies.x, bodies.y, bodies.cos, bodies.sin, b) for b in boxes)
    friction, on_hull, on_wheel = world.surface.friction, None, None
    if friction is not None:
        on_hull, on_wheel = friction**2, friction * robot.WHEEL_FRICTION * world.wheel_rub
        hangs = lesser(*(contact.gap for contact in nearest)) < world.hang_gap
        kept = jnp.where(hangs, greater(1 - world.hang * friction, 0.0), 1.0)
        loads = [kept * load for load in loads]

    free = _drive(bodies, rims, loads, coasting)
    velocity = _meet_partner(bodies, free, world.surface)
    # The nearest box comes last, so that nothing can push a robot into it.
    for hull, wheel in (second, nearest):
        velocity = _resolve(_resolve(velocity, wheel, on_wheel), hull, on_hull)
    velocity = stored(velocity)
    if friction is None:
        return free, velocity

    # The chassis scrapes the floor. That only scales the motion, so the contacts still hold.
    drag = friction * _WEIGHT * greater(1 - loads[0] - loads[1], 0.0)
    speed = length(velocity.forward, velocity.left)
    kept = greater(1 - drag * inverse_length(speed, velocity.turn * world.scrape_radius), 0.0)
    return free, Twist(*(kept * part for part in velocity))


def _drive(bodies: PlanarBodies, rims: list[Array], loads: list[Array], coasting: Array) -> Twist:
    """Apply the floor's friction to each wheel, within its circle of grip."""
    (forward, left, turn), push = bodies.velocity, bodies.push
    kept = jnp.where(coasting, 1 - robot.COAST_RATE * TIME_STEP, 1.0)
    forward, turn = forward * kept, turn * kept
    rolling, across, turning = forward + push.forward, -(left + push.left) / 2, turn + push.turn
    for offset, rim, load in zip((-HALF_TRACK, HALF_TRACK), rims, loads, strict=True):
        along = jnp.where(coasting, 0.0, (rim - rolling - offset * turning) * _WHEEL_SHARE)
        granted = lesser(robot.WHEEL_FRICTION * _WEIGHT * load * inverse_length(along, across), 1.0)
        forward, left = forward + granted * along, left + granted * across
        turn += granted * along * (offset * _SPIN)
    return Twist(forward, left, turn)


def _allowed_approach(gap: Array) -> Array:
    """The speed that just closes a gap in one step. It is negative for an overlap."""
    return jnp.where(gap > 0, gap, greater(gap * _RECOVERY, -_MOST_RECOVERY_SPEED * TIME_STEP)) * (
        1 / TIME_STEP
    )


def _meet_partner(bodies: PlanarBodies, velocity: Twist, surface: Surface) -> Twist:
    """Both hulls take the same impulse, so neither robot comes first."""
    x, y = bodies.x - partner(bodies.x), bodies.y - partner(bodies.y)
    scale = inverse_length(x, y)
    forward, left = rotate(x * scale, y * scale, bodies.cos, -bodies.sin)
    retreat = velocity.forward * forward + velocity.left * left
    approach = -(retreat + partner(retreat))
    excess = approach - _allowed_approach((x * x + y * y) * scale - 2 * HULL_RADIUS)
    bounce = jnp.where(approach > _BOUNCE_SPEED, surface.restitution**2 * approach, 0.0)
    impulse = jnp.where(excess > 0, (excess + bounce) / 2, 0.0)
    return Twist(
        velocity.forward + impulse * forward, velocity.left + impulse * left, velocity.turn
    )


def _resolve(velocity: Twist, contact: Contact, friction: float | None) -> Twist:
    """Stop a contact point's approach, and slow its sliding. No robot is fast enough to bounce."""
    forward, left, turn = velocity
    retreat = forward * contact.forward + left * contact.left + turn * contact.lever
    excess = greater(-retreat - _allowed_approach(contact.gap), 0.0)
    normal = excess / (1 + contact.lever**2 * _SPIN)
    stopped = Twist(
        forward + normal * contact.forward,
        left + normal * contact.left,
        turn + normal * contact.lever * _SPIN,
    )
    if friction is None:
        return stopped
    sliding = left * contact.forward - forward * contact.left - turn * contact.depth
    limit = friction * normal
    tangent = lesser(greater(-sliding * (1 / (1 + HULL_RADIUS**2 * _SPIN)), -limit), limit)
    return Twist(
        stopped.forward - tangent * contact.left,
        stopped.left + tangent * contact.forward,
        stopped.turn - tangent * contact.depth * _SPIN,
    )


def _advance(bodies: PlanarBodies, velocity: Twist) -> PlanarBodies:
    speed_x, speed_y = rotate(velocity.forward, velocity.left, bodies.cos, bodies.sin)
    angle = velocity.turn * TIME_STEP  # about 0.01, so two terms of the cosine suffice
    cos, sin = rotate(bodies.cos, bodies.sin, 1 - angle**2 / 2, angle)
    forward, left = rotate(velocity.forward, velocity.left, 1 - angle**2 / 2, -angle)
    return bodies.replace(
        x=bodies.x + speed_x * TIME_STEP,
        y=bodies.y + speed_y * TIME_STEP,
        cos=cos,
        sin=sin,
        velocity=Twist(forward, left, velocity.turn),
    )
