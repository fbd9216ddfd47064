"""Whether a result comes from the brains, or from order, role or the stall rule."""

from collections.abc import Iterator

import pandas as pd

from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading, reading
from jaxcoevo.forage.analysis.bench import Bench, release_gap, success, time_stalled
from jaxcoevo.forage.analysis.probe import ProbeOutcome
from jaxcoevo.report.effects import Effects
from jaxcoevo.report.statistics import Measure

_CASTS = {"Roles swapped": (1, 0), "A's brain in both": (0, 0), "B's brain in both": (1, 1)}
_ORDER, _ORDER_LEAD = "Reversed order: change in success", "Reversed order: change in B's lead"
_PAPER = {"As evolved: B's lead": "+20.0", _ORDER: "none", _ORDER_LEAD: "none"}


def _lead(played: ProbeOutcome) -> Measure:
    return success(played, 1) - success(played, 0)


def _measure(bench: Bench) -> Iterator[Reading]:
    plain, is_reversed = bench.play(), bench.tests().task.rules.arena.reverse_order
    yield reading("As evolved: B's lead", _lead(plain))
    for name, brains in _CASTS.items():
        yield reading(f"{name}: B's lead", _lead(bench.play(brains=brains)))
    for name, brains in _CASTS.items():
        yield reading(
            f"{name}: change in success", success(bench.play(brains=brains)) - success(plain)
        )
    other = bench.play(arena={"reverse_order": not is_reversed})
    yield reading(_ORDER, success(other) - success(plain))
    yield reading(_ORDER_LEAD, _lead(other) - _lead(plain))
    strict, tolerant = (bench.play(stall={"strict_release": value}) for value in (True, False))
    for name, of in {
        "success": success,
        "time stalled": time_stalled,
        "pooled gap": release_gap,
    }.items():
        yield reading(f"Strict less tolerant release: {name}", of(strict) - of(tolerant))


def _conclude(readings: pd.DataFrame) -> Finding:
    effects = Effects.of(readings)
    sentences = [
        effects.verdict(_ORDER_LEAD, "Reversing the robots' order", "B's lead over A"),
        f"As evolved, that lead is {effects.listing(effects.measures[0], '+.1f', ' points')}.",
    ]
    method = (
        "All are in points, from the same starts. B's lead is the success of whichever brain has "
        "B's role, less that of A's: with one brain in both, it is what the role alone is worth. "
        "Reversing the order lets B move first in grid, and makes it the first body in physics. "
        "The two releases differ only under the published 3D rules."
    )
    shown = effects.shown(dict.fromkeys(effects.measures, "+.1f"), _PAPER)
    figure = effects.forest({"Points": effects.measures})
    return Finding("Controls", sentences, method, effects, shown, figure)


role_controls = Analysis("controls", _measure, _conclude)
