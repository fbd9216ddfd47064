"""The study's report, made from the files in its folder alone."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from jaxcoevo.aliases import Table
from jaxcoevo.forage.analysis.running import INTERVALS, READINGS, conclude, load_readings
from jaxcoevo.forage.analysis.signalling import AT_ONCE
from jaxcoevo.forage.arenas import arena_for
from jaxcoevo.forage.commands.drawing import draw_arena, draw_path, path_legend
from jaxcoevo.forage.commands.evaluation import arena_name
from jaxcoevo.forage.replication.files import (
    PATHS,
    PERCENTILES,
    champion_success,
    names_no_arena,
    stages_in,
    tested_worlds,
    tests_path,
)
from jaxcoevo.forage.rule_sets import base_of, is_paper_2d, make_rules
from jaxcoevo.report import counted
from jaxcoevo.report.comparisons import Scale, comparison_section, differences
from jaxcoevo.report.curves import CURVES_METHOD, learning_curves
from jaxcoevo.report.figures import panels
from jaxcoevo.report.page import Page, Section
from jaxcoevo.report.statistics import PERCENT
from jaxcoevo.runs.reports.runs import settings_section
from jaxcoevo.runs.storage.merging import merged_manifest, merged_table, one_group
from jaxcoevo.runs.storage.tables import METRICS, read_table

_CURVE_POINTS = 25
_MUTED, _AT_HOME, _MOVED = "2D→3D muted", "2D in grid", "2D in physics"
# The comparisons that the study was designed for.
_QUESTIONS = {
    (_MOVED, _AT_HOME): "Do pairs that evolved in 2D lose success in physics?",
    ("2D→3D", "3D"): "Is a start in 2D better than a start from scratch?",
    ("2D→3D swapped", "2D→3D"): "Does it help to swap left and right on the way?",
    (_MUTED, "2D→3D"): "Does success depend on the signal?",
}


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
    analyses = conclude(load_readings(group)) if analysed else {}

    results, scale = _success(tests), Scale(PERCENT, config["test_episodes"])
    found = differences(results, [*_QUESTIONS], scale)
    findings = [
        f"{_QUESTIONS[each.first, each.second]} {each.words('.1f', ' points')}" for each in found
    ]
    if analysed:
        effects = analyses["release"].effects.of_group("2D→3D")
        verdict = effects.verdict(
            AT_ONCE, "In 2D→3D, giving it the cue", "its chance of release at once"
        )
        findings.append(f"Does the signal free a stalled robot, as the paper reports? {verdict}")

    paths = read_table(group[0] / PATHS)
    sections = [
        comparison_section("Success (%)", results, found, ".1f", scale),
        _paths(config, paths, merged=len(group) > 1),
        _learning(runs),
        *(finding.section(name).fold() for name, finding in analyses.items()),
        _champions(tests),
        Section("Method", [_conditions(config, tests, runs, analysed), INTERVALS], folded=True),
        settings_section({label: merged_manifest(each) for label, each in stages.items()}),
    ]
    asked = (
        "Two robots evolve to find food among obstacles, and can signal to each other. Does what "
        "they learn in a 2D world survive the move into physics, and does the signal matter?"
    )
    title = "Foraging: from 2D to physics"
    return Page(title, asked, _done(config), findings, sections, _picture(config, paths))


def _success(tests: dict[str, pd.DataFrame]) -> dict[str, pd.Series]:
    """Each condition's, by seed. All but the first are in `planar`."""
    planar = champion_success(tests["planar"]).both
    return {
        _AT_HOME: champion_success(tests["grid"]).both["grid"],
        _MOVED: planar["grid"],
        **{label: planar[s] for s, label in stages_in(tests["planar"]).items() if s != "grid"},
        _MUTED: champion_success(tests["planar"], muted=True).both["transferred"],
    }


