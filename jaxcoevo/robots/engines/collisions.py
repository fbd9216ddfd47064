"""What `planar`'s contacts do to a robot's velocity in one step. Everything here is elementwise.

Impulses are divided by the robot's mass, so they are changes of speed.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from jaxcoevo.robots.engines.base import MARGIN, RECOVERY, Sides, Surface, Twist
from jaxcoevo.robots.engines.calibration import LoadShift, Rubbing
from jaxcoevo.robots.engines.contacts import Contact, Frame, box_contacts, partner_contact
from jaxcoevo.robots.geometry import Box, Place, greater, inverse_length, lesser, rotate
from jaxcoevo.robots.neighbours import Nearby, fold_others
from jaxcoevo.robots.robot import Robot

_MOST_RECOVERY_SPEED = 0.2  # parts overlapping starts without flinging them
_BOUNCE_SPEED = 0.2  # PyBullet ignores restitution below it, so no robot bounces off a wall
_LEAST_WEDGE = 0.1  # radians by which two normals are past a right angle, or short of opposite
# These are shares of the distance at which two robots touch.
_MOST_OVERLAP, _LEAST_APART = 0.05, 0.97


def meet(
    robots: Sequence[Robot], surface: Surface, frames: Sequence[Frame], velocities: Sequence[Twist]
) -> tuple[list[Twist], Contact]:
    """Collide two robots; also return the first's contact. Both take the same impulse."""
    (a, b), contacts = robots, partner_contact(robots, *frames)
    ratio = a.mass / b.mass

    def approach(velocities: Sequence[Twist], ends: tuple[Contact, Contact]) -> Array:
        return -_opening(velocities[0], ends[0]) - _opening(velocities[1], ends[1])

    def pushed(both: Sequence[Twist], ends: tuple[Contact, Contact], impulse: Array) -> list[Twist]:
        return [*map(_pushed, robots, both, ends, (impulse, ratio * impulse), strict=True)]

    speed = approach(velocities, contacts)
    excess = speed - _allowed_approach(a, contacts[0].gap)
    bounce = jnp.where(speed > _BOUNCE_SPEED, surface.restitution**2 * speed, 0.0)
    levers = contacts[0].lever ** 2 + contacts[1].lever ** 2 * (a.yaw_inertia / b.yaw_inertia)
    impulse = jnp.where(excess > 0, excess + bounce, 0.0) / (1 + ratio + levers * a.spin)
    velocities = pushed(velocities, contacts, impulse)
    if surface.friction is None:
        return velocities, contacts[0]
    tangents = _tangent(contacts[0]), _tangent(contacts[1])
    rub = _within(
        approach(velocities, tangents) * (_rim_share(a) / (1 + ratio)),
        surface.on_hull(a)[1] * impulse,
    )
    return pushed(velocities, tangents, rub), contacts[0]


def jostle(
    robots: Sequence[Robot], surface: Surface, frames: Sequence[Frame], velocities: Sequence[Twist]
) -> Twist:
    """The first robot's part of `meet`, in a crowd.

    One pass of impulses cannot hold back a whole queue. So a robot that has sunk too far into
    another goes no further that way, whatever the other does.
    """
    (velocity, _), contact = meet(robots, surface, frames, velocities)
    is_deep = contact.gap < -_MOST_OVERLAP * (robots[0].hull_radius + robots[1].hull_radius)
    held = jnp.where(is_deep, greater(-_opening(velocity, contact), 0.0), 0.0)
    return _pushed(robots[0], velocity, contact._replace(lever=0 * held), held)


def is_jammed(robot: Robot, old: Place, new: Place, near: Nearby | None) -> Array:
    """Whether a decision's move would sink a robot deep into another, moved or not, [robots].

    Cancelling those keeps a crowd that pushes from behind from working robots through each other.
    One that only follows another never goes deeper into where that was than a decision's move.
    """
    move = max(member.top_speed for member in robot.members) * robot.decision_time

    def square(own: Place, other: Place) -> Array:
        return (own[0] - other[0]) ** 2 + (own[1] - other[1]) ** 2

    def check(found: Array, other: tuple[Place, Place, Robot], counts: Array) -> Array:
        touching = robot.hull_radius + other[2].hull_radius
        least = greater(_LEAST_APART * touching - move, touching / 2) ** 2
        after = lesser(square(new, other[0]), square(new, other[1]))
        return found | counts & (after < lesser(square(old, other[0]), least))

    return fold_others(check, jnp.zeros(old[0].shape, bool), (old, new, robot), near)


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


def rub_hull(
    robot: Robot, friction: float, frame: Frame, boxes: Sequence[Box], velocity: Twist, push: Twist
) -> Twist:
    """Only the hull's friction on the boxes that it touches, given what they `push` it by."""
    for box in boxes:
        hull = box_contacts(robot, frame, box)[0]
        pressed = greater(push.forward * hull.forward + push.left * hull.left, 0.0)
        velocity = _rub(
            robot, velocity, hull, jnp.where(hull.gap < MARGIN, friction * pressed, 0.0)
        )
    return velocity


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
