"""A team of unlike robots, as one description whose numbers are arrays."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.robots.robot import Robot

_ARRAYS = (
    *("mass", "yaw_inertia", "hull_radius", "rest_height", "hull_friction"),
    *("half_track", "wheel_reach", "wheel_radius", "wheel_friction", "top_speed"),
)
_STATIC = [*(f.name for f in dataclasses.fields(Robot) if f.name not in _ARRAYS), "team"]


@functools.partial(jax.tree_util.register_dataclass, data_fields=_ARRAYS, meta_fields=_STATIC)
@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Mixed(Robot):
    """What physics reads is [robots], so elementwise code serves one kind of robot or many.

    For anything else, such as the sensors, read its `members`.
    """

    team: tuple[Robot, ...]

    def __post_init__(self) -> None:
        """Each member has been checked."""

    @property
    def members(self) -> tuple[Robot, ...]:
        return self.team

    @property
    def wheels_stand_out(self) -> bool:
        return any(member.wheels_stand_out for member in self.team)

    @property
    def reach(self) -> float:
        return max(member.reach for member in self.team)


def as_one(robots: Robot | Sequence[Robot]) -> Robot:
    """One description for a whole team."""
    team = (robots,) if isinstance(robots, Robot) else tuple(robots)
    if not (team and all(isinstance(each, Robot) for each in team)):
        raise InputError(f"robot: should be a Robot, or a list of them (got {robots!r:.60})")
    if all(each is team[0] or each == team[0] for each in team):
        return team[0]
    if any(each.hull_friction is None for each in team):
        raise InputError("foraging's robot has a tyre model of its own, and mixes with no other")
    if len({(each.time_step, each.steps_per_decision) for each in team}) > 1:
        raise InputError("the robots of a team need the same time_step and steps_per_decision")
    arrays: Table = {name: np.float32([getattr(each, name) for each in team]) for name in _ARRAYS}
    return Mixed(**vars(max(team, key=lambda each: each.rays)) | arrays, team=team)
