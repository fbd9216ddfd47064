"""The physical constants that are fitted to PyBullet's motion, by `python -m validation calibrate`.

`calibration.json` has the e-puck's, which suit a robot from `make_robot` too. Loads are shares
of the robot's weight, and depths are in facet depths: how much higher the middle of a wheel's side
is than its vertices, 0.1 mm.
"""

import dataclasses
from pathlib import Path
from typing import Any

import jax
from flax import struct

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.inputs import error_context, read_json


class Traction(struct.PyTreeNode):
    """How the floor holds the robot. `traction.py` and `friction.py` give the causes."""

    loose_load: float  # on a wheel, while the chassis is loose
    seated_load: float  # the most, while it is seated
    rest_depth: float  # a seated wheel bears weight within this depth of a vertex
    speed_depth: float  # and within this much more at top speed
    give: float  # the depth over which that weight builds up
    loosening: float  # the chance of coming loose, for each millimetre of sliding
    seating: float  # the chance in each step that a still chassis is seated again
    seating_speed: float  # m/s; a faster chassis never is
    spin_radius: float  # m; a turning chassis slides as fast as a point this far out
    lean: float  # the most that the load leans to one wheel throughout a decision
    wobble: float  # and in one step
    lag_lean: float  # and to the wheel that lags, by a quarter of a side
    independence: float  # the chance that the two sides come loose or are seated separately
    rim_ripple: float  # m/s; the rim is slowest in the middle of a side
    rim_sawtooth: float  # m/s; and jumps as each vertex strikes the floor
    anisotropy: float  # how much more sideways than forward slip steers the friction
    load_feedback: float  # how much more a shift of load tells on a wheel that already has some
    alternation: float  # and while the wheels are half a side out of step
    coast_rate: float  # 1/s, with the motors off
    damping: float  # 1/s, with them on
    turn_damping: float
    scrub: float  # m; the most lever that a tyre's width gives it against a turn
    scrub_rate: float  # the share of a turn that it takes away in a step
    chassis_drag: float  # scales the chassis' friction on the floor, if it has any
    creep: float | None = None  # the share of a steady push that a rolling wheel gives way to
    slip_weight: float | None = None  # in place of `anisotropy`, for wheels that grip well


class LoadShift(struct.PyTreeNode):
    """How contacts move `planar`'s weight between its wheels, for each unit of their force."""

    wheel_tilt: float  # a push on a wheel, at the axle's height
    hull_tilt: float  # a push on the hull
    slant_tilt: float  # what it adds when wholly from the side
    corner_tilt: float  # what an obstacle's corner adds to that
    hull_press: float  # a push on the hull loads both wheels
    hull_climb: float  # unless the hull's friction carries the weight
    wheel_climb: float  # a spinning wheel's friction lifts it


class Rubbing(struct.PyTreeNode):
    """`planar`'s friction at walls and obstacles."""

    wheel: float  # scales a wheel's
    corner: float  # what a corner has even on a slippery surface, as it catches on the hull's edges
    hull: float | None = None  # scales the hull's. None leaves it out, for wheels that touch first
    facets: float | None = None  # scales how firmly the hull's flat sides hold its heading


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Fixed:
    constants: Traction | LoadShift | Rubbing

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "constants"), name)


def fixed(fields: Table) -> Table:
    """Make `planar`'s fields part of the compiled program, which makes a step up to 35% cheaper.

    Each reads as before, and its `replace` gives one that is traced again.
    """
    return {name: _Fixed(group) for name, group in fields.items()}


def fitted_fields(values: Values) -> Table:
    """An engine's fields, from its part of a robot's `calibration.json`."""
    groups = {"traction": Traction, "load_shift": LoadShift, "rubbing": Rubbing}
    return {
        name: groups[name](**value) if name in groups else value for name, value in values.items()
    }


def read_constants(path: str | None) -> Table:
    """Each engine's fields. What a robot's own file leaves out is as it is for the e-puck."""
    usual = read_json(Path(__file__).with_name("calibration.json"))
    with error_context(path):
        own = read_json(Path(path)) if path else {}
        found = {name: fitted_fields(values) for name, values in usual.items()}
        try:
            for name, values in own.items():
                fields = jax.tree.map(float, fitted_fields(values))
                if fields.keys() - found[name].keys():
                    raise KeyError(*fields.keys() - found[name].keys())
                found[name] = found[name] | fields if name == "planar" else fields
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"is not a file that calibrate wrote ({one_line(error)})") from None
    return found
