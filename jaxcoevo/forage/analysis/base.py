"""What an analysis is: a way to measure one pair, and a way to conclude from many."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.forage.analysis.bench import Bench
from jaxcoevo.report.effects import Effects
from jaxcoevo.report.page import Section
from jaxcoevo.report.statistics import Measure

_LEAST_EPISODES = 5  # with fewer that tell anything, a measure has not enough data


class Reading(NamedTuple):
    """One number about one pair. `x` places it on a curve or in a cloud of points."""

    measure: str
    value: float
    error: float = np.nan
    episodes: int = 0
    x: float = np.nan
    least: float = -np.inf
    most: float = np.inf


def reading(name: str, measure: Measure, x: float = np.nan) -> Reading:
    if measure.units < _LEAST_EPISODES or not np.isfinite(measure.value):
        return Reading(name, np.nan, np.nan, 0, x, *measure.bounds)
    return Reading(name, measure.value, measure.error, measure.units, x, *measure.bounds)


@dataclasses.dataclass(frozen=True)
class Finding:
    """What an analysis found."""

    title: str
    sentences: list[str]  # the first is the headline
    method: str
    effects: Effects
    shown: pd.DataFrame  # the table in words, with the paper's values
    figure: Figure

    @property
    def table(self) -> pd.DataFrame:
        """A row for each group and measure: `value`, `low`, `high`, and what they rest on."""
        return self.effects.tidy()

    def section(self, name: str) -> Section:
        words = [" ".join(self.sentences), self.method]
        return Section(self.title, words, self.shown, self.figure, name=name, data=self.table)


@dataclasses.dataclass(frozen=True)
class Analysis:
    name: str
    measure: Callable[[Bench], Iterable[Reading]]
    conclude: Callable[[pd.DataFrame], Finding]  # from the readings of every pair
