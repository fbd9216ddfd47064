"""A sweep's page, made from the files in its folder alone."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxcoevo.aliases import Values
from jaxcoevo.report import counted
from jaxcoevo.report.comparisons import differences, strongest
from jaxcoevo.report.page import MOST_FINDINGS, Page, Section
from jaxcoevo.report.statistics import style_for
from jaxcoevo.runs.reports.runs import settings_section
from jaxcoevo.runs.reports.sweep_figures import Shown, heat_maps, lines, point_words
from jaxcoevo.runs.storage.merging import merged_manifest, merged_table, one_group

SWEEP_TABLE = "sweep.csv"
SWEEP_PLOT = "sweep.png"


def sweep_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished sweep, or of several that differ only in their seeds."""
    group = one_group(folders)
    manifest, table = merged_manifest(group), merged_table([f / SWEEP_TABLE for f in group])
    varied, episodes = shown_by(manifest.config)
    shown, what = Shown.of(table, varied, episodes), "success" if episodes else "fitness"
    seeds, points = manifest.config["seeds"], len(table.drop_duplicates(varied))
    done = f"{counted(seeds, 'seed')} evolved at each of {counted(points, 'point')}. "
    if episodes:
        where, last = manifest.remembered.get("tested_in"), table[table.steps == table.steps.max()]
        done += (
            f"Each champion then played {episodes:,} fresh episodes{f' in {where},' * bool(where)} "
            "under the rules of its own point. The findings are of success by "
            f"{table.steps.max():,} steps, averaged over both robots. Non-finite episodes: "
            f"{last.non_finite_episodes.sum()}."
        )
    else:
        done += "Each champion's fitness is from fresh episodes, under the rules of its own point."
    done += (
        " Each value of a setting is compared with its first, seed by seed and averaged over any "
        "other settings, with Holm's correction."
    )
    dots = "Means over seeds, with 95% intervals. Each faint dot is one seed's champion."
    sections = [
        Section(what.capitalize(), [dots], figure=lines(shown), name="lines"),
        Section("Every point", table=sweep_means(table, varied, episodes), folded=True),
        settings_section({"Sweep": manifest}),
    ]
    if len(varied) == 2:
        sections.insert(0, Section("Heat map", figure=heat_maps(shown), name="heat_map"))
    asked = f"How does the champions' {what} depend on {' and '.join(varied)}?"
    return Page("Sweep", asked, done, _findings(shown), sections)


def shown_by(config: Values) -> tuple[list[str], int]:
    """A sweep's varied keys, and how many test episodes each champion played. Some play none."""
    return config["varied"], config.get("test_episodes", 0)


def sweep_means(table: pd.DataFrame, varied: list[str], episodes: int) -> pd.DataFrame:
    """Each point's results at the largest budget, in words."""
    shown = Shown.of(table, varied, episodes)
    budget, rows = shown.budgets.popitem()
    points, style = rows.groupby(varied, sort=False), ".1f" if episodes else style_for(rows.fitness)
    columns = {
        f"{title} {budget}".strip(): points[title].agg(lambda s: format(shown.scale.mean(s), style))
        for title in shown.titles
    }
    return pd.DataFrame(columns).reset_index().astype(str)


def _findings(shown: Shown) -> list[str]:
    _, rows = shown.budgets.popitem()
    result, results, pairs = rows[shown.titles].mean(axis=1), {}, []
    for key in shown.varied:
        names = {value: point_words([key], [value]) for value in shown.values(key)}
        for value, each in result.groupby(rows[key]):
            results[names[value]] = each.groupby(rows.seed).mean()
        first, *others = names.values()
        pairs += [(other, first) for other in others]
    style, unit = (".1f", " points") if shown.scale.trials else (style_for(result), "")
    found = strongest(differences(results, pairs, shown.scale), MOST_FINDINGS)
    return [each.words(style, unit) for each in found]
