"""What `compare` concludes from its measurements: tables, words and a page."""

import dataclasses
import functools
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.report.comparisons import Scale, comparison_section, differences, strongest
from jaxcoevo.report.page import MOST_FINDINGS, Page, Section
from jaxcoevo.report.statistics import PERCENT, UNBOUNDED, ratio, style_for


class Measured(NamedTuple):
    """One condition's champions. Each measure is [champions, episodes], and NaN where unknown."""

    seeds: Sequence[int | None]
    generations: Sequence[int | None]
    measures: dict[str, np.ndarray]


class Measurements(NamedTuple):
    """What a domain found. A comparison leads with the first of the measures."""

    conditions: dict[str, Measured]
    how: str  # in sentences
    shares: Collection[str] = ()  # the measures that are from 0 to 1, and are shown in percent


class Comparison:
    """Each condition against the first. `print` it for the findings."""

    def __init__(self, found: Measurements) -> None:
        self._conditions = conditions = found.conditions
        names = next(iter(conditions.values())).measures
        shared = [n for n in names if all(n in each.measures for each in conditions.values())]
        self._quantities = [_Quantity(conditions, name, name in found.shares) for name in shared]
        self._lead, self._done = self._quantities[0], " ".join([found.how, *_caveats(conditions)])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each condition and seed, and a column for each measure."""
        tables = (
            pd.DataFrame(
                {"condition": label, "seed": each.seeds, "generation": each.generations}
                | {quantity.name: quantity.means[label] for quantity in self._quantities}
            )
            for label, each in self._conditions.items()
        )
        return pd.concat(tables, ignore_index=True).astype({"seed": "Int64", "generation": "Int64"})

    @property
    def differences(self) -> pd.DataFrame:
        """A row for each measure and each condition but the first."""
        return pd.DataFrame(row for quantity in self._quantities for row in quantity.rows())

    @property
    def findings(self) -> list[str]:
        lead = self._lead
        return [each.words(lead.style, lead.unit) for each in strongest(lead.found, MOST_FINDINGS)]

    @functools.cached_property
    def page(self) -> Page:
        (baseline, *others), lead = self._conditions, self._lead
        shown = comparison_section(lead.title, lead.results, lead.found, lead.style, lead.scale)
        sections = [
            dataclasses.replace(shown, table=lead.shown(), data=self.table),
            *(Section(q.title, table=q.shown(), folded=True) for q in self._quantities[1:]),
            Section(
                "Every champion",
                table=self.table.round(3),
                folded=True,
                name="differences",
                data=self.differences,
            ),
        ]
        rest = f"the other {len(others)} conditions" if others[1:] else others[0]
        asked = f"Does {lead.words} differ between {baseline} and {rest}?"
        return Page("Comparison", asked, self._done, self.findings, sections)

    @property
    def figure(self) -> Figure:
        return self.page.sections[0].figures[0]

    def __str__(self) -> str:
        done, *findings = (textwrap.fill(each, 100) for each in (self._done, *self.findings))
        return "\n".join([done, "", self._lead.shown().to_string(index=False), "", *findings])


def _caveats(conditions: Mapping[str, Measured]) -> Iterator[str]:
    if any(len(each.seeds) == 1 for each in conditions.values()):
        yield (
            "Where a condition has one champion, an interval speaks of that champion, and not of "
            "what another seed would give."
        )
    reached = {at for each in conditions.values() for at in each.generations if at is not None}
    if len(reached) > 1:
        yield f"The champions are of generations {min(reached):,} to {max(reached):,}."


class _Quantity:
    """One measure, compared."""

    def __init__(self, conditions: Mapping[str, Measured], name: str, is_share: bool) -> None:
        self.name, self.words = name, name.replace("_", " ")
        self.title = (
            re.sub(r"\b[ab]$", lambda robot: f"of {robot[0].upper()}", self.words.capitalize())
            + " (%)" * is_share
        )
        self.means, self.results, shared = {}, {}, {}
        for label, each in conditions.items():
            values = np.ma.masked_invalid(each.measures[name] * (100.0 if is_share else 1.0))
            # A file that does not know its seed is paired with no other.
            seeds = [
                f"{label} {i}" if seed is None else str(seed) for i, seed in enumerate(each.seeds)
            ]
            if len({*seeds}) < len(seeds):
                raise InputError(f"{label} holds a seed twice, which would count twice")
            self.means[label] = values.mean(axis=1, dtype=float).filled(np.nan)
            self.results[label] = pd.Series(self.means[label], seeds).dropna()
            shared[label] = ratio(values.filled(0).T, ~np.ma.getmaskarray(values).T, 100 * is_share)
        baseline, *others = conditions
        self.scale, self.unit = Scale(PERCENT if is_share else UNBOUNDED), " points" * is_share
        self.style = ".1f" if is_share else style_for(np.concatenate([*self.means.values()]))
        pairs = [(other, baseline) for other in others]
        self.found = differences(self.results, pairs, self.scale, shared)

    def rows(self) -> Iterator[Table]:
        for each in self.found:
            low, high = each.estimate.interval or (np.nan, np.nan)
            ours, theirs = self.results[each.first], self.results[each.second]
            yield {
                "measure": self.name,
                "condition": each.first,
                "baseline": each.second,
                "paired_seeds": len(ours.index.intersection(theirs.index)),
                "difference": each.estimate.value,
                "low": low,
                "high": high,
                "p": each.p,
                "detected": each.detected,
                "detectable": each.detectable,
            }

    def shown(self) -> pd.DataFrame:
        gaps = {each.first: f"{each.estimate:+{self.style}}" for each in self.found}
        rows = [
            [label, len(values), format(self.scale.mean(values), self.style), gaps.get(label, "")]
            for label, values in self.results.items()
        ]
        return pd.DataFrame(rows, columns=["", "Seeds", self.title, "Less the first"])
