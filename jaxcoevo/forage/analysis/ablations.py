"""Take one part of the signal or of the instincts away, and see what success loses."""

from collections.abc import Iterator

import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading, reading
from jaxcoevo.forage.analysis.bench import Bench, success
from jaxcoevo.report.effects import Effects

_INTACT = "Success with everything on, %"
_ABLATIONS: dict[str, Table] = {
    "Muted": {"senses": {"muted": True}},
    "Shuffled": {"senses": {"shuffled": True}},
    "Angle only": {"senses": {"hear_strength": False}},
    "Strength only": {"senses": {"hear_angle": False}},
    "No recruiting": {"instincts": {"recruit_probability": 0.0}},
    "No stall assist": {"instincts": {"assist_probability": 0.0, "assist_growth": 0.0}},
}
_REFLEXES = {"No social filter": "social_filter", "No beacon": "beacon"}
_PAPER = {
    _INTACT: "60.5",
    "Muted": "+0.7",
    "Muted: A's success": "−0.8",
    "Muted: B's success": "+2.2",
}
_FORMER_NAMES = {f"Muted, {robot} alone": f"Muted: {robot}'s success" for robot in "AB"}  # format 2


def _measure(bench: Bench) -> Iterator[Reading]:
    intact, network = bench.play(), bench.tests().task.rules.network
    reflexes = {
        name: {"network": {key: False}}
        for name, key in _REFLEXES.items()
        if getattr(network, key) and f"rules.network.{key}" not in bench.tests().unread
    }
    yield reading(_INTACT, success(intact))
    for name, changes in (_ABLATIONS | reflexes).items():
        ablated = bench.play(**changes)
        yield reading(name, success(ablated) - success(intact))
        for robot, letter in enumerate("AB" if name == "Muted" else ""):
            yield reading(
                f"Muted: {letter}'s success", success(ablated, robot) - success(intact, robot)
            )


def _conclude(readings: pd.DataFrame) -> Finding:
    effects = Effects.of(readings.replace({"measure": _FORMER_NAMES}))
    changes = [name for name in effects.measures if name != _INTACT]
    sentences = [
        effects.verdict("Muted", "Muting the signal", "success"),
        effects.verdict("No stall assist", "Switching off the stall assist", "success"),
    ]
    method = (
        "Each row is the change in success, in points and averaged over both robots, from the "
        "same starts. Muting deafens both, and two rows give each one's own change. "
        "Anti-fixation acts only in training, so there is nothing of it to switch "
        "off here. The paper's values are its official checkpoint's."
    )
    shown = effects.shown({_INTACT: ".1f"} | dict.fromkeys(changes, "+.1f"), _PAPER)
    figure = effects.forest({"Change in success (points)": changes})
    return Finding("Ablations", sentences, method, effects, shown, figure)


signal_ablations = Analysis("ablations", _measure, _conclude)
