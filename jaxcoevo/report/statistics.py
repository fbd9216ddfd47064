"""Intervals. The unit is always the run or the episode, never the decision."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, which is None when there is too little data for one."""

    value: float
    interval: tuple[float, float] | None

    def __format__(self, style: str) -> str:
        if self.interval is None:
            return format(self.value, style)
        low, high = self.interval
        return f"{self.value:{style}} ({low:{style}} to {high:{style}})"


def mean_of(samples: ArrayLike) -> Estimate:
    """The mean of independent samples, with Student's t interval."""
    values = np.asarray(samples, float)
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, None)
    reach = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Estimate(mean, (mean - reach, mean + reach))


def share_of(successes: int, trials: int) -> Estimate:
    """A proportion, with Wilson's interval."""
    low, high = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    return Estimate(successes / trials, (float(low), float(high)))
