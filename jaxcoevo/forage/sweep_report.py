"""A sweep's plot and page, made from the files in its folder alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.report.comparisons import Scale
from jaxcoevo.report.figures import COLOURS, panels
from jaxcoevo.report.page import Page, Section
from jaxcoevo.report.statistics import PERCENT
from jaxcoevo.runs.merging import merged_manifest, merged_table, one_group
from jaxcoevo.runs.summary import settings_section
from jaxcoevo.runs.sweeps import SWEEP_TABLE

_MARKERS = "osD^vP"


def sweep_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished sweep, or of several that differ only in their seeds."""
    group = one_group(folders)
    manifest, table = merged_manifest(group), merged_table([f / SWEEP_TABLE for f in group])
    config = manifest.config
    summary = [
        f"{config['seeds']} seed(s) at each point, in {config['world']}. Each champion played "
        f"{config['test_episodes']:,} fresh episodes under the rules of its own point, of which "
        f"{_at_largest_budget(table).non_finite_episodes.sum()} in all were not finite."
    ]
    method = "Means over seeds, with 95% intervals. Each faint dot is one seed's champion."
    shown = table, config["varied"], config["test_episodes"]
    figure, means = sweep_figure(*shown), sweep_means(*shown)
    sections = [Section("Success", [method], means, figure), settings_section({"Sweep": manifest})]
    return Page("Sweep", summary, sections)


def sweep_means(table: pd.DataFrame, varied: list[str], episodes: int) -> pd.DataFrame:
    """Each point's success at the largest test budget, in words."""
    points, scale = _at_largest_budget(table).groupby(varied, sort=False), Scale(PERCENT, episodes)
    columns = {
        _title(table, robot): points[f"success_{robot}"].agg(lambda s: f"{scale.mean(100 * s):.1f}")
        for robot in "ab"
    }
    return pd.DataFrame(columns).reset_index().astype(str)


def sweep_figure(table: pd.DataFrame, varied: list[str], episodes: int) -> Figure:
    """Draw success against the first setting, with a line for each combination of the others."""
    table, (first, *others) = _at_largest_budget(table), varied
    values, scale = np.sort(table[first].unique()), Scale(PERCENT, episodes)
    # Values are evenly spaced, which suits words, flags and geometric series alike.
    table = table.assign(place=np.searchsorted(values, table[first]))
    lines = list(table.groupby(others, sort=False)) if others else [((), table)]
    figure, axes = panels(1, 2, height=3.6 + 0.12 * len(lines), sharey=True)
    for panel, robot in zip(axes[0], "ab", strict=True):
        for index, (combination, rows) in enumerate(lines):
            shade, colour = divmod(index, len(COLOURS))
            x = rows.place + 0.3 * ((index + 0.5) / len(lines) - 0.5)
            success = 100 * rows[f"success_{robot}"]
            means = {place: scale.mean(seeds) for place, seeds in success.groupby(x)}
            panel.plot(x, success, ".", color=COLOURS[colour], alpha=0.3)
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
        panel.set(xlabel=first, title=_title(table, robot), ylim=(0, 100))
        panel.set_xlim(-0.5, len(values) - 0.5)
        panel.grid(alpha=0.25)
    if others:
        handles, labels = axes[0, 0].get_legend_handles_labels()
        columns = 2 if len(others) == 1 else 1
        figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)
    return figure


def _at_largest_budget(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.steps == table.steps.max()]


def _title(table: pd.DataFrame, robot: str) -> str:
    return f"Success of {robot.upper()} by {table.steps.max():,} steps (%)"
