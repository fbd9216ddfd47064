"""The programs that champions are tested against."""

from pathlib import Path

import jax
import numpy as np

from jaxcoevo.arrays import stack, take
from jaxcoevo.evolve import Purpose, stream
from jaxcoevo.inputs import error_context
from jaxcoevo.runs.storage.tables import read_table
from jaxcoevo.tron.matches import tournament
from jaxcoevo.tron.program import Program, random_programs
from jaxcoevo.tron.text import from_text

FROZEN, BEST = "frozen", "best.csv"

_STRANGERS = 128


def strangers(least: int = 0) -> Program:
    """Random programs, for where there are no frozen champions to judge by."""
    return jax.device_get(random_programs(stream(0, Purpose.COMPARE), max(least, _STRANGERS)))


def frozen_champions(path: Path, width: int) -> Program:
    """Read the frozen champions, and order them by their round robin."""
    texts = read_table(path, dtype=str).program
    with error_context(path):
        programs = stack([from_text(text) for text in texts])
    group = take(programs, None)
    points = tournament(group, group, width, devices=jax.devices())[0]
    return take(programs, np.argsort(points.sum(axis=0) - points.sum(axis=1), kind="stable"))
