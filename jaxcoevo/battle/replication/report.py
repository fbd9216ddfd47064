"""The shaping study's page, made from the files in its folder alone."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxcoevo.battle.rules import OBJECTIVES, REFERENCE
from jaxcoevo.report import comparisons, counted
from jaxcoevo.report.comparisons import comparison_section
from jaxcoevo.report.curves import CURVES_METHOD, binned, draw_means, ends, progress_table
from jaxcoevo.report.figures import COLOURS, legend_above, panels
from jaxcoevo.report.page import Page, Section
from jaxcoevo.runs.reports.runs import settings_section
from jaxcoevo.runs.storage.merging import merged_manifest, one_group
from jaxcoevo.runs.storage.tables import METRICS
from jaxcoevo.runs.studies import replay_section, tables_of

METHODS = {
    "nsga2": "NSGA-II",
    "tug_expert": "TUG from expert goals",
    "tug_minimum": "TUG from minimum goals",
    "diversity": "Diversity",
    "tug_diversity": "TUG with diversity",
}
PARENTS = "parents.csv"

_TITLES = dict(zip(OBJECTIVES, ["Damage dealt", "− Damage taken", "Steps alive"], strict=True))


def study_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished study, or of several that differ only in their seeds."""
    group = one_group(folders)
    config = (manifest := merged_manifest(group)).config
    curves, parents = (
        {METHODS[run]: table for run, table in tables_of(group, config["methods"], name).items()}
        for name in (METRICS, PARENTS)
    )
    curves = {
        name: table.assign(millions=table.hypervolume / 1e6) for name, table in curves.items()
    }
    final = {name: ends(table, "millions")[1] for name, table in curves.items()}
    found = comparisons.differences(final, [(name, "NSGA-II") for name in [*METHODS.values()][1:]])
    asked = (
        "Four monsters evolve to fight a scripted bot with a bat. Does it help NSGA-II to target "
        "unachieved goals (TUG), or to reward diverse behaviour? Schrum and Miikkulainen (2010) "
        "report that both do."
    )
    done = (
        f"Each method ran with {counted(config['seeds'], 'seed')} and {config['population']} "
        f"parents, for {counted(config['generations'], 'generation')}. A result is the hypervolume "
        "of the last parents' scores, in millions."
    )
    sections = [
        comparison_section("Hypervolume (millions)", final, found, ".1f", comparisons.AMOUNT),
        _hypervolume(curves),
        _fronts(parents, final).fold(),
        *_goals({name: table for name, table in curves.items() if "TUG" in name}, final),
        settings_section({"Study": manifest}),
    ]
    title = "The Battle Domain: shaping multi-objective evolution"
    findings = [difference.words(".1f", " million") for difference in found]
    return Page(title, asked, done, findings, sections, replay_section(group[0]))


def _hypervolume(curves: dict[str, pd.DataFrame]) -> Section:
    figure, axes = panels(1, 2, width_ratios=[2, 1])
    for panel, column, title in zip(
        axes[0], ("millions", "hidden"), ("Hypervolume (millions)", "Hidden neurons"), strict=True
    ):
        draw_means(panel, curves, "generation", column, comparisons.AMOUNT)
        panel.set(xlabel="Generation", title=title)
    legend_above(figure, list(curves))
    method = (
        "The volume that the parents dominate in damage dealt, damage avoided and time alive, from "
        f"{REFERENCE}. Parents are scored afresh in every generation. {CURVES_METHOD}"
    )
    data = pd.concat(curves, names=["method"]).reset_index()[
        ["method", "seed", "generation", "hypervolume"]
    ]
    table = progress_table(curves, "millions", ".1f", comparisons.AMOUNT)
    return Section("Over the generations", [method], table, figure, name="hypervolume", data=data)


def _fronts(parents: dict[str, pd.DataFrame], final: dict[str, pd.Series]) -> Section:
    figure, axes = panels(1, 3)
    for panel, (x, y) in zip(axes[0], itertools.combinations(OBJECTIVES, 2), strict=True):
        for colour, (name, table) in zip(COLOURS, parents.items(), strict=False):
            front = table[table.on_front]
            typical = front[front.seed == comparisons.median_run(final[name])]
            panel.plot(front[x], front[y], ".", color=colour, alpha=0.25, markersize=4)
            panel.plot(
                typical[x], typical[y], "o", color=colour, markersize=5, mec="white", zorder=3
            )
        panel.set(xlabel=_TITLES[x], ylabel=_TITLES[y])
    legend_above(figure, list(parents), ["o"] * len(parents))
    method = (
        "The last parents that no other of their run dominates, two objectives at a time. Large "
        "dots are each method's median run, and faint ones its other runs."
    )
    return Section("Pareto fronts", [method], figure=figure, name="fronts")


def _goals(curves: dict[str, pd.DataFrame], final: dict[str, pd.Series]) -> list[Section]:
    if not curves:
        return []
    figure, axes = panels(len(curves), len(OBJECTIVES), height=2.6, sharex=True)
    for row, (name, table) in zip(axes, curves.items(), strict=True):
        seed = comparisons.median_run(final[name])
        run = binned(table[table.seed == seed], "generation").set_index("generation")
        row[0].set_ylabel(f"{name}\nseed {seed}", fontsize=9)
        for panel, objective in zip(row, OBJECTIVES, strict=True):
            for colour, kind in zip(COLOURS, ("parents", "goal", "best"), strict=False):
                panel.plot(run[f"{kind}_{objective}"], color=colour, linewidth=1.1)
            off, across = 1 - run[f"active_{objective}"], panel.get_xaxis_transform()
            panel.fill_between(
                run.index, off, step="post", transform=across, color="black", alpha=0.1, linewidth=0
            )
            panel.set_title(_TITLES[objective], fontsize=10)
    figure.supxlabel("Generation", fontsize=10)
    legend_above(figure, ["Parents' mean", "Goal", "Best parent"])
    shares = [
        [name, *(f"{100 - 100 * table[f'active_{each}'].mean():.0f}%" for each in OBJECTIVES)]
        for name, table in curves.items()
    ]
    method = (
        "Each method's median run. An objective is switched off, and shaded, while the parents "
        "pass its goal; in a long run, the shading's height is the share of the time. When they "
        "pass all three, the goals rise. The table has the share of "
        "generations in which each is off, over all runs."
    )
    table = pd.DataFrame(shares, columns=["", *_TITLES.values()])
    return [Section("TUG's goals and switches", [method], table, figure, True, "goals")]
