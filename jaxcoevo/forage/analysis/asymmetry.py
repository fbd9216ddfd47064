"""Whether B's weights are larger than A's: by matrix, by action, and over the generations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading
from jaxcoevo.forage.analysis.bench import Bench
from jaxcoevo.forage.robot import Action
from jaxcoevo.forage.scoring import READ_OUTS
from jaxcoevo.report.effects import Effects
from jaxcoevo.report.figures import legend_above, panels
from jaxcoevo.report.statistics import LEVEL, NOT_ENOUGH, holm, p_value

_ALL = "all together"
_CURVE_POINTS = 30
_PAPER_EARLY = 60  # the generation at which the paper saw no bias
_PAPER = {"w_res": "1.33, p = 0.012", "w_out": "1.46, p = 0.098"}


def _measure(bench: Bench) -> Iterator[Reading]:
    """Each value is the logarithm of B's norm over A's."""
    pair, history = bench.subject.checkpoint.pair, bench.subject.history
    parts = {f"{m}, {a.name.lower()}": pair[m][..., a] for m in READ_OUTS for a in Action}
    for name, weights in (parts | {f"{m}, whole": pair[m] for m in sorted(pair)}).items():
        a, b = np.linalg.norm(np.reshape(weights, (2, -1)), axis=1)
        yield Reading(name, float(np.log(b / a)) if a and b else np.nan)
    for matrix, column in READ_OUTS.items():
        if history is not None and column in history:
            values = history.set_index("generation")[column]
            for generation in sorted({_PAPER_EARLY, len(values)} & set(values.index + 1)):
                name = f"{matrix}, right, population at generation {generation}"
                yield Reading(name, values[generation - 1])
            for generation, value in values.iloc[:: -max(1, len(values) // _CURVE_POINTS)].items():
                yield Reading(matrix, value, x=generation + 1)


def _conclude(readings: pd.DataFrame) -> Finding:
    if readings.group.nunique() > 1:
        champions = readings[readings.measure.str.count(",") == 1]
        readings = pd.concat([readings, champions.assign(group=_ALL)])
    logarithms = Effects.of(readings)
    rows, each = logarithms.rows, logarithms.lineages
    rows["p"] = _p_value(rows.value, rows.error, rows.units).where(rows.x.isna())
    rows["p_corrected"] = rows.groupby("group").p.transform(holm)
    rows[["value", "low", "high"]] = np.exp(rows[["value", "low", "high"]])
    rows = pd.concat([rows, *_as_in_the_paper(readings)], ignore_index=True)
    effects = Effects(rows.drop(columns="error"), each.assign(value=np.exp(each.value)))

    paper = {_papers_name(matrix): words for matrix, words in _PAPER.items()}
    shown = effects.shown(dict.fromkeys([*paper, *effects.measures], ".2f"), paper)
    for row in rows[rows.p.notna()].itertuples():
        p = row.p if row.measure in paper else row.p_corrected
        cell = list(shown.iloc[:, 0]).index(row.measure), 1 + effects.groups.index(row.group)
        shown.iloc[cell] += f", p = {p:.3f}" if p >= 0.001 else ", p < 0.001"
    method = (
        "Each value is the norm of B's weights over that of A's: a geometric mean over "
        "independent runs, with a t-test of its logarithm, corrected by Holm's method within each "
        "column. Only runs from scratch are independent, and their descendants count with them. "
        "The first two rows are the paper's statistic: a plain mean of ratios over every pair, "
        "related or not, uncorrected. That mean exceeds 1 even when A and B are alike."
    )
    figure = _figure(effects, [name for name in effects.measures if name.count(",") == 1])
    return Finding("Asymmetry of the weights", [_headline(effects)], method, effects, shown, figure)


def _p_value(mean: pd.Series, error: pd.Series, runs: pd.Series) -> pd.Series:
    # 0 / 0 is no evidence, rather than no data.
    return pd.Series(p_value(mean, error.mask((mean == 0) & (error == 0), 1), runs - 1), mean.index)


def _papers_name(matrix: str) -> str:
    return f"The paper's statistic for {matrix}"


def _as_in_the_paper(readings: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for matrix in READ_OUTS:
        each = readings[readings.measure == f"{matrix}, right"].reset_index(drop=True)
        # It takes every pair as independent, but one line of descent is still only one.
        related = each.groupby("group").lineage.transform("nunique") == 1
        each = each.assign(value=np.exp(each.value), least=0.0, measure=_papers_name(matrix))
        rows = Effects.of(each.assign(lineage=np.where(related, -1, each.index))).rows
        yield rows.assign(p=_p_value(rows.value - 1, rows.error, rows.units))


def _headline(effects: Effects) -> str:
    group = effects.groups[-1]
    rows = effects.rows[(effects.rows.group == group) & effects.rows.p_corrected.notna()]
    if rows.empty:
        return f"Asymmetry of the weights: {NOT_ENOUGH}; it needs two runs from scratch or more."
    found = "; ".join(rows.measure[rows.p_corrected < LEVEL])
    right = (effects.words(f"{matrix}, right", group, ".2f") for matrix in READ_OUTS)
    pooled = ", all groups pooled" if group == _ALL else ""
    apart = effects.rows[effects.rows.p_corrected < LEVEL].group.unique()
    return (
        f"Over {rows.units.max()} independent runs{pooled}, a difference between A's and B's "
        "weights was "
        + (
            f"detected in these of {len(rows)} tests: {found}. "
            if found
            else f"not detected in any of {len(rows)} tests. "
        )
        + "B's right-turn weights over A's are {} in w_res and {} in w_out.".format(*right)
        + "".join(f" Within {each} they do differ." for each in apart if each != group)
    )


def _figure(effects: Effects, names: list[str]) -> Figure:
    curves = [matrix for matrix in READ_OUTS if matrix in set(effects.rows.measure)]
    height = 1 + len(names) * (0.16 + 0.05 * len(effects.groups))
    figure, axes = panels(1, 1 + len(curves), height=height, width_ratios=[1.4] + [1] * len(curves))
    effects.draw_intervals(axes[0, 0], names, null=1)
    axes[0, 0].set(xlabel="B's norm over A's, in the champions")
    for panel, matrix in zip(axes[0, 1:], curves, strict=True):
        effects.draw_curves(panel, matrix)
        panel.axhline(1, color="#57606a", linewidth=0.8)
        panel.set(xlabel="Generation", title=f"{matrix}, right: the population")
    legend_above(figure, effects.groups)
    return figure


weight_asymmetry = Analysis("asymmetry", _measure, _conclude)
