"""Compare a measure between two worlds that played the same starts."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxcoevo.report.statistics import Measure, margin


class Tolerance(NamedTuple):
    absolute: float
    share: float = 0.0  # of the reference's value, if that is more


@dataclasses.dataclass(frozen=True)
class Comparison:
    """One measure in one world, less the reference's, with a paired 95% interval."""

    world: str
    measure: str
    reference: float
    value: float
    low: float
    high: float
    tolerance: float

    @property
    def difference(self) -> float:
        return self.value - self.reference

    @property
    def verdict(self) -> str:
        """It passes if all of the interval is within the tolerance, and fails if none is."""
        if -self.tolerance <= self.low and self.high <= self.tolerance:
            return "pass"
        beyond = self.low > self.tolerance or self.high < -self.tolerance
        return "fail" if beyond else "inconclusive"


def compare(
    world: str, name: str, reference: Measure, ours: Measure, tolerance: Tolerance
) -> Comparison:
    """The interval is the delta method's, on each start's influence on the difference."""
    paired = ours - reference
    difference, reach = paired.value, float(margin(paired.error, paired.units - 1))
    allowed = max(tolerance.absolute, tolerance.share * abs(reference.value))
    return Comparison(
        world, name, reference.value, ours.value, difference - reach, difference + reach, allowed
    )


def as_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    return pd.DataFrame([vars(each) | {"verdict": each.verdict} for each in comparisons])


def describe(comparisons: list[Comparison]) -> str:
    """Return a line for each comparison, under a heading."""
    width = max(len(each.measure) for each in comparisons)
    lines = [
        f"{'World':<9}{'Measure':<{width}}{'Reference':>11}{'Here':>8}  "
        f"{'Difference (95% interval)':<28}{'Allowed':>7}  Verdict"
    ]
    for each in comparisons:
        interval = f"{each.difference:+.2f} ({each.low:+.2f} to {each.high:+.2f})"
        lines.append(
            f"{each.world:<9}{each.measure:<{width}}{each.reference:>11.2f}{each.value:>8.2f}  "
            f"{interval if np.isfinite(each.low) else 'too few events':<28}"
            f"{each.tolerance:>7.2f}  {each.verdict}"
        )
    return "\n".join(lines)