def _done(config: Table) -> str:
    return (
        f"With each of {counted(config['seeds'], 'seed')}, under the {base_of(config['rules'])} "
        f"rules, a pair evolved for {counted(config['grid_generations'], 'generation')} in the "
        f"grid world (2D), and then for {config['physics_generations']:,} in planar physics "
        "(2D→3D). A control evolved for as long from scratch (3D). Each champion then played "
        f"{config['test_episodes']:,} fresh episodes in physics. Success is the percentage of them "
        f"in which a robot reaches the food within {config['test_steps']:,} steps, averaged over "
        "both robots."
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
        + CURVES_METHOD
    )
    figure = learning_curves(runs, titles, _CURVE_POINTS)
    return Section("Learning curves", [method], figure=figure, name="learning", folded=True)


def _paths(config: Table, paths: pd.DataFrame, merged: bool) -> Section:
    stages, column = stages_in(paths), _picked_by(paths)
    figure, axes = panels(len(stages), paths[column].nunique(), height=2.35)
    for row, (stage, label) in zip(axes, stages.items(), strict=True):
        of_stage = paths[paths.stage == stage]
        row[0].set_ylabel(f"{label}\nseed {of_stage.seed.iloc[0]}", fontsize=9)
        for panel, (_, episode) in zip(row, of_stage.groupby(column), strict=True):
            _draw_episode(panel, config, episode)
    figure.legend(handles=path_legend(), loc="outside upper center", ncols=5, frameon=False)
    picked = "The starts are the first that were drawn."
    if column == "percentile":
        picked = (
            "Its test episodes were ranked by how many robots arrived and how soon, and these are "
            f"at the percentiles {', '.join(map(str, PERCENTILES))}: the middle one is the median."
        )
    method = (
        f"Each row is the seed with that stage's median success in planar. {picked} Titles give "
        "the step of each robot's arrival."
        + " The seeds are those of the folder with the lowest ones."
        * merged
    )
    return Section(
        "Typical episodes" if column == "percentile" else "Episodes",
        [method],
        figure=figure,
        name="trajectories",
    )


def _picture(config: Table, paths: pd.DataFrame) -> Section:
    paths, column = paths[paths.stage == "transferred"], _picked_by(paths)
    episode = paths[paths[column] == (50 if column == "percentile" else 0)]
    figure, axes = panels(1, 1, 3.9, 3.5)
    _draw_episode(axes[0, 0], config, episode)
    figure.legend(
        handles=path_legend(), loc="outside lower center", ncols=3, frameon=False, fontsize=9
    )
    which = "median" if column == "percentile" else "first"
    caption = (
        f"The task from above: the {which} test episode of the median 2D→3D champion, with the "
        "steps at which the robots arrived."
    )
    return Section("The task", [caption], figure=figure, name="task")


def _picked_by(paths: pd.DataFrame) -> str:
    """Format 2 drew the first episodes."""
    return "percentile" if "percentile" in paths else "episode"


def _draw_episode(axes: Axes, config: Table, episode: pd.DataFrame) -> None:
    arena = arena_for(config["test_arena"], config["rules"], "planar", feasible=False)
    draw_arena(axes, arena, make_rules(config["rules"]).arena.food_radius)
    arrivals = []
    for robot, path in episode.groupby("robot"):
        draw_path(axes, str(robot), path)
        arrivals.append(
            f"{robot}: " + (f"{step:,}" if (step := path.arrival.iloc[0]) >= 0 else "never")
        )
    axes.set_title(", ".join(arrivals), fontsize=9)


def _champions(tests: dict[str, pd.DataFrame]) -> Section:
    success = {world: champion_success(results)[["A", "B"]] for world, results in tests.items()}
    data = pd.concat(success, axis=1).loc[list(stages := stages_in(tests["planar"]))]
    data.columns = [f"{robot} in {world} (%)" for world, robot in data.columns]
    table = data.round(1).rename(index=stages, level=0).reset_index(names=["Champion", "Seed"])
    return Section(
        "Every champion", table=table, folded=True, name="champions", data=data.reset_index()
    )
