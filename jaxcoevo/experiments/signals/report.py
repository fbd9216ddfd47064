"""The measures of communication for whole runs: a table, sentences and a page."""

import dataclasses
import functools
import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import take
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.experiments.lineups import Lineup, Member, evaluate_lineups, how_tested
from jaxcoevo.experiments.signals.measures import COMMUNICATING, VERDICTS, measure_genome
from jaxcoevo.report.comparisons import Difference, comparison_section, differences
from jaxcoevo.report.page import MOST_FINDINGS, Page, Section
from jaxcoevo.report.statistics import style_for
from jaxcoevo.robots.env import communicating
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.storage.pages import page_path, write_page

MEASURES = (
    "Every condition has the same starts. Off, nothing arrives; shuffled, messages come from a "
    "random bearing; replayed, they are another episode's. Bits are what a robot's signal tells of "
    "its situation, beside a null in which episodes are mismatched. Influence is how far a message "
    "changes the next choice, from 0 to 1. "
    + " ".join(f"“{name.capitalize()}”: {words}." for name, words in VERDICTS.items())
)
_EPISODES = 20, 4096
_MOST_DECISIONS = 2**25  # of all robots in all episodes
_SHOWN = ["score", "off", "shuffled", "replayed", "influence", "bits", "null_bits"]


@dataclasses.dataclass(frozen=True)
class Communication:
    """`print` it for the findings."""

    table: pd.DataFrame  # a row for each run and genome, with its verdict
    control: pd.Series | None  # each seed's score, of those that evolved with no channel
    how: str

    @property
    def findings(self) -> list[str]:
        runs = dict(list(self.table.groupby("run", sort=False)))
        found = [f"{name}: {verdict_words(rows.verdict)}" for name, rows in runs.items()]
        results, gaps = self._compared()
        style = style_for(pd.concat(results.values()))
        return [*found, *(each.words(style) for each in gaps)]

    def page(self) -> Page:
        results, gaps = self._compared()
        sections = [
            comparison_section("Score", results, gaps, style_for(pd.concat(results.values()))),
            Section("Every genome", [MEASURES], shown(self.table), name="signals", data=self.table),
        ]
        asked = "Do these robots communicate, and what is that worth to them?"
        return Page("Communication", asked, self.how, self.findings[:MOST_FINDINGS], sections)

    def __str__(self) -> str:
        how, *findings = (textwrap.fill(each, 100) for each in (self.how, *self.findings))
        return "\n".join([how, "", shown(self.table).to_string(index=False), "", *findings])

    def _compared(self) -> tuple[dict[str, pd.Series], list[Difference]]:
        """Of each seed's last genome."""
        results: dict[str, pd.Series] = {}
        pairs = []
        for name, rows in self.table.groupby("run", sort=False):
            rows = rows.sort_values(["generation", "rank"], ascending=[False, True])
            by_seed = rows.drop_duplicates("seed").set_index("seed")
            results |= {f"{name}": by_seed.score, f"{name} with the channel off": by_seed.off}
            pairs += [(f"{name}", f"{name} with the channel off")]
            pairs += [(f"{name}", "the control")] * (self.control is not None)
        results |= {} if self.control is None else {"the control": self.control}
        return results, differences(results, pairs)


def measure_communication(
    lineups: Mapping[str, Lineup], control: Lineup | None, out: str | Path | None, progress: bool
) -> Communication:
    path = None if out is None else page_path(out)
    table, scores = signal_table(lineups, progress), None
    if control:
        main = evaluate_lineups({"": control}, None, progress)
        last = main[main.steps == control.budgets[-1]].groupby("seed", dropna=False).last()
        scores = last[main.columns[len(Member._fields) + 2]]
    found = Communication(table, scores, how_tested([*lineups.values()]))
    if path:
        write_page(path, found.page())
    return found


def signal_table(lineups: Mapping[str, Lineup], progress: bool) -> pd.DataFrame:
    for lineup in lineups.values():
        _check(lineup.episodes)
    rows, total = [], sum(len(lineup.members) for lineup in lineups.values())
    with progress_bar("Measuring communication", total, "genome", progress) as bar:
        for name, lineup in lineups.items():
            score = functools.partial(_main_measure, lineup)
            for index, member in enumerate(lineup.members):
                episodes = dataclasses.replace(
                    lineup.episodes, genome=take(lineup.episodes.genome, index)
                )
                rows.append({"run": name, **member._asdict(), **measure_genome(episodes, score)})
                bar.update()
    return pd.DataFrame(rows).astype(dict.fromkeys(Member._fields, "Int64"))


def verdict_words(verdicts: pd.Series) -> str:
    """How many of how many.

    >>> verdict_words(pd.Series(["calls", "silent", "calls"]))
    '2 of 3 communicate (calls: 2, silent: 1).'
    """
    counts = verdicts.value_counts()
    each = ", ".join(f"{name}: {counts[name]}" for name in VERDICTS if name in counts)
    return f"{verdicts.isin(COMMUNICATING).sum()} of {len(verdicts)} communicate ({each})."


def shown(table: pd.DataFrame) -> pd.DataFrame:
    """The table in words, without the labels that all rows share."""
    labels = [n for n in ("run", "generation", "rank") if table[n].nunique() > 1]
    style = style_for(table.score) if table.score.abs().max() > 1 else ".3f"
    columns = {name: table[name].map(str) for name in [*labels[:1], "seed", *labels[1:], "verdict"]}
    for name in [*_SHOWN, *table.filter(regex="^emits_"), "own_signals"]:
        spec = style if name in _SHOWN[:4] else ".2f"
        columns[name] = table[name].map(f"{{:{spec}}}".format).where(table[name].notna(), "")
    return pd.DataFrame(columns).replace("<NA>", "")


def _main_measure(lineup: Lineup, outcome: PyTree) -> np.ndarray:
    return next(iter(lineup.measures(outcome, lineup.budgets[-1]).values()))


def _check(episodes: EpisodeSet) -> None:
    env = communicating(episodes.env)
    if not env.engine.pure:
        raise InputError(f"communication is not measured in {env.engine.name}; use evaluate --mute")
    if not _EPISODES[0] <= episodes.count <= _EPISODES[1]:
        raise InputError("episodes: communication is measured on {} to {:,}".format(*_EPISODES))
    decisions = episodes.steps // env.engine.steps_per_decision
    if not 1 < decisions <= _MOST_DECISIONS / episodes.count / env.num_agents:
        raise InputError(
            f"steps: communication is measured on 2 decisions or more, "
            f"and on at most {_MOST_DECISIONS:,} in all"
        )
