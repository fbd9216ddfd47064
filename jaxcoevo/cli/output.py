"""Results in words, for a terminal."""

import json
import re
import textwrap

lazy import pandas as pd

from jaxcoevo import forage
from jaxcoevo.aliases import Table
from jaxcoevo.forage.commands.evaluation import describe_conditions
from jaxcoevo.forage.fitness import COMPONENTS
from jaxcoevo.runs.picking import describe_champion
lazy from jaxcoevo.report.page import Page
lazy from jaxcoevo.report.statistics import share_of, style_for
lazy from jaxcoevo.runs.driver import Run


def page_words(page: Page) -> str:
    return "\n".join(textwrap.fill(paragraph, 100) for paragraph in (page.done, *page.findings))


def run_words(run: Run) -> str:
    first = run.metrics[run.metrics.generation == 0].mean_fitness
    style = style_for([*first, *run.champions.fitness])
    lines = [
        "Seed  First generation's mean  Champion's fitness on fresh episodes ± its standard error"
    ]
    lines += [
        f"{row.seed:>4}  {was:>23{style}}  {row.fitness:>18{style}} ± {row.fitness_error:{style}}"
        for was, row in zip(first, run.champions.itertuples(), strict=True)
    ]
    return "\n".join(lines)


def table_words(table: pd.DataFrame) -> str:
    """`evaluate_many`'s rows at the largest budget, without the columns that tell nothing."""
    rows = table[table.steps == table.groupby("run").steps.transform("max")]
    idle = [name for name in ("run", "steps") if rows[name].nunique() == 1]
    idle += [name for name in ("non_finite", "rank") if not rows[name].any()]
    rows = rows.drop(columns=[*idle, *COMPONENTS], errors="ignore").dropna(axis=1, how="all")
    for name in rows:
        style = style_for(rows[name]) if rows[name].dtype == float else ""
        style = ".3f" if style and rows[name].abs().max() <= 1 else style
        rows[name] = ["" if pd.isna(value) else format(value, style) for value in rows[name]]
    return f"{textwrap.fill(table.attrs['conditions'], 100)}\n{rows.to_string(index=False)}"


def row_summary(table: pd.DataFrame) -> Table:
    """One genome's results as JSON values. A metric that each robot has is a list of theirs."""
    (row,) = json.loads(table.to_json(orient="records"))
    by_robot: Table = {}
    for name in [name for name in row if re.search("_[a-z]$", name)]:
        by_robot.setdefault(name[:-2], []).append(row.pop(name))
    return row | by_robot | table.attrs


def evaluation_words(result: forage.Evaluation) -> str:
    about = result.conditions
    details = [
        describe_champion(about["champion"], about["generation"], about["rank"]),
        describe_conditions(about),
        about["muted"] and "muted",
        about["swap_turns"] and "turns swapped",
        f"on {about['devices']}",
    ]
    lines = [f"{about['episodes']:,} episodes: {', '.join(part for part in details if part)}"]
    lines += _results(result)
    if other := result.mirrored:
        turns = "its turns swapped" if other.conditions["swap_turns"] else "its turns as they are"
        cause = "The published rules exchange left and right between grid and physics."
        if about["champion"] is None:
            cause += " This file does not say where it evolved."
        lines += ["", cause, f"The same episodes, with {turns}:", *_results(other)]
    return "\n".join(lines)


def _results(result: forage.Evaluation) -> list[str]:
    lines = [f"{'Steps':>10}  {'Success of A (95% interval)':<30}Success of B"]
    for steps in result.budgets:
        counts, episodes = result.outcome.success(steps).sum(axis=0), len(result.outcome.steps)
        a, b = (format(share_of(int(count), episodes), ".1%") for count in counts)
        lines.append(f"{steps:>10,}  {a:<30}{b}")
    lines.append("Time stalled before arrival: A {:.1%}, B {:.1%}".format(*result.stalled))
    return [*lines, f"Non-finite episodes, counted as failures: {result.non_finite}"]
