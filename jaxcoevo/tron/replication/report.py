"""The Tron study's page, made from the files in its folder alone."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.report import comparisons, counted
from jaxcoevo.report.comparisons import comparison_section
from jaxcoevo.report.curves import CURVES_METHOD, draw_means, ends, progress_table
from jaxcoevo.report.figures import legend_above, panels
from jaxcoevo.report.page import Page, Section
from jaxcoevo.report.statistics import PERCENT
from jaxcoevo.runs.reports.runs import settings_section
from jaxcoevo.runs.storage.merging import merged_manifest, one_group
from jaxcoevo.runs.storage.tables import METRICS, read_table
from jaxcoevo.runs.studies import replay_section, tables_of
from jaxcoevo.tron.text import load_program, to_text

FINAL = "final.csv"

_SHOWN_CHARACTERS = 1500


def study_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished study, or of several that differ only in their seeds."""
    group = one_group(folders)
    config = (manifest := merged_manifest(group)).config
    metrics, finals = (tables_of(group, config["methods"], name) for name in (METRICS, FINAL))
    curves = {name: _curve(metrics[name], finals[name], config["population"]) for name in metrics}
    last = {f"Group {name}": ends(curve, "score")[1] for name, curve in curves.items()}
    pairs = [(f"Group {first}", f"Group {second}") for first, second in ("AB", "AC", "BC")]
    found = comparisons.differences(last, pairs, _scale(config))
    asked = (
        "Programs evolve by playing Tron against a set of trainers. Is it better if those all "
        "change (A), if there are more of them (B), or if most are fixed experts (C)? Funes (2001) "
        "found A ≈ B > C."
    )
    done = (
        f"Each group ran with {counted(config['seeds'], 'seed')} and {config['population']} "
        f"programs, for {counted(config['generations'], 'generation')} on an arena of "
        f"{config['width']}. A score is the percentage of points that a run's ten fittest programs "
        "win against champions that were frozen beforehand."
    )
    name = config["methods"][0]
    seed = comparisons.median_run(read_table(group[0] / name / FINAL).set_index("seed").score)
    program = [
        f"The fittest of group {name}'s median run, seed {seed}:",
        textwrap.shorten(to_text(load_program(group[0] / name, seed)[0]), _SHOWN_CHARACTERS),
    ]
    sections = [
        comparison_section("Score (%)", last, found, ".1f", _scale(config)),
        _scores(config, curves),
        Section("A typical program", program, folded=True),
        settings_section({"Study": manifest}),
    ]
    title = "Tron: co-evolution against changing trainers"
    findings = [difference.words(".1f", " points") for difference in found]
    return Page(title, asked, done, findings, sections, replay_section(group[0]))


def _scale(config: Table) -> comparisons.Scale:
    """A run's ten programs are close kin, so it is the opponents that count as trials."""
    return comparisons.Scale(PERCENT, trials=10 * config["frozen_runs"])


def _curve(metrics: pd.DataFrame, final: pd.DataFrame, population: int) -> pd.DataFrame:
    """Scores in percent, the last generation's too, and the mean run's games so far."""
    table = metrics.set_index(["generation", "seed"])
    table["score"] = 100 * table.score.fillna(final.set_index(["generation", "seed"]).score)
    games = population * table.games_played.groupby("generation").mean().cumsum()
    table = table.reset_index()
    return table.assign(games=table.generation.map(games).round())


def _scores(config: Table, curves: dict[str, pd.DataFrame]) -> Section:
    curves = {
        "{}: {trainers} trainers, {fixed} fixed".format(name, **config["groups"][name]): curve
        for name, curve in curves.items()
    }
    figure, axes = panels(1, 2, sharey=True)
    for panel, x, label in zip(
        axes[0], ("generation", "games"), ("Generation", "Games played"), strict=True
    ):
        draw_means(panel, curves, x, "score", _scale(config))
        panel.set(xlabel=label)
    axes[0, 0].set(ylabel="Score (%)")
    axes[0, 1].set(xscale="log")
    legend_above(figure, list(curves))
    method = (
        f"The frozen champions are the ten best of each of {config['frozen_runs']} other runs of "
        f"group A, after {config['frozen_generations']} generations. Fixed trainers are the best "
        "of those, so a group that has any is partly tested on what it trained against. A game "
        f"whose result was known from the generation before is not counted. {CURVES_METHOD}"
    )
    data = pd.concat(curves, names=["group"]).dropna(subset="score").reset_index()
    table = progress_table(curves, "score", ".1f", _scale(config))
    return Section(
        "Over the generations",
        [method],
        table,
        figure,
        name="score",
        data=data[["group", "seed", "generation", "games", "score"]],
    )
