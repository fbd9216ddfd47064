"""The morphology study's page, made from the files in its folder alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxcoevo.morphology.body import load_body
from jaxcoevo.morphology.drawing import draw_body, reach_of
from jaxcoevo.morphology.search import BODIES
from jaxcoevo.morphology.settings import METHODS
from jaxcoevo.report import comparisons, counted
from jaxcoevo.report.comparisons import comparison_section
from jaxcoevo.report.curves import draw_means, progress_table
from jaxcoevo.report.figures import COLOURS, HALF_WIDTH, legend_above, panels
from jaxcoevo.report.page import MOST_FINDINGS, Page, Section
from jaxcoevo.report.statistics import mean_of
from jaxcoevo.runs.reports.runs import settings_section
from jaxcoevo.runs.storage.folder import read_manifest
from jaxcoevo.runs.storage.merging import merged_manifest, merged_table, one_group
from jaxcoevo.runs.storage.tables import METRICS
from jaxcoevo.runs.studies import replay_section, tables_of

TASKS = "tasks.csv"

_GALLERY_SEEDS = 5
_UNITS = {
    "tame": "nats",
    "variance": "m²",
    "distance": "m",
    "reward": "return",
    "reward_ppo": "return",
}


def study_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished study, or of several that differ only in their seeds."""
    group = one_group(folders)
    config = (manifest := merged_manifest(group)).config
    metrics, bodies = (tables_of(group, config["methods"], name) for name in (METRICS, BODIES))
    tasks = merged_table([folder / TASKS for folder in group])
    scores = {
        METHODS[m]: tasks[tasks.method == m].groupby("seed")["return"].mean()
        for m in config["methods"]
    }
    found = comparisons.differences(scores, [("TAME", other) for other in [*METHODS.values()][1:]])
    asked = (
        "Can a good body evolve without a task? TAME selects bodies whose movements tell most "
        "about their commands, and is compared here with other ways of finding one."
    )
    done = (
        f"Each method ran with {counted(config['seeds'], 'seed')}, and each run looked at "
        f"{next(iter(metrics.values())).bodies.max():,} bodies of the kind {config['kind']}. A "
        "score is the mean return, over the tasks, of controllers that PPO trained for "
        f"{config['ppo']['steps']:,} steps on a run's chosen body."
    )
    sections = [
        comparison_section("Mean return over the tasks", scores, found, ".0f"),
        _gallery(group[0], config["methods"]),
        _tasks(tasks, scores),
        *_fitness({m: t for m, t in metrics.items() if m in _UNITS}, bodies),
        _compute(metrics, tasks).fold(),
        settings_section({"Study": manifest}),
    ]
    title = "Morphology: bodies that evolve without a task"
    findings = [each.words(".0f") for each in comparisons.strongest(found, MOST_FINDINGS)]
    return Page(title, asked, done, findings, sections, replay_section(group[0]))


def _tasks(tasks: pd.DataFrame, scores: dict[str, pd.Series]) -> Section:
    each = tasks.groupby(["method", "task"], sort=False)["return"].agg(
        lambda runs: f"{mean_of(runs):.0f}"
    )
    table = each.unstack(sort=False).rename(index=METHODS)
    table.insert(0, "All tasks", [f"{mean_of(scores[name]):.0f}" for name in table.index])
    method = (
        "The tasks are on flat ground, and only the methods that select on task reward have seen "
        "their rewards. Brackets are 95% intervals over seeds."
    )
    return Section(
        "Each task", [method], table.reset_index(names=""), folded=True, name="tasks", data=tasks
    )


def _fitness(metrics: dict[Any, pd.DataFrame], bodies: dict[str, pd.DataFrame]) -> list[Section]:
    if not metrics:
        return []
    figure, axes = panels(1, len(metrics), height=3)
    newborn = {}
    for panel, (method, table) in zip(axes[0], metrics.items(), strict=True):
        sound = (
            bodies[method].query("unstable_episodes == 0").assign(fitness=lambda t: t.level_fitness)
        )
        newborn[METHODS[method]] = sound.groupby(
            ["seed", "generation"], as_index=False
        ).fitness.mean()
        curves = {"best": table.assign(fitness=table.best_fitness), "new": newborn[METHODS[method]]}
        draw_means(panel, curves, "generation", "fitness", _scale(method))
        panel.set(xlabel="Generation", title=f"{METHODS[method]} ({_UNITS[method]})")
        panel.locator_params(axis="x", integer=True)
    legend_above(figure, ["Best so far", "Mean of the generation's new bodies"])
    words = (
        "Each method's own fitness. TAME's best also rises because its classifier learns, so its "
        "new bodies are judged by a fresh one, trained equally on all. The table is of those."
    )
    table = pd.concat(
        progress_table({METHODS[m]: newborn[METHODS[m]]}, "fitness", ".3g", _scale(m))
        for m in metrics
    )
    return [Section("Fitness", [words], table, figure, True, "fitness")]


def _scale(method: str) -> comparisons.Scale:
    return comparisons.AMOUNT if method in ("variance", "distance") else comparisons.ANY


def _gallery(folder: Path, methods: list[Any]) -> Section:
    config = read_manifest(folder).config
    seeds = range(config["first_seed"], config["first_seed"] + min(config["seeds"], _GALLERY_SEEDS))
    bodies = [[load_body(folder / method, seed) for method in methods] for seed in seeds]
    reach = max(reach_of(body) for row in bodies for body in row)
    width = HALF_WIDTH * min(len(methods), 2)
    figure, axes = panels(len(seeds), len(methods), min(3, 10.5 / len(methods)), width)
    for (row, column), panel in np.ndenumerate(axes):
        draw_body(panel, bodies[row][column], COLOURS[column % len(COLOURS)], reach)
        panel.set(
            xticks=[], yticks=[], frame_on=False, ylabel="" if column else f"Seed {seeds[row]}"
        )
        panel.set_title("" if row else METHODS[methods[column]], fontsize=10)
    words = (
        f"Each run's chosen body at rest, in a square of {2 * reach:.1f} m. "
        "The root is grey, and dots are motors."
    )
    return Section("Bodies", [words], figure=figure, name="bodies")


def _compute(metrics: dict[str, pd.DataFrame], tasks: pd.DataFrame) -> Section:
    titles = {
        "simulated_steps": "Simulated steps",
        "classifier_samples": "Classifier samples",
        "seconds": "Seconds",
        "non_finite_episodes": "Unstable episodes",
    }
    data = pd.DataFrame(
        {m: t.groupby("seed")[list(titles)].sum().mean() for m, t in metrics.items()}
    ).T
    tests = (
        tasks.groupby(["method", "seed"])[["seconds", "unstable_episodes"]]
        .first()
        .groupby("method")
        .mean()
    )
    data = data.join(tests.add_prefix("test_"))
    titles |= {"test_seconds": "Seconds to test", "test_unstable_episodes": "Unstable in tests"}
    table = data.map(lambda value: f"{value:,.{1 if 0 < value < 10 else 0}f}").rename(
        index=METHODS, columns=titles
    )
    words = (
        "Means for one run. The search uses every core; a test uses one, and includes compiling. A "
        "body with an unstable episode ranks worst. Random bodies are not simulated."
    )
    return Section(
        "Compute",
        [words],
        table.reset_index(names=""),
        name="compute",
        data=data.reset_index(names="method"),
    )
