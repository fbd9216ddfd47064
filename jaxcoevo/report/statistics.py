"""Intervals. The unit is always the run or the episode, never the decision."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

NOT_ENOUGH = "not enough data"
LEVEL = 0.05
UNBOUNDED = (-np.inf, np.inf)
POSITIVE = (0.0, np.inf)
PERCENT = (0.0, 100.0)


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


class Ratio(NamedTuple):
    """A sum over a sum. Each is [units]: the episodes, or the starts that they share."""

    numerator: np.ndarray
    denominator: np.ndarray


@dataclasses.dataclass(frozen=True)
class Measure:
    """A sum of ratios over the same units, scaled as it is shown."""

    terms: list[Ratio]
    # The most that one unit could plausibly differ by. Without it, a few units that happen to
    # agree would give an interval of no width.
    reach: float
    bounds: tuple[float, float] = UNBOUNDED  # of what it can be, and so of its interval

    def __sub__(self, other: Measure) -> Measure:
        """The paired difference."""
        bounds = self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]
        return Measure(self.terms + [Ratio(-a, b) for a, b in other.terms], self.reach, bounds)

    @property
    def value(self) -> float:
        with np.errstate(invalid="ignore"):
            return float(sum(above.sum() / below.sum() for above, below in self.terms))

    @property
    def units(self) -> int:
        """How many units tell anything of it."""
        return min(int(np.count_nonzero(term.denominator)) for term in self.terms)

    @property
    def error(self) -> float:
        """The delta method's standard error, from each unit's influence; NaN under two units."""
        if (units := self.units) < 2:
            return np.nan
        influence = sum((a - b * a.sum() / b.sum()) / b.sum() for a, b in self.terms)
        return float(
            np.sqrt(np.sum(influence**2) * units / (units - 1) + (self.reach / units) ** 2)
        )


def ratio(
    numerator: ArrayLike,
    denominator: ArrayLike,
    reach: float,
    bounds: tuple[float, float] = UNBOUNDED,
) -> Measure:
    """One sum over another. Each is [units, ...], and they are broadcast together."""
    parts = np.broadcast_arrays(np.asarray(numerator, float), np.asarray(denominator, float))
    return Measure(
        [Ratio(*(part.reshape(len(part), -1).sum(axis=1) for part in parts))], reach, bounds
    )


def percent(events: ArrayLike, chances: ArrayLike = 1) -> Measure:
    """How often something happened, in percent of its chances. Each is [units, ...]."""
    return ratio(100.0 * np.asarray(events), chances, reach=100, bounds=PERCENT)


def margin(error: ArrayLike, freedom: ArrayLike) -> np.ndarray:
    """Half the width of Student's 95% interval; NaN without a degree of freedom."""
    return stats.t.ppf(0.975, freedom) * np.asarray(error, float)


def mean_of(
    samples: ArrayLike, bounds: tuple[float, float] = UNBOUNDED, errors: ArrayLike = 0.0
) -> Estimate:
    """The mean of independent samples, with Student's t interval, which stays within `bounds`.

    `errors` are the samples' own. A few samples may agree by luck, but not more closely than those
    allow, and samples that all agree with no error give no interval.
    """
    values = np.asarray(samples, float)
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Estimate(mean, None)
    error = max(values.std(ddof=1), np.mean(np.asarray(errors, float) ** 2) ** 0.5) / count**0.5
    return within(mean, float(margin(error, count - 1)), bounds)


def within(value: float, reach: float, bounds: tuple[float, float]) -> Estimate:
    """`value` ± `reach`, cut to `bounds`."""
    low, high = np.clip([value - reach, value + reach], *bounds).tolist()
    return Estimate(value, (low, high) if reach > 0 else None)


def percent_error(percents: ArrayLike, trials: int) -> np.ndarray:
    """The standard error of each percentage of `trials`, as `Measure.error` has it."""
    values = np.clip(percents, *PERCENT)
    return np.sqrt(values * (100 - values) / max(trials - 1, 1) + (100 / trials) ** 2)


def share_of(successes: int, trials: int) -> Estimate:
    """A proportion, with Wilson's interval."""
    low, high = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    return Estimate(successes / trials, (float(low), float(high)))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Correct a family of p-values for their number, by Holm's method. A NaN is no test.

    >>> holm([0.01, np.nan, 0.04, 0.03]).tolist()
    [0.03, nan, 0.06, 0.06]
    """
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return values


def p_value(value: ArrayLike, error: ArrayLike, freedom: ArrayLike) -> np.ndarray:
    """Student's two-sided test against zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * stats.t.sf(np.abs(np.asarray(value, float) / np.asarray(error, float)), freedom)


def detectable(error: float, freedom: float, tests: int = 1) -> float:
    """The least effect that one of so many corrected `tests` finds four times in five."""
    return float(error * stats.t.ppf([1 - LEVEL / 2 / tests, 0.8], freedom).sum())


def style_for(values: ArrayLike) -> str:
    """A format that gives the largest of `values` four digits or more, and no exponent."""
    sizes = np.abs(np.asarray(values, float))
    largest = sizes.max(initial=0, where=np.isfinite(sizes)) or 1
    return f",.{np.clip(3 - int(np.log10(largest) // 1), 0, 12)}f"
