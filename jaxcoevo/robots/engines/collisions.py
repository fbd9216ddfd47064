"""What `planar`'s contacts do to a robot's velocity in one step. Everything here is elementwise.

Impulses are divided by the robot's mass, so they are changes of speed.
"""

import jax.numpy as jnp
from jax import Array

from jaxcoevo.robots.engines.base import RECOVERY, Sides, Surface, Twist
from jaxcoevo.robots.engines.calibration import LoadShift, Rubbing
from jaxcoevo.robots.engines.contacts import Contact, Frame, box_contacts, partner_contact
from jaxcoevo.robots.geometry import Box, greater, inverse_length, lesser, rotate
from jaxcoevo.robots.robot import Robot

_MOST_RECOVERY_SPEED = 0.2  # parts overlapping starts without flinging them
_BOUNCE_SPEED = 0.2  # PyBullet ignores restitution below it, so no robot bounces off a wall
_LEAST_WEDGE = 0.1  # radians by which two normals are past a right angle, or short of opposite


def meet(
    robot: Robot, surface: Surface, frames: list[Frame], velocities: list[Twist]
) -> list[Twist]:
    """Collide two robots. Both take the same impulse, so neither comes first."""
    contacts = partner_contact(robot, *frames)

    def approach(velocities: list[Twist], ends: tuple[Contact, Contact]) -> Array:
        return -_opening(velocities[0], ends[0]) - _opening(velocities[1], ends[1])

    speed = approach(velocities, contacts)
    excess = speed - _allowed_approach(robot, contacts[0].gap)
    bounce = jnp.where(speed > _BOUNCE_SPEED, surface.restitution**2 * speed, 0.0)
    yielding = 2 + (contacts[0].lever ** 2 + contacts[1].lever ** 2) * robot.spin
    impulse = jnp.where(excess > 0, excess + bounce, 0.0) / yielding
    velocities = [_pushed(robot, *ends, impulse) for ends in zip(velocities, contacts, strict=True)]
    if surface.friction is None:
        return velocities
    tangents = _tangent(contacts[0]), _tangent(contacts[1])
    rub = _within(
        approach(velocities, tangents) * (_rim_share(robot) / 2),
        surface.on_hull(robot)[1] * impulse,
    )
    return [_pushed(robot, *ends, rub) for ends in zip(velocities, tangents, strict=True)]


def hit_boxes(
    robot: Robot,
    surface: Surface,
    shift: LoadShift,
    rubbing: Rubbing,
    frame: Frame,
    boxes: tuple[Box, ...],
    velocity: Twist,
    speeds: Sides,
    may_wedge: bool,
) -> tuple[Twist, Sides]:
    """Collide one robot, whose rims have `speeds`; also return the load that each wheel gains."""
    tilt = press = jnp.zeros_like(frame.x)
    hulls = []
    # The nearest box comes last, so that nothing can push a robot into it.
    for box in boxes[::-1]:
        hull, wheel, at_corner = box_contacts(robot, frame, box)
        if rubbing.facets is not None:
            hull = hull._replace(lever=rubbing.facets * hull.lever)
        hulls.append(hull)
        if robot.wheels_stand_out:
            velocity, impulse = _stop(robot, velocity, wheel)
            tilt += shift.wheel_tilt * impulse * wheel.left
        if robot.wheels_stand_out and surface.friction is not None:
            ahead, aside = wheel.point()
            downward = jnp.where(aside > 0, *speeds) * ahead * (1 / robot.wheel_radius)
            sliding = _opening(velocity, _tangent(wheel))
            limit = rubbing.wheel * surface.friction * robot.wheel_friction * impulse
            limit *= inverse_length(sliding, downward)
            velocity = _rub(robot, velocity, wheel, limit * jnp.abs(sliding))
            lift = shift.wheel_climb * limit * downward
            tilt, press = tilt - jnp.where(aside > 0, lift, -lift), press - lift / 2

        velocity, impulse = _stop(robot, velocity, hull)
        lever = shift.hull_tilt + shift.slant_tilt * jnp.abs(hull.left)
        lever += jnp.where(at_corner, shift.corner_tilt, 0.0)
        tilt += lever * impulse * hull.left
        press += shift.hull_press * impulse
        held = jnp.where(at_corner, rubbing.corner * impulse, 0.0)
        if surface.friction is not None:
            friction = surface.on_hull(robot)[0]
            press -= shift.hull_climb * friction * impulse
            if rubbing.hull is not None:
                held += rubbing.hull * friction * impulse
        velocity = _rub(robot, velocity, hull, held)
    if may_wedge:
        velocity = _wedged(robot, velocity, hulls[-1], hulls[-2])
    return velocity, (
        (press + tilt / 2) * (1 / robot.weight),
        (press - tilt / 2) * (1 / robot.weight),
    )


def _wedged(robot: Robot, velocity: Twist, nearest: Contact, other: Contact) -> Twist:
    """Stop at both sides of a gap that is too narrow, by backing out along the nearer.

    Each side's own impulse pushes the robot into the other, and a shove would work it through.
    """
    excess = greater(-_opening(velocity, other) - _allowed_approach(robot, other.gap), 0.0)
    cos, sin = rotate(other.forward, other.left, nearest.forward, -nearest.left)
    back = jnp.where(cos < -_LEAST_WEDGE, excess * sin / greater(sin**2, _LEAST_WEDGE**2), 0.0)
    back = _within(back, 2 * _MOST_RECOVERY_SPEED)
    return velocity.plus(Twist(-back * nearest.left, back * nearest.forward, jnp.zeros_like(back)))


def _opening(velocity: Twist, contact: Contact) -> Array:
    sliding = velocity.forward * contact.forward + velocity.left * contact.left
    return sliding + velocity.turn * contact.lever


def _pushed(robot: Robot, velocity: Twist, contact: Contact, impulse: Array) -> Twist:
    return Twist(
        velocity.forward + impulse * contact.forward,
        velocity.left + impulse * contact.left,
        velocity.turn + impulse * contact.lever * robot.spin,
    )


def _allowed_approach(robot: Robot, gap: Array) -> Array:
    """The speed that just closes a gap in one step. It is negative for an overlap."""
    return greater(greater(gap, gap * RECOVERY) * (1 / robot.time_step), -_MOST_RECOVERY_SPEED)


def _stop(robot: Robot, velocity: Twist, contact: Contact) -> tuple[Twist, Array]:
    excess = greater(-_opening(velocity, contact) - _allowed_approach(robot, contact.gap), 0.0)
    impulse = excess / (1 + contact.lever**2 * robot.spin)
    return _pushed(robot, velocity, contact, impulse), impulse


def _tangent(contact: Contact) -> Contact:
    return contact._replace(forward=-contact.left, left=contact.forward, lever=-contact.depth)


def _rub(robot: Robot, velocity: Twist, contact: Contact, limit: Array) -> Twist:
    tangent = _tangent(contact)
    return _pushed(
        robot, velocity, tangent, _within(-_opening(velocity, tangent) * _rim_share(robot), limit)
    )


def _within(value: Array, limit: Array | float) -> Array:
    return lesser(greater(value, -limit), limit)


def _rim_share(robot: Robot) -> float:
    """Of the mass, as felt along the hull."""
    return 1 / (1 + robot.hull_radius**2 * robot.spin)
