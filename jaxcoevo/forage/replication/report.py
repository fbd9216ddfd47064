"""The study's report, made from the files in its folder alone."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.forage.analysis.running import INTERVALS, READINGS, conclude, load_readings
from jaxcoevo.forage.arenas import arena_for
from jaxcoevo.forage.commands.drawing import draw_arena, draw_path, path_legend
from jaxcoevo.forage.commands.evaluation import arena_name
from jaxcoevo.forage.replication.files import (
    PATHS,
    champion_success,
    names_no_arena,
    stages_in,
    tested_worlds,
    tests_path,
)
from jaxcoevo.forage.rule_sets import base_of, is_paper_2d, make_rules
from jaxcoevo.report.figures import learning_curves, panels
from jaxcoevo.report.page import Page, Section
from jaxcoevo.runs.storage.merging import merged_manifest, merged_table, one_group
from jaxcoevo.runs.storage.tables import METRICS, read_table
from jaxcoevo.runs.summary import CURVES_METHOD, settings_section

_SMOOTHING = 5


def study_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished study, or of several that differ only in their seeds."""
    group = one_group(folders)
    config = merged_manifest(group).config
    tests = {
        world: merged_table([tests_path(folder, world) for folder in group])
        for world in tested_worlds(config["mjx_episodes"])
    }
    stages = {
        label: [f / stage for f in group] for stage, label in stages_in(tests["planar"]).items()
    }
    runs = {label: merged_table([run / METRICS for run in each]) for label, each in stages.items()}
    analysed = any((folder / READINGS).exists() for folder in group)
    findings = conclude(load_readings(group)) if analysed else {}
    headlines = [finding.sentences[0] for finding in findings.values()]
    summary = [
        _outcome(config, tests, "swapped" in stages_in(tests["planar"])),
        *(headlines or ["Repeat the study's command to add its analyses."]),
        f"{_conditions(config, tests, runs, analysed)} {INTERVALS}",
    ]
    sections = [
        *(finding.section(name) for name, finding in findings.items()),
        _learning(runs),
        _paths(config, read_table(group[0] / PATHS), merged=len(group) > 1),
        _champions(tests),
        settings_section({label: merged_manifest(each) for label, each in stages.items()}),
    ]
    return Page("Foraging: from 2D to physics", summary, sections)


def median_success(folder: Path) -> dict[str, float]:
    """The median champion's success in `planar`, in percent, by stage."""
    return _medians(read_table(tests_path(folder, "planar")))


def _medians(tests: pd.DataFrame) -> dict[str, float]:
    success = champion_success(tests).both
    return {stage: success[stage].median() for stage in stages_in(tests)}


def _outcome(config: Table, tests: dict[str, pd.DataFrame], swapped: bool) -> str:
    in_grid, in_planar = _medians(tests["grid"]), _medians(tests["planar"])
    fixed = f", or {in_planar['swapped']:.0f}% if its turns are swapped first" if swapped else ""
    return (
        f"Evolved in grid (2D), the median champion has {in_grid['grid']:.0f}% success there and "
        f"{in_planar['grid']:.0f}% in planar physics. After {config['physics_generations']} more "
        f"generations in planar (2D→3D) it has {in_planar['transferred']:.0f}%{fixed}. As many "
        f"generations in planar from scratch (3D) give {in_planar['scratch']:.0f}%."
    )


def _conditions(
    config: Table,
    tests: dict[str, pd.DataFrame],
    runs: dict[str, pd.DataFrame],
    analysed: bool,
) -> str:
    in_training = sum(table.non_finite_episodes.sum() for table in runs.values())
    in_tests = sum((~table.finite).sum() for table in tests.values())
    usual = analysed and names_no_arena(config["test_arena"], config["arenas"])
    own_field = "Tests in grid are on the paper's own field. " * (
        usual and is_paper_2d(config["rules"], "grid")
    )
    counts = ", ".join(f"{t.episode.nunique()} in {world}" for world, t in tests.items())
    return (
        f"Seeds: {config['seeds']}. Rules: {base_of(config['rules'])}. "
        f"Surface: {config['surface']}. "
        f"Success is the share of episodes on {arena_name(config['test_arena'])} in which a robot "
        f"reaches the food within {config['test_steps']:,} steps, or as many decisions in grid, "
        f"averaged over both robots. {own_field}"
        "Champions are analysed in the world where they last evolved, "
        f"unless one is named, on fresh episodes: {counts}. "
        f"Non-finite episodes: {in_training} in training and {in_tests} in tests."
    )


def _learning(runs: dict[str, pd.DataFrame]) -> Section:
    runs = {name: t.assign(success=50 * (t.success_a + t.success_b)) for name, t in runs.items()}
    is_long = min(table.generation.nunique() for table in runs.values()) >= 4 * _SMOOTHING
    if is_long:
        runs = {name: _smoothed(table) for name, table in runs.items()}
    titles = {
        "best_fitness": "Best fitness",
        "success": "Success (%)",
        "navigation": "Navigation term",
        "stall": "Stall term",
        "social": "Social term",
        "terminal": "Terminal term",
    }
    method = (
        "Each run on its training episodes, in the world where it evolved. All but the first panel "
        "are means over the population, and the four terms are the components of fitness. "
        + (f"Values are averaged over {_SMOOTHING} generations. " if is_long else "")
        + CURVES_METHOD
    )
    return Section(
        "Learning curves", [method], figure=learning_curves(runs, titles), name="learning"
    )


def _smoothed(metrics: pd.DataFrame) -> pd.DataFrame:
    by_seed = metrics.set_index("generation").groupby("seed")
    return by_seed.rolling(_SMOOTHING, center=True, min_periods=1).mean().reset_index()


def _paths(config: Table, paths: pd.DataFrame, merged: bool) -> Section:
    arena = arena_for(config["test_arena"], config["rules"], "planar", feasible=False)
    food_radius = make_rules(config["rules"]).arena.food_radius
    stages = stages_in(paths)
    figure, axes = panels(len(stages), paths.episode.nunique(), height=2.7)
    for row, (stage, label) in zip(axes, stages.items(), strict=True):
        of_stage = paths[paths.stage == stage]
        row[0].set_ylabel(f"{label}\nseed {of_stage.seed.iloc[0]}", fontsize=9)
        for panel, (_, episode) in zip(row, of_stage.groupby("episode"), strict=True):
            draw_arena(panel, arena, food_radius)
            arrivals = []
            for robot, path in episode.groupby("robot"):
                draw_path(panel, str(robot), path)
                step = path.arrival.iloc[0]
                arrivals.append(f"{robot}: " + (f"step {step:,}" if step >= 0 else "no arrival"))
            panel.set_title("    ".join(arrivals), fontsize=9)
    figure.legend(handles=path_legend(), loc="outside upper center", ncols=5, frameon=False)
    method = (
        "Each row is that stage's median champion in planar, and each column one start. "
        "The starts are the first that were drawn, not a selection."
        + (" The champions are those of the folder with the lowest seeds." if merged else "")
    )
    return Section("Trajectories", [method], figure=figure, name="trajectories")


def _champions(tests: dict[str, pd.DataFrame]) -> Section:
    success = {world: champion_success(results)[["A", "B"]] for world, results in tests.items()}
    data = pd.concat(success, axis=1).loc[list(stages := stages_in(tests["planar"]))]
    data.columns = [f"{robot} in {world} (%)" for world, robot in data.columns]
    table = data.round(1).rename(index=stages, level=0).reset_index(names=["Champion", "Seed"])
    return Section(
        "Every champion", table=table, folded=True, name="champions", data=data.reset_index()
    )
