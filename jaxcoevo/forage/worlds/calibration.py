"""The constants of the paper's robot that `python -m validation calibrate` has fitted."""

import json
from pathlib import Path

from jaxcoevo.aliases import Table
from jaxcoevo.robots.engines.calibration import fitted_fields


def calibration_table() -> Table:
    return json.loads(Path(__file__).with_name("calibration.json").read_text("utf-8"))


def fitted(world: str) -> Table:
    """Return the fields that are fitted in a world, by name. `mjx` takes `planar`'s traction."""
    return fitted_fields(calibration_table()[world])
