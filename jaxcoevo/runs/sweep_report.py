"""A sweep's plot and page, made from the files in its folder alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.aliases import Values
from jaxcoevo.report.comparisons import Scale
from jaxcoevo.report.figures import COLOURS, panels
from jaxcoevo.report.page import Page, Section
from jaxcoevo.report.statistics import PERCENT
from jaxcoevo.runs.storage.merging import merged_manifest, merged_table, one_group
from jaxcoevo.runs.summary import settings_section

SWEEP_TABLE = "sweep.csv"
SWEEP_PLOT = "sweep.png"

_FITNESS = "Champion's fitness"
_MARKERS = "osD^vP"


def sweep_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished sweep, or of several that differ only in their seeds."""
    group = one_group(folders)
    manifest, table = merged_manifest(group), merged_table([f / SWEEP_TABLE for f in group])
    varied, episodes = shown_by(manifest.config)
    summary = [f"{manifest.config['seeds']} seed(s) at each point. Each champion played "]
    if episodes:
        summary[0] += (
            f"{episodes:,} fresh episodes under the rules of its own point, of which "
            f"{_at_largest_budget(table).non_finite_episodes.sum()} in all were not finite."
        )
    else:
        summary[0] += "fresh episodes for its fitness, under the rules of its own point."
    method = "Means over seeds, with 95% intervals. Each faint dot is one seed's champion."
    shown, title = (table, varied, episodes), "Success" if episodes else "Fitness"
    figure, means = sweep_figure(*shown), sweep_means(*shown)
    sections = [Section(title, [method], means, figure), settings_section({"Sweep": manifest})]
    return Page("Sweep", summary, sections)


def shown_by(config: Values) -> tuple[list[str], int]:
    """A sweep's varied keys, and how many test episodes each champion played. Some play none."""
    return config["varied"], config.get("test_episodes", 0)


def sweep_means(table: pd.DataFrame, varied: list[str], episodes: int) -> pd.DataFrame:
    """Each point's results, in words."""
    table, titles, scale = _results(table, episodes)
    points, style = table.groupby(varied, sort=False), ".1f" if episodes else ".4g"
    columns = {title: points[title].agg(lambda s: format(scale.mean(s), style)) for title in titles}
    return pd.DataFrame(columns).reset_index().astype(str)


def sweep_figure(table: pd.DataFrame, varied: list[str], episodes: int) -> Figure:
    """Draw the results against the first setting, a line for each combination of the others."""
    (table, titles, scale), (first, *others) = _results(table, episodes), varied
    values = np.sort(table[first].unique())
    # Values are evenly spaced, which suits words, flags and geometric series alike.
    table = table.assign(place=np.searchsorted(values, table[first]))
    lines = list(table.groupby(others, sort=False)) if others else [((), table)]
    figure, axes = panels(1, len(titles), height=3.6 + 0.12 * len(lines), sharey=True)
    for panel, title in zip(axes[0], titles, strict=True):
        for index, (combination, rows) in enumerate(lines):
            shade, colour = divmod(index, len(COLOURS))
            x = rows.place + 0.3 * ((index + 0.5) / len(lines) - 0.5)
            means = {place: scale.mean(seeds) for place, seeds in rows[title].groupby(x)}
            panel.plot(x, rows[title], ".", color=COLOURS[colour], alpha=0.3)
            panel.errorbar(
                list(means),
                [mean.value for mean in means.values()],
                np.transpose(
                    [
                        np.abs(np.subtract(m.interval or [m.value] * 2, m.value))
                        for m in means.values()
                    ]
                ),
                color=COLOURS[colour],
                marker=_MARKERS[shade % len(_MARKERS)],
                label=", ".join(f"{k} = {v}" for k, v in zip(others, combination, strict=True)),
            )
        shown = slice(None, None, -(-len(values) // 8))
        panel.set_xticks(range(len(values))[shown], [str(value) for value in values[shown]])
        panel.set(xlabel=first, title=title, ylim=(0, 100) if episodes else None)
        panel.set_xlim(-0.5, len(values) - 0.5)
        panel.grid(alpha=0.25)
    if others:
        handles, labels = axes[0, 0].get_legend_handles_labels()
        columns = 2 if len(others) == 1 else 1
        figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)
    return figure


def _at_largest_budget(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.steps == table.steps.max()]


def _results(table: pd.DataFrame, episodes: int) -> tuple[pd.DataFrame, list[str], Scale]:
    """Add what is shown, under its titles: any tests' success, or else the champions' fitness."""
    if not episodes:
        return table.assign(**{_FITNESS: table.fitness}), [_FITNESS], Scale()
    table = _at_largest_budget(table)
    shown = {
        f"Success of {name[-1].upper()} by {table.steps.max():,} steps (%)": 100 * values
        for name, values in table.filter(regex="^success_.$").items()
    }
    return table.assign(**shown), list(shown), Scale(PERCENT, episodes)
