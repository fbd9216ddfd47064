"""Cross-play: each run's robot A with every run's robot B."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.aliases import Table
from jaxcoevo.arrays import stack
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.settings import Episodes
from jaxcoevo.forage.analysis.subjects import Sources, Subject, load_subjects
from jaxcoevo.forage.checkpoint import digest
from jaxcoevo.forage.commands.evaluation import (
    EvaluateKeys,
    EvaluateSettings,
    EvaluationPlan,
    describe_conditions,
    plan_given_evaluation,
)
from jaxcoevo.forage.worlds import traits
from jaxcoevo.paths import as_path
from jaxcoevo.report import comparisons
from jaxcoevo.report.figures import HALF_WIDTH, panels, plain
from jaxcoevo.report.page import MOST_FINDINGS, Page, Section
from jaxcoevo.report.statistics import PERCENT
from jaxcoevo.runs.growing import stored_manifest
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.storage.folder import REPORT, Manifest, claim, read_manifest
from jaxcoevo.runs.storage.pages import write_page
from jaxcoevo.runs.storage.tables import read_table, write_table

TABLE = "cross_play.csv"
MAX_PAIRS = 256  # in a group

_SIZES = ("steps", "episodes", "seed")


class CrossPlaySettings(EvaluateSettings):
    episodes: Episodes | None = 256  # for each combination


def cross_play(
    sources: Sources,
    out: str | Path | None = None,
    *,
    progress: bool = False,
    **settings: Unpack[EvaluateKeys],
) -> pd.DataFrame:
    """Return a row for each group, robot A and robot B; with `out`, also write a page there.

    `sources` are as for `analyse`. `settings` are `evaluate`'s, and default to the first pair's.
    Every combination meets the same starts.
    """
    groups: dict[str, list[Subject]] = {}
    for subject in load_subjects(sources):
        groups.setdefault(subject.group, []).append(subject)
    given = EvaluateSettings.read(None, settings)
    if "starts" in given:
        raise InputError("starts: cross-play draws its own")
    stored = None if out is None else stored_manifest(as_path(out), "forage", "cross-play")
    held = {key: stored.config[key] for key in _SIZES} | stored.remembered if stored else {}
    values = {"episodes": CrossPlaySettings.model_fields["episodes"].default} | held | given
    tests = plan_given_evaluation(next(iter(groups.values()))[0].checkpoint, values)
    if not traits(tests.task.world).pure or tests.episodes > 100_000:
        raise InputError(
            "cross-play takes at most 100,000 episodes, in a world other than pybullet"
        )
    planned = {name: _plan(name, members, tests, values) for name, members in groups.items()}

    def measure() -> pd.DataFrame:
        return pd.concat(_measure(name, groups[name], planned[name], progress) for name in groups)

    if out is None:
        return measure()
    pairs = digest([subject.checkpoint.pair for group in groups.values() for subject in group])
    config = {
        "conditions": describe_conditions(tests.conditions),
        "pairs": pairs,
        "steps": tests.budgets[-1],
    }
    config |= {"episodes": tests.episodes, "seed": tests.seed}
    named = {key: value for key, value in values.items() if isinstance(value, str | bool | dict)}
    wanted = Manifest(kind="cross-play", domain="forage", config=config, remembered=named)
    with claim(folder := as_path(out), wanted):
        write_table(folder / TABLE, table := measure())
        write_page(folder / REPORT, cross_play_page([folder]))
    return table


def _plan(
    name: str, members: list[Subject], tests: EvaluationPlan, settings: Table
) -> EvaluationPlan:
    if not 3 <= len(members) <= MAX_PAIRS:
        raise InputError(
            f"{name}: cross-play needs 3 to {MAX_PAIRS} pairs, and it has {len(members)}"
        )
    networks = {
        each.checkpoint.with_controller(settings.get("controller")).network() for each in members
    }
    if len(networks) > 1:
        raise InputError(f"{name}: its pairs have different controllers")
    if settings.get("swap_turns"):
        raise InputError("swap_turns: cross-play takes the pairs as they are")
    return dataclasses.replace(tests, task=tests.task.replace(controller=networks.pop()))


def _measure(
    name: str, members: list[Subject], tests: EvaluationPlan, progress: bool
) -> pd.DataFrame:
    stacked = stack(m.checkpoint.pair for m in members)
    rows, names = [], [member.name for member in members]
    with progress_bar(f"Cross-play in {name}", len(names), "row", progress) as bar:
        for a in range(len(names)):
            pairs = {
                key: np.stack(np.broadcast_arrays(w[a, 0], w[:, 1]), axis=1)
                for key, w in stacked.items()
            }
            columns = tests.play_pairs(pairs)
            case = {
                "group": name,
                "seed": tests.seed,
                "run_a": a,
                "run_b": range(len(names)),
                "a": names[a],
                "b": names,
            }
            rows.append(
                pd.DataFrame(case | {key: values[:, -1] for key, values in columns.items()})
            )
            bar.update()
    return pd.concat(rows)


def cross_play_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished cross-play."""
    if len(folders) > 1:
        raise InputError("cross-plays are not merged; name all of their runs in one command")
    config = read_manifest(folders[0]).config
    table = read_table(folders[0] / TABLE, dtype={"group": str}, keep_default_na=False)
    matrices = {
        str(name): 100
        * rows.pivot(index="run_a", columns="run_b", values="success_both").to_numpy()
        for name, rows in table.groupby("group", sort=False)
    }
    crossed = {name: _jackknifed(matrix) for name, matrix in matrices.items()}
    scale, rows = comparisons.Scale(PERCENT, config["episodes"]), []
    for name, matrix in matrices.items():
        own, others = np.diag(matrix), crossed[name]
        means = scale.mean(own), scale.mean(others), scale.gap(others, pd.Series(own)).estimate
        rows.append([name, *(f"{estimate:.1f}" for estimate in means)])
    results = {}
    for name, matrix in matrices.items():
        results[f"{name} with its own partners"] = pd.Series(np.diag(matrix))
        results[f"{name} with other runs' partners"] = crossed[name]
    labels = list(results)
    within = comparisons.differences(results, [*zip(labels[1::2], labels[::2], strict=True)], scale)
    # The runs of two groups are not known to be pairs.
    apart = {name: values.add_prefix(name) for name, values in results.items()}
    between = comparisons.differences(apart, [*itertools.combinations(labels[1::2], 2)], scale)
    found = comparisons.strongest([*between, *within], MOST_FINDINGS)
    method = (
        "A row is one run's robot A, and a column one run's robot B, so the diagonal has the pairs "
        "that evolved together. Brackets are 95% intervals over runs, by the jackknife, since each "
        "run is in many cells."
    )
    shown = pd.DataFrame(rows, columns=["", "Own partner", "Other runs' partners", "Difference"])
    return Page(
        "Cross-play",
        "Do robots that evolved together also succeed with partners from other runs?",
        "Each run's robot A played with every run's robot B. Success is the percentage of "
        f"{config['episodes']:,} episodes in which both arrive within {config['steps']:,} steps "
        f"({config['conditions']}).",
        [each.words(".1f", " points") for each in found],
        [Section("Both robots arrive", [method], shown, _draw(matrices), name="matrix")],
    )


def _jackknifed(matrix: np.ndarray) -> pd.Series:
    """Each run's pseudo-value for the mean off the diagonal."""
    runs, off = len(matrix), matrix - np.diag(np.diag(matrix))
    without = (off.sum() - off.sum(axis=0) - off.sum(axis=1)) / ((runs - 1) * (runs - 2))
    return pd.Series(off.sum() / (runs - 1) - (runs - 1) * without)


def _draw(matrices: dict[str, np.ndarray]) -> Figure:
    columns = min(len(matrices), 3)
    figure, axes = panels(-(-len(matrices) // columns), columns, 4, HALF_WIDTH * min(columns, 2))
    for panel, (name, matrix) in zip(axes.flat, matrices.items(), strict=False):
        image = panel.imshow(matrix, vmin=0, vmax=100)
        panel.set(title=plain(name), xlabel="B's run", ylabel="A's run")
        panel.locator_params(integer=True)
    figure.colorbar(image, ax=axes, label="Success (%)", shrink=0.8)
    for unused in axes.flat[len(matrices) :]:
        unused.remove()
    return figure
