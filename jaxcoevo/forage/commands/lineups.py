"""Several pairs at once: `evaluate_many`, `trace`, and the tests of `compare`."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
lazy import pandas as pd

from jaxcoevo.aliases import Table, Values
from jaxcoevo.arrays import stack
from jaxcoevo.experiments.episodes import USUAL_LISTENED, USUAL_TRACED
from jaxcoevo.experiments.lineups import Lineup, Member, evaluate_lineups, measure_lineups
from jaxcoevo.experiments.settings import Episodes
from jaxcoevo.forage.checkpoint import Checkpoint, load_checkpoints
from jaxcoevo.forage.commands.evaluation import (
    EvaluateKeys,
    EvaluateSettings,
    EvaluationPlan,
    common_ground,
    describe_conditions,
    plan_evaluation,
    refuse_unread_in,
    success_by,
)
from jaxcoevo.forage.controllers import swap_turns
from jaxcoevo.forage.episode import Outcome
from jaxcoevo.forage.fitness import COMPONENTS
from jaxcoevo.inputs import set_in
from jaxcoevo.robots.catalogue import CUSTOM
from jaxcoevo.runs.contents import Source, runs_of, shortened
from jaxcoevo.runs.picking import Which, WhichKeys
lazy from jaxcoevo.experiments.signals.report import Communication, measure_communication
lazy from jaxcoevo.experiments.traces import trace_lineups, write_traces
lazy from jaxcoevo.runs.comparing import Condition
lazy from jaxcoevo.runs.reports.comparisons import Measurements

_SHARES = ("success", "success_a", "success_b", "success_both")


class TraceSettings(EvaluateSettings):
    episodes: Episodes | None = USUAL_TRACED


class CommunicationSettings(EvaluateSettings):
    episodes: Episodes | None = USUAL_LISTENED


class ManyKeys(EvaluateKeys, WhichKeys, total=False):
    pass


def evaluate_many(
    source: Checkpoint | Source,
    out: str | Path | None = None,
    *,
    progress: bool = False,
    **settings: Unpack[ManyKeys],
) -> pd.DataFrame:
    """Test several pairs on the same episodes; return a row for each pair and budget.

    `source` may also be a sweep or a study. `champion`, `generation` and `best` choose among each
    run's pairs, as in `load_checkpoints`. `out` is a .csv for the table, or an .html for curves.
    """
    return evaluate_lineups(_of_source(source, settings), out, progress)


def trace(
    source: Checkpoint | Source,
    out: str | Path | None = None,
    *,
    progress: bool = False,
    **settings: Unpack[ManyKeys],
) -> pd.DataFrame | int:
    """Return `evaluate`'s first episodes as a table, with a row for each decision and robot.

    With `out`, a .csv or a .parquet, write it there in pieces and return how many rows it has.
    """
    few = {} if settings.get("starts") else {"episodes": USUAL_TRACED}
    lineups = _of_source(source, few | set_in(settings))
    return trace_lineups(lineups, progress) if out is None else write_traces(lineups, out, progress)


def communication(
    source: Checkpoint | Source,
    control: Source | None = None,
    *,
    out: str | Path | None = None,
    progress: bool = False,
    **settings: Unpack[ManyKeys],
) -> Communication:
    """Measure what every seed's champion signals and hears. `control` evolved with no channel."""
    given = {"champion": "all", "episodes": USUAL_LISTENED, **set_in(settings)}
    runs = _runs(source)
    cases: list[tuple[Source, Table]] = [
        (each, {}) for each in [*runs.values(), *filter(None, [control])]
    ]
    lineups = [lineup for lineup, _ in _plan(cases, given)]
    controls = lineups.pop() if control else None
    return measure_communication(dict(zip(runs, lineups, strict=True)), controls, out, progress)


def measure_conditions(
    conditions: dict[str, Condition], settings: Values, progress: bool
) -> Measurements:
    cases = [
        (label, source, each.changes)
        for label, each in conditions.items()
        for source in each.sources
    ]
    planned = _plan([case[1:] for case in cases], {"champion": "all", **settings})
    lineups: dict[str, list[Lineup]] = {label: [] for label in conditions}
    for (label, _, _), (lineup, _) in zip(cases, planned, strict=True):
        lineups[label].append(lineup)
    found = measure_lineups(lineups, progress)
    if len({repr(tests.task.rules.fitness) for _, tests in planned}) > 1:
        for each in found.conditions.values():  # rewards of different sizes do not compare
            for name in ("fitness", *COMPONENTS):
                del each.measures[name]
    return found


def _runs(source: Checkpoint | Source) -> Table:
    return {"checkpoint": source} if isinstance(source, Checkpoint) else shortened(runs_of(source))


def _of_source(source: Checkpoint | Source, settings: Values) -> dict[str, Lineup]:
    runs = _runs(source)
    planned = _plan([(run, {}) for run in runs.values()], settings)
    return {name: lineup for name, (lineup, _) in zip(runs, planned, strict=True)}


def _plan(
    cases: Sequence[tuple[Checkpoint | Source, Values]], settings: Values
) -> list[tuple[Lineup, EvaluationPlan]]:
    """Each case is a source and its own changes. In all else they are tested alike."""
    givens = [EvaluateSettings.read(None, {**settings, **changes}) for _, changes in cases]
    pairs = [
        [source] if isinstance(source, Checkpoint) else load_checkpoints(source, **vars(which))
        for (source, _), which in zip(cases, [*map(Which.take_from, givens)], strict=True)
    ]
    origins, plans = [each[0].origin for each in pairs], []
    for (first, *_), given in zip(pairs, givens, strict=True):
        ground = common_ground(origins, given.get("world"))
        if first.origin.controller != CUSTOM and any(o.controller == CUSTOM for o in origins):
            given = {key: value for key, value in given.items() if key != "controller"}
        plans.append(plan_evaluation(first, **ground | given))
    for origin, given in zip(origins, givens, strict=True):
        refuse_unread_in(origin, given, plans)
    count = min(plan.episodes for plan in plans)  # a slow world has fewer
    plans = [dataclasses.replace(plan, episodes=count) for plan in plans]
    return [(_lineup(each, plan), plan) for each, plan in zip(pairs, plans, strict=True)]


def _lineup(pairs: list[Checkpoint], tests: EvaluationPlan) -> Lineup:
    about = tests.conditions
    genomes = stack(swap_turns(each.pair) if about["swap_turns"] else each.pair for each in pairs)
    words = describe_conditions(about, ignored=("training",))
    return Lineup(
        [Member(each.origin.seed, each.origin.generation, each.origin.rank) for each in pairs],
        dataclasses.replace(tests.episode_set, genome=genomes),
        words + ", muted" * about["muted"] + ", turns swapped" * about["swap_turns"],
        functools.partial(_measures, tests.budgets[-1]),
        tests.budgets,
        _SHARES,
    )


def _measures(longest: int, outcome: Outcome, steps: int) -> dict[str, np.ndarray]:
    """Fitness is known only at the end of an episode, so only for the largest budget."""
    success, is_known = success_by(outcome, steps), outcome.finite & (steps == longest)
    earned = {"fitness": outcome.fitness.total, **vars(outcome.fitness)}
    return {
        "success": np.mean([success["success_a"], success["success_b"]], axis=0),
        **success,
        **{name: np.where(is_known, values, np.nan) for name, values in earned.items()},
        "non_finite": ~np.asarray(outcome.finite),
    }
