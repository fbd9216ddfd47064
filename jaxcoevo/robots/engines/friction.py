"""The floor's friction on the wheels and the chassis, for one step. Everything is elementwise.

Impulses are divided by the robot's mass, so they are changes of speed.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.robots.engines.base import Sides, Twist
from jaxcoevo.robots.engines.calibration import Traction
from jaxcoevo.robots.engines.traction import Footing
from jaxcoevo.robots.geometry import (
    TINY,
    Place,
    greater,
    inverse_length,
    inverse_root,
    lesser,
    rotate,
)
from jaxcoevo.robots.robot import Robot

_NEWTON_STEPS = 2


def grip_floor(
    robot: Robot,
    traction: Traction,
    heading: Place,
    velocity: Twist,
    push: Twist,
    footing: Footing,
    coasting: Array,
) -> tuple[Twist, Sides]:
    """Return the velocity after damping and the wheels' friction, and each wheel's thrust.

    `heading` is the yaw's cosine and sine. `push` is what contacts did to the velocity in the last
    step. Friction reckons with it, so a sustained push converges in a few steps of one pass each.
    """
    wheel_share = 1 / (1 + robot.half_track**2 * robot.spin)  # of the mass, as felt at one wheel
    kept, turn_kept = (
        1 - robot.time_step * jnp.where(coasting, traction.coast_rate, rate)
        for rate in (traction.damping, traction.turn_damping)
    )
    forward, left, turn = velocity.forward * kept, velocity.left * kept, velocity.turn * turn_kept
    held = push
    if traction.creep is not None:
        # PyBullet's solver starts each step afresh, and a light wheel's friction builds up slowly.
        held = Twist(*((1 - traction.creep) * part for part in push))
    rolling, turning = forward + held.forward, turn + held.turn
    sideways = -(left + push.left) / (footing.loads[0] + footing.loads[1] + 1e-6)

    def grip(side: int) -> tuple[Array, Array]:
        load, ground = (
            footing.loads[side],
            rolling + (-robot.half_track, robot.half_track)[side] * turning,
        )
        along = jnp.where(coasting, 0.0, (footing.rims[side] - ground) * wheel_share)
        along, across = _within_grip(robot, traction, heading, along, sideways * load, load)
        return jnp.where(coasting, 0.0, along), across

    thrusts, across = zip(grip(0), grip(1), strict=True)
    most = (jnp.abs(thrusts[0]) + jnp.abs(thrusts[1])) * (traction.scrub * robot.spin)
    scrub = lesser(greater(traction.scrub_rate * turning, -most), most)
    turn += (thrusts[1] - thrusts[0]) * (robot.half_track * robot.spin) - scrub
    return Twist(forward + thrusts[0] + thrusts[1], left + across[0] + across[1], turn), thrusts


def scrape(
    robot: Robot, traction: Traction, friction: ArrayLike, velocity: Twist, footing: Footing
) -> Twist:
    """Slow a chassis that has friction, by the weight that the wheels leave to it."""
    weight = robot.weight * greater(1 - footing.loads[0] - footing.loads[1], 0.0)
    squared = velocity.forward**2 + velocity.left**2 + (velocity.turn * robot.hull_radius) ** 2
    lost = traction.chassis_drag * friction * weight * inverse_root(squared)
    return Twist(*(greater(1 - lost, 0.0) * part for part in velocity))


def _within_grip(
    robot: Robot, traction: Traction, heading: Place, along: Array, across: Array, load: Array
) -> tuple[Array, Array]:
    """Cut the impulse that would stop a wheel's slip down to its circle of grip.

    PyBullet weighs the slip along each of the world's axes by the mass that it meets there: the
    light wheel's if it rolls that way, else the whole robot's. So a slipping wheel resists sliding
    along a wall far more than Coulomb's law says.
    """
    cos, sin = heading
    if traction.slip_weight is not None:
        return _sliding(
            heading, along, across, robot.wheel_friction * robot.weight * load, traction.slip_weight
        )
    inverse = inverse_length(along, across)
    granted = lesser(robot.wheel_friction * robot.weight * load * inverse, 1.0)
    size = granted * (along * along + across * across) * inverse

    cos2, sin2 = cos**2 - sin**2, 2 * cos * sin
    bias = (traction.anisotropy - 1) / (traction.anisotropy + 1) * cos2
    slipping = (1 - granted) * (1 / (1 + jnp.abs(bias)))
    along, across = (
        granted * along + slipping * (along + bias * (sin2 * across - cos2 * along)),
        granted * across + slipping * (across + bias * (sin2 * along + cos2 * across)),
    )
    scale = size * inverse_length(along, across)
    return scale * along, scale * across


def _sliding(
    heading: Place, along: Array, across: Array, grip: Array, weight: float
) -> tuple[Array, Array]:
    """The same, solved for: the impulse opposes the slip that remains, weighed along each axis.

    A wheel that grips well slips only a little within a step, and then a guess from its whole
    impulse is far off.
    """
    cos, sin = heading
    wanted_x, wanted_y = rotate(along, across, cos, sin)
    mass_x, mass_y = (1 / (1 + weight * part**2) for part in (cos, sin))
    x, y, give = wanted_x, wanted_y, jnp.zeros_like(grip)
    for _ in range(
        _NEWTON_STEPS
    ):  # on the reciprocal of the impulse's size, which is nearly linear
        square = x * x + y * y
        slope = x * x * (mass_y + give) + y * y * (mass_x + give)
        excess = greater(jnp.sqrt(square) - grip, 0.0)
        give += excess * square * (mass_x + give) * (mass_y + give) / ((grip + 1e-6) * slope + TINY)
        x, y = wanted_x * mass_x / (mass_x + give), wanted_y * mass_y / (mass_y + give)
    scale = lesser(grip * inverse_length(x, y), 1.0)
    return rotate(scale * x, scale * y, cos, -sin)
