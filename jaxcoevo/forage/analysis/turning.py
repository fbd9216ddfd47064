"""Turn bias and its persistence, time stalled and release per signal, in 2D against 3D."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading, reading
from jaxcoevo.forage.analysis.bench import Bench, release, time_stalled
from jaxcoevo.forage.analysis.probe import ProbeOutcome
from jaxcoevo.report.effects import Effects
from jaxcoevo.report.statistics import POSITIVE, Measure, percent, ratio

_BIAS, _RUN, _STALLED, _RELEASE = "Right bias", "Run of turns", "Time stalled", "Release per signal"
_SIDED = "One-sidedness"
_AXES = {
    _BIAS: "Right turns less left turns (% of turns)",
    _SIDED: "Turns to a robot's own favoured side less the others (% of turns)",
    _RUN: "Mean run of one turn (decisions)",
    _STALLED: "Time stalled before arrival (%)",
    _RELEASE: "Stalled decisions with a signal that end free (%)",
}


def _measures(played: ProbeOutcome) -> dict[str, Measure]:
    notes, found = played.notes, {}
    turns, excess = notes.left + notes.right, notes.right - notes.left
    for robot, name in enumerate("AB"):
        found[f"{_BIAS} of {name}"] = ratio(
            100 * excess[:, robot], turns[:, robot], 100, (-100, 100)
        )
        found[f"{_RUN} of {name}"] = ratio(turns[:, robot], notes.turn_runs[:, robot], 1, POSITIVE)
        found[f"{_STALLED} of {name}"] = time_stalled(played, robot)
    found[f"{_BIAS}, B less A"] = found[f"{_BIAS} of B"] - found[f"{_BIAS} of A"]
    found[_SIDED] = percent(excess * np.sign(excess.sum(axis=0)), turns)
    return found | {_RELEASE: release(played, signalled=1)}


def _measure(bench: Bench) -> Iterator[Reading]:
    """In the first two of the worlds that are compared."""
    by_world = {world: _measures(bench.play(world)) for world in bench.worlds[:2]}
    first, *others = by_world
    for name, there in by_world[first].items():
        for world, found in by_world.items():
            yield reading(f"{name}: in {world}", found[name])
        for world in others:
            yield reading(f"{name}: {world} less {first}", by_world[world][name] - there)


def _conclude(readings: pd.DataFrame) -> Finding:
    effects, sentences = Effects.of(readings), []
    for name in effects.measures:
        if name.startswith(_RELEASE) and " less " in name:
            to, _, start = name.partition(": ")[2].split()
            cause = f"Moving a pair from {start} to {to}"
            sentences.append(effects.verdict(name, cause, "its release per signal"))
    for name in effects.measures:
        if name.startswith(f"{_BIAS}, B less A: in"):
            lead = effects.listing(name, "+.0f", " points")
            sentences.append(f"In {name.split()[-1]}, B's right bias less A's is {lead}.")
    method = (
        "Each pair plays in each world, with its turns as they are. Right bias is right turns "
        "less left turns, as a percentage of all turns before arrival, and one-sidedness is its "
        "size, whichever way a robot leans. A run is unbroken repeats of one turn. Release per "
        "signal is the percentage of stalled decisions, with the partner signalling, that end "
        "free. Under the published rules every turn in 2D counts as a stall, so the two worlds' "
        "stalls are not the same thing."
    )
    sets = {
        axis: [n for n in effects.measures if n.startswith(kind)] for kind, axis in _AXES.items()
    }
    styles = {
        n: "+.1f" if " less " in n or _BIAS in n else ".1f" for ns in sets.values() for n in ns
    }
    shown = effects.shown(styles, {f"{_RELEASE}: planar less grid": "below 0"})
    figure = effects.forest({axis: [n for n in ns if ": in " in n] for axis, ns in sets.items()})
    return Finding("Turning and stalls, in 2D and 3D", sentences, method, effects, shown, figure)


turn_bias = Analysis("turning", _measure, _conclude)
