"""A robot's description, which every engine reads. Units are SI."""

import dataclasses
import math
from typing import NamedTuple

import jax

from jaxcoevo.errors import InputError

GRAVITY = 9.81
MAX_ROBOTS = 256

_DENSITIES = 10, 23_000  # kg/m³: of a light foam, and of the densest metal
_FILE = {"names_a_file": True}  # so no fingerprint depends on where that is


class Ray(NamedTuple):
    """Where a proximity sensor sits, in the robot's own frame, and which way it faces."""

    ahead: float
    left: float
    angle: float


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class Robot:
    """A round chassis on two driven wheels, with proximity rays.

    It is static, so its numbers are constants of the compiled program. Sizes include the collision
    margin.
    """

    mass: float  # in all
    yaw_inertia: float  # in all
    chassis_inertia: tuple[float, float, float]
    hull_radius: float
    rest_height: float  # of the chassis' centre
    drop_height: float  # and at the start of an episode, in `pybullet`
    skid_offset: float  # from the centre to where the chassis rests, in front and behind
    damping: float  # of the chassis, in `pybullet`
    hull_friction: float | None = None  # if it is not the surface's; the URDF then has it too

    half_track: float  # from the centre to a wheel's mid-plane
    wheel_reach: float  # from the centre to a wheel's outer face
    wheel_radius: float
    wheel_mass: float
    wheel_inertia: tuple[float, float, float]
    wheel_friction: float  # on the floor
    top_speed: float  # of a wheel's rim
    torque_limit: float

    rays: int
    ray_range: float
    ray_height: float  # above the chassis' centre
    # Mounted rays also see other robots. Without mounts there is a multiple of 4, evenly spaced
    # about the centre and above other robots. The first faces forward, and the next are leftward.
    ray_mounts: tuple[Ray, ...] = ()
    ray_tilt: float = 0.0  # upwards, of mounted rays
    ground_mounts: tuple[tuple[float, float], ...] = ((0.0, 0.0),)  # ahead and to the left

    time_step: float  # of the physics, which is calibrated at this one
    steps_per_decision: int  # at most 31
    solver_iterations: int = 50  # in `pybullet`
    # Its own model for `pybullet`, whose first two links are the wheels. Else one is made for it.
    urdf: str | None = dataclasses.field(default=None, metadata=_FILE)
    # Its own constants for `planar` and `mjx`. Else it has those fitted to the e-puck.
    calibration: str | None = dataclasses.field(default=None, metadata=_FILE)

    def __post_init__(self) -> None:
        volume = math.pi * self.hull_radius**2 * 2 * self.rest_height
        least, most = (density * volume for density in _DENSITIES)
        if not least <= self.mass <= most:
            raise InputError(
                f"a robot of this size has a mass of {least:.2g} to {most:.2g} kg, "
                f"not {self.mass:g} (are the units kilograms?)"
            )
        for kind, mounts in (("ray", self.ray_mounts), ("ground sensor", self.ground_mounts)):
            for index, (ahead, left, *_) in enumerate(mounts):
                if not (out := math.hypot(ahead, left)) <= self.hull_radius + 1e-6:
                    raise InputError(
                        f"{kind} {index} lies {out:.3g} m from the centre, outside a robot of "
                        f"radius {self.hull_radius:g} m"
                    )

    @property
    def members(self) -> tuple[Robot, ...]:
        """Each robot of a mixed team, or the one that all are."""
        return (self,)

    def each(self, count: int) -> tuple[Robot, ...]:
        """The description of each of `count` robots."""
        return self.members * (count // len(self.members))

    @property
    def widest(self) -> float:
        return max(member.hull_radius for member in self.members)

    @property
    def mounts(self) -> tuple[Ray, ...]:
        return self.ray_mounts or tuple(
            Ray(0, 0, math.tau * k / self.rays) for k in range(self.rays)
        )

    @property
    def wheels_stand_out(self) -> bool:
        """Whether their corners reach past the hull."""
        return math.hypot(self.wheel_radius, self.wheel_reach) > self.hull_radius

    @property
    def decision_time(self) -> float:
        return self.time_step * self.steps_per_decision

    @property
    def spin(self) -> float:
        """The change of turning rate for each unit of speed that acts at a unit lever."""
        return self.mass / self.yaw_inertia

    @property
    def weight(self) -> float:
        """The speed that gravity adds in one step."""
        return GRAVITY * self.time_step

    @property
    def size(self) -> float:
        """How far from its centre its hull or a wheel reaches."""
        return max(self.hull_radius, math.hypot(self.wheel_radius, self.wheel_reach))

    @property
    def reach(self) -> float:
        """How far from its centre it may touch something within a decision, rounded up to a cm."""
        return math.ceil(100 * (self.size + self.top_speed * self.decision_time)) / 100
