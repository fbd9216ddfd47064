"""How much weight the wheels carry, step by step. Everything here is elementwise.

The chassis' underside is level with the wheels' vertices. While PyBullet holds enough contact
points under the chassis it is *seated*, and a wheel bears weight only as a vertex passes. Sliding
breaks those points; the chassis then comes *loose* and sinks onto the wheels, until new points
catch it and lift it again. So grip comes in pulses, and a robot that has been stopped has little.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.robots.engines.base import FACETS, Sides, Snapshot, Twist
from jaxcoevo.robots.engines.calibration import Traction
from jaxcoevo.robots.geometry import greater, lesser, with_sign
from jaxcoevo.robots.robot import Robot

_FACET_DEPTH = 1e-4
_USUAL_LOAD = 1 / 3


class Wheel(NamedTuple):
    phase: Array  # in facets, within ±0.5; at 0 a vertex is lowest
    loose: Array  # whether the chassis has lost its support on this side
    sunk: Array  # how far the chassis has sunk on this side, in facet depths


class Footing(NamedTuple):
    """What the wheels have to work with in one step."""

    loads: Sides  # shares of the robot's weight
    rims: Sides  # m/s, where they touch the floor


Wheels = tuple[Wheel, Wheel]


def wheels_of(snapshot: Snapshot) -> Wheels:
    sunk = greater(snapshot.sunk / _FACET_DEPTH - 0.1, 0.0)  # PyBullet leaves 0.01 mm of overlap
    left, right = (
        Wheel(_within_facet(angle * (FACETS / 2 / jnp.pi)), sunk > 0.3, sunk)
        for angle in (snapshot.left_wheel, snapshot.right_wheel)
    )
    return left, right


def roll(
    robot: Robot,
    traction: Traction,
    wheels: Wheels,
    speeds: Sides,
    velocity: Twist,
    shifts: Sides,
    seed: Array,
    step: Array,
) -> tuple[Wheels, Footing]:
    """Turn the wheels for one step, at mean rim `speeds`.

    `shifts` is the load that contacts put on each wheel. `seed`, a uint32, is the decision's.
    """
    lean, wobble, first, second = _draw(seed, step)
    chances = first, jnp.where(jnp.abs(wobble) < traction.independence, second, first)
    # A wheel whose vertices come just after the other's meets a chassis already shaken loose.
    lead = with_sign(_within_facet(wheels[0].phase - wheels[1].phase), speeds[0] + speeds[1])
    lagging = traction.lag_lean * lead * (16 * jnp.abs(lead) - 8)
    # While the wheels take turns, one of them always holds the chassis up, and feels any shift.
    felt = 1 + traction.alternation * (4 * jnp.abs(lead) - 1)
    lean = traction.lean * lean + traction.wobble * wobble + lagging
    facet_length = 2 * jnp.pi * robot.wheel_radius / FACETS
    turning = traction.spin_radius * velocity.turn
    sliding = jnp.sqrt(velocity.forward**2 + velocity.left**2 + turning**2)
    loosening = traction.loosening * (1000 * robot.time_step) * sliding
    seating = traction.seating * (1 - sliding * (1 / traction.seating_speed))

    def turn(side: int) -> tuple[Wheel, Array, Array]:
        wheel, speed, chance = wheels[side], speeds[side], jnp.abs(chances[side])
        phase = _within_facet(wheel.phase + speed * (robot.time_step / facet_length))
        loose = jnp.where(wheel.loose, chance > seating, 1 - chance < loosening)
        height = 4 * phase**2
        reach = (
            wheel.sunk + traction.rest_depth + traction.speed_depth * (speed / robot.top_speed) ** 2
        )
        pressed = lesser(greater((reach - height) * (1 / traction.give), 0.0), 1.0)
        load = jnp.where(loose, traction.loose_load, traction.seated_load * pressed)
        load *= 1 + (lean, -lean)[side]
        load += shifts[side] * (felt + traction.load_feedback * (load / _USUAL_LOAD - 1))
        ripple = with_sign(traction.rim_ripple * (1 / 3 - height), speed)
        rolling = lesser(jnp.abs(speed) * (4 / robot.top_speed), 1.0)  # a still wheel has no ripple
        rim = speed + rolling * (ripple - traction.rim_sawtooth * phase)
        sunk = jnp.where(loose, height, lesser(wheel.sunk, height))
        return Wheel(phase, loose, sunk), greater(load, 0.0), rim

    (left, left_load, left_rim), (right, right_load, right_rim) = turn(0), turn(1)
    return (left, right), Footing((left_load, right_load), (left_rim, right_rim))


def _draw(seed: Array, step: Array) -> list[Array]:
    """Return numbers in ±1: one for the decision, and three for this step of it.

    One of JAX's own draws costs more than a whole step, so these are an integer hash's bits.
    """
    bits = (seed ^ step) * jnp.uint32(0x9E3779B1)
    bits = (bits ^ bits >> 15) * jnp.uint32(0x85EBCA6B)
    return [
        jax.lax.bitcast_convert_type(word, jnp.int32).astype(jnp.float32) * 2.0**-31
        for word in (seed, bits, bits << 10, (bits ^ bits >> 16) << 20)
    ]


def _within_facet(phase: Array) -> Array:
    return phase - jnp.floor(phase + 0.5)
