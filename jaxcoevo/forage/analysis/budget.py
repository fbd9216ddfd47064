"""Success against budget, out to where it levels off."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading, reading
from jaxcoevo.forage.analysis.bench import Bench, success
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.report.effects import Effects
from jaxcoevo.report.figures import legend_above, panels
from jaxcoevo.report.statistics import NOT_ENOUGH

_POINTS_PER_DOUBLING = 4
_LEVEL = 1.0  # points; a gain under this is no gain
_LATE_GAIN = "Both, gain in the last doubling"
_PAPER = {
    "A by 2,000 steps": "15.7",
    "B by 2,000 steps": "21.0",
    "A by 6,000 steps": "52.7",
    "B by 6,000 steps": "72.7",
}


def _measure(bench: Bench) -> Iterator[Reading]:
    tests, reach = bench.tests(), bench.settings.reach or 1
    budget, each = tests.budgets[-1], tests.task.world.steps_per_decision
    played, longest = bench.play(reach=reach), reach * budget
    for steps in sorted({max(1, budget // 3), budget, min(4, reach) * budget, longest}):
        for robot, name in enumerate("AB"):
            unit = "moves" if bench.on_grid else "steps"
            yield reading(f"{name} by {steps:,} {unit}", success(played, robot, steps))
    yield reading(_LATE_GAIN, success(played) - success(played, steps=longest // 2))
    halvings = np.arange(np.log2(32 * reach) * _POINTS_PER_DOUBLING) / _POINTS_PER_DOUBLING
    for steps in np.unique(np.ceil(longest / 2**halvings).astype(int)):
        for robot, name in enumerate("AB"):
            yield reading(name, success(played, robot, steps), x=steps / each)


def _conclude(readings: pd.DataFrame) -> Finding:
    effects = Effects.of(readings)
    ends = [_end(effects, group) for group in effects.groups]
    named = [f"{end} for {group}" for group, end in zip(effects.groups, ends, strict=True)]
    sentence = f"Given longer, success {'; '.join(named if ends[1:] else ends)}."
    figure, axes = panels(1, 2, sharey=True)
    for panel, robot in zip(axes.flat, "AB", strict=True):
        effects.draw_curves(panel, robot)
        for steps in (2000, 6000):
            published = float(_PAPER[f"{robot} by {steps:,} steps"])
            panel.plot(steps / ROBOT.steps_per_decision, published, "x", color="black")
        panel.set(xscale="log", ylim=(0, 100), title=f"Robot {robot}")
        panel.set(xlabel="Budget in decisions (15 steps, or one move)")
    axes[0, 0].set(ylabel="Success (%)")
    legend_above(figure, effects.groups)
    method = (
        "Success is the percentage of episodes in which a robot arrived within the budget. It has "
        "levelled off when a doubling of the budget clearly adds under one point. The paper's "
        "values, the crosses, are its official checkpoint's on random_obstacles."
    )
    shown = effects.shown(
        dict.fromkeys(sorted(effects.measures, key=_LATE_GAIN.__eq__), ".1f"), _PAPER
    )
    return Finding("Success against budget", [sentence], method, effects, shown, figure)


def _end(effects: Effects, group: str) -> str:
    curve = effects.rows[effects.rows.group == group].groupby("x").value.mean()
    if (gain := effects.get(_LATE_GAIN, group)) is None:
        return f"has {NOT_ENOUGH}"
    low, high = gain.interval or (-np.inf, np.inf)
    if high >= _LEVEL or curve.iloc[-1] < _LEVEL:
        trend = "still rising" if low > 0 else "not clearly level"
        return f"is {curve.iloc[-1]:.0f}% and {trend} at {curve.index[-1]:,.0f} decisions"
    level = curve.index[curve > curve.iloc[-1] - _LEVEL][0]
    return f"levels off at {curve.iloc[-1]:.0f}% by {level:,.0f} decisions"


success_by_budget = Analysis("budget", _measure, _conclude)
