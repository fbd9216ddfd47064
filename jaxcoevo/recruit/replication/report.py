"""The recruitment study's page, made from the files in its folder alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from jaxcoevo.experiments.signals.measures import COMMUNICATING
from jaxcoevo.experiments.signals.report import MEASURES, shown, verdict_words
from jaxcoevo.report import counted
from jaxcoevo.report.comparisons import ANY, Scale, comparison_section, differences
from jaxcoevo.report.curves import CURVES_METHOD, learning_curves
from jaxcoevo.report.page import Page, Section
from jaxcoevo.runs.reports.runs import settings_section
from jaxcoevo.runs.storage.merging import merged_manifest, merged_table, one_group
from jaxcoevo.runs.storage.tables import METRICS
from jaxcoevo.runs.studies import replay_section, tables_of

SIGNALS = "signals.csv"
# For each group of tests, whose champions play and in which world.
GROUPS = {
    "Signal in 2D": ("signal", "kinematic"),
    "Control in 2D": ("silent", "kinematic"),
    "Compass in 2D": ("compass", "kinematic"),
    "Signal in 3D": ("signal", "planar"),
    "Control in 3D": ("silent", "planar"),
    "Signal evolved in 3D": ("signal_3d", "planar"),
    "Control evolved in 3D": ("silent_3d", "planar"),
}
_WORTH = {
    ("Signal in 2D", "Control in 2D"): "What is the channel worth?",
    ("Signal in 3D", "Control in 3D"): "What is it worth once the champions move into physics?",
    ("Signal evolved in 3D", "Control evolved in 3D"): "And once they have evolved on there?",
}
_SHARE, _CURVE_POINTS = Scale((0, 1)), 50


def study_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished study, or of several that differ only in their seeds."""
    group = one_group(folders)
    config = (manifest := merged_manifest(group)).config
    table = merged_table([folder / SIGNALS for folder in group])
    tests = {label: table[table.group == label].set_index("seed") for label in GROUPS}
    scores = {label: rows.score for label, rows in tests.items()}
    found = differences(scores, [*_WORTH], _SHARE)
    worth = [f"{_WORTH[each.first, each.second]} {each.words('.3f')}" for each in found]
    findings = [
        "How often does communication evolve? "
        f"In 2D, {verdict_words(tests['Signal in 2D'].verdict)} "
        f"With a compass to the food, {verdict_words(tests['Compass in 2D'].verdict)}",
        worth[0],
        _survival(tests["Signal in 2D"], tests["Signal in 3D"]),
        *worth[1:],
    ]
    asked = (
        "Two e-pucks earn by standing on food that they cannot see from afar, and each can send "
        "one bit. How often does communication evolve, what is it worth, and how much of that "
        "survives the move from a world with no physics (2D) into physics (3D)?"
    )
    done = (
        f"{counted(config['seeds'], 'seed')} evolved with the channel (Signal), and the same seeds "
        f"without it (Control), for {counted(config['generations'], 'generation')} in kinematic. "
        f"In {len(tests['Compass in 2D'])} more runs the robots also had a compass. The champions "
        "then played in planar physics, and evolved on there for "
        f"{counted(config['physics_generations'], 'generation')}. A score is the share of the time "
        f"that a robot is on the food, in {config['test_episodes']:,} fresh episodes that all of "
        "them played."
    )
    sections = [
        comparison_section("Time on the food", scores, found, ".3f", _SHARE),
        Section(
            "Every champion",
            [MEASURES],
            shown(table.rename(columns={"group": "run"})),
            folded=True,
            name="signals",
            data=table,
        ),
        *_learning(group),
        settings_section({"Study": manifest}),
    ]
    title = "Recruitment: does a signal evolve, and survive in physics?"
    return Page(title, asked, done, findings, sections, replay_section(group[0]))


def _survival(before: pd.DataFrame, after: pd.DataFrame) -> str:
    """Losses are of all seeds, since choosing the callers on these episodes would inflate them."""
    had = before.verdict.isin(COMMUNICATING)
    kept = (had & after.verdict.isin(COMMUNICATING)).sum()
    in_2d, in_3d = (f"{ANY.mean(each.loss):.3f}" for each in (before, after))
    return (
        f"Does it survive in physics? {kept} of those {had.sum()} still communicate there. With "
        f"the channel off, the mean champion loses {in_2d} in 2D and {in_3d} in 3D. Such a loss "
        "can overstate the worth, since a pair that evolved to hear is not made to be deaf."
    )


def _learning(group: Sequence[Path]) -> Iterator[Section]:
    titles = {
        "best_fitness": "Best member",
        "on_food": "Population",
        "signalling": "Time signalling",
    }
    stages = {"2D": ("signal", "silent", "compass"), "3D": ("signal_3d", "silent_3d")}
    for stage, names in stages.items():
        tables = tables_of(group, names, METRICS).values()
        runs = dict(zip(("Signal", "Control", "Compass"), tables, strict=False))
        figure, name = learning_curves(runs, titles, _CURVE_POINTS), f"learning_{stage.lower()}"
        yield Section(
            f"Learning in {stage}", [CURVES_METHOD], figure=figure, folded=True, name=name
        )
