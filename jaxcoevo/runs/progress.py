"""Progress: a bar on standard error, and a callback."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from tqdm.auto import tqdm
lazy import pandas as pd

from jaxcoevo.runs.hardware.devices import describe_devices

_LOG_INTERVAL = 15.0  # seconds between updates when standard error is a file

# Gets each generation's rows of metrics.csv, as a frame with the run's folder in a column `run`.
type Callback = Callable[[pd.DataFrame], object]


class Watch(NamedTuple):
    """How a run is followed while it goes."""

    bar: bool = False
    callback: Callback | None = None


def progress_bar(label: str, total: int, unit: str, shown: bool, done: int = 0) -> tqdm:
    """Return a `tqdm` bar, which is a context manager. It names the devices."""
    interval = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL
    return tqdm(
        desc=f"{label} on {describe_devices()}",
        total=total,
        initial=done,
        unit=unit,
        disable=not shown,
        mininterval=interval,
        maxinterval=2 * _LOG_INTERVAL,
    )
