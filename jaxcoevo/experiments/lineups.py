"""Several genomes of one run, and the tests that they all take."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.experiments.many import play_many
from jaxcoevo.paths import as_path
from jaxcoevo.report import counted
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.storage.replacing import check_replaceable
from jaxcoevo.runs.storage.tables import write_table
lazy from jaxcoevo.report.curves import CURVES_METHOD, learning_curves
lazy from jaxcoevo.report.page import Page, Section
lazy from jaxcoevo.runs.reports.comparisons import Measured, Measurements
lazy from jaxcoevo.runs.storage.pages import write_page

# Maps one genome's outcomes and a budget to numbers, each [episodes]. The first is the main one.
type Measures = Callable[[PyTree, int], dict[str, np.ndarray]]

_HEADER = b"run,seed,generation,rank,steps,"


class Member(NamedTuple):
    """Which genome of a run this is. A champion has no rank."""

    seed: int | None
    generation: int | None
    rank: int | None


@dataclasses.dataclass(frozen=True)
class Lineup:
    """A task makes one from a run, and gets `evaluate_many`, `trace` and `compare` for it."""

    members: list[Member]
    episodes: EpisodeSet  # whose genome has leaves [members, ...]
    conditions: str  # in words
    measures: Measures
    budgets: list[int]  # in rising order
    shares: Collection[str] = ()  # those of the measures that are from 0 to 1


def usual_measures(main: str, outcome: PyTree, steps: int) -> dict[str, np.ndarray]:
    """Any task's: the robots' mean reward, and its own metrics."""
    found = {"reward": outcome.returns.mean(axis=-1), **outcome.metrics}
    found = {main: found[main]} | found
    return {name: np.where(outcome.finite, each, np.nan) for name, each in found.items()} | {
        "non_finite": ~outcome.finite
    }


def _played(lineups: Sequence[Lineup], progress: bool) -> Iterator[tuple[int, Member, PyTree]]:
    total = sum(len(lineup.members) for lineup in lineups)
    with progress_bar("Testing", total, "genome", progress) as bar:
        for index, lineup in enumerate(lineups):
            for member, outcome in zip(lineup.members, play_many(lineup.episodes), strict=True):
                bar.update()
                yield index, member, outcome


def evaluate_lineups(
    lineups: Mapping[str, Lineup], out: str | Path | None, progress: bool
) -> pd.DataFrame:
    """Return a row for each run, member and budget; with `out`, also write a .csv or an .html."""
    path = None if out is None else _results_path(out)
    names, each, rows = [*lineups], [*lineups.values()], []
    for index, member, outcome in _played(each, progress):
        for steps in each[index].budgets:
            found = pd.DataFrame(each[index].measures(outcome, steps), dtype=float)
            main = found.columns[0]
            case = {"run": names[index], **member._asdict(), "steps": steps}
            rows.append(
                case | {main: np.nan, f"{main}_error": found[main].sem()} | dict(found.mean())
            )
    table = pd.DataFrame(rows).astype(dict.fromkeys(Member._fields, "Int64"))
    played = each[0].episodes
    table.attrs = {
        "conditions": how_tested(each),
        "world": played.env.engine.name,
        "episodes": played.count,
    }
    if path and path.suffix.lower() == ".csv":
        write_table(path, table)
    elif path:
        write_page(path, _page(table))
    return table


def measure_lineups(conditions: Mapping[str, Sequence[Lineup]], progress: bool) -> Measurements:
    """For `compare`: every champion's episodes, at the largest budget."""
    labels, lineups = zip(
        *((label, one) for label, all_ in conditions.items() for one in all_), strict=True
    )
    found: dict[str, list[tuple[Member, dict[str, np.ndarray]]]] = {
        label: [] for label in conditions
    }
    for index, member, outcome in _played(lineups, progress):
        found[labels[index]].append(
            (member, lineups[index].measures(outcome, lineups[index].budgets[-1]))
        )
    by_label = {
        label: Measured(
            [member.seed for member, _ in each],
            [member.generation for member, _ in each],
            {name: np.stack([measures[name] for _, measures in each]) for name in each[0][1]},
        )
        for label, each in found.items()
    }
    if len({lineup.episodes.count for lineup in lineups}) > 1:
        raise InputError("episodes: every condition must play as many")
    return Measurements(by_label, how_tested(lineups), {*lineups[0].shares, "non_finite"})


def how_tested(lineups: Sequence[Lineup]) -> str:
    ways = dict.fromkeys(f"{each.conditions}, for {each.budgets[-1]:,} steps" for each in lineups)
    parts = [way.split(", ") for way in ways]
    common = [part for part in parts[0] if all(part in others for others in parts)]
    own = " Otherwise each keeps its own conditions." * (len(ways) > 1)
    count = counted(lineups[0].episodes.count, "episode")
    return f"All played the same {count}{': ' * bool(common)}{', '.join(common)}.{own}"


def _results_path(out: str | Path) -> Path:
    if (path := as_path(out)).suffix.lower() not in (".csv", ".html"):
        raise InputError(f"{path}: results go to a file whose name ends in .csv or .html")
    check_replaceable(path, _HEADER)
    return path


def _page(table: pd.DataFrame) -> Page:
    last = table[table.steps == table.groupby("run").steps.transform("max")]
    last = last.fillna({"seed": 0, "generation": 0}).astype({"generation": int})
    main, _, *others = table.columns[len(Member._fields) + 2 :]
    titles = {name: name.replace("_", " ").capitalize() for name in (main, *others)}
    runs = {str(name): rows for name, rows in last.groupby("run", sort=False)}
    lead = learning_curves(runs, {main: titles.pop(main)})
    sections = [
        Section("By generation", [CURVES_METHOD], figure=lead, name="generations", data=table),
        Section(
            "Other measures", figure=learning_curves(runs, titles), folded=True, name="measures"
        ),
    ]
    asked = "How do the genomes that were kept from each generation do on fresh episodes?"
    return Page("Tests along the way", asked, table.attrs["conditions"], [], sections)
