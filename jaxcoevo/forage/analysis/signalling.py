"""What the signal does: to a stall, to the approach to the partner, and to a single decision."""

from collections.abc import Iterator

import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading, reading
from jaxcoevo.forage.analysis.bench import Bench, release, release_gap
from jaxcoevo.forage.analysis.probe import FORK_DECISIONS, Fork, ForkWhen, ProbeOutcome
from jaxcoevo.report.effects import Effects
from jaxcoevo.report.statistics import Measure, percent, ratio

AT_ONCE = "Causal: release in the next decision"
_IN_TIME = f"Causal: release within {FORK_DECISIONS} decisions"
_CAUSAL, _POOLED = "Causal", "Pooled, as in the paper"
_PLACEBO, _EXCESS = "Placebo: pooled, with the channel muted", "Pooled less placebo"
_MUTED: Table = {"senses": {"muted": True}}
_MM = 1000


def _arms(bench: Bench, when: ForkWhen) -> tuple[Fork, Fork]:
    return bench.play(fork=when, cue_on=True).fork, bench.play(fork=when, cue_on=False).fork


def _measure_release(bench: Bench) -> Iterator[Reading]:
    (on, off), heard, muted = _arms(bench, ForkWhen.STALLED), bench.play(), bench.play(**_MUTED)
    yield reading(
        AT_ONCE, percent(on.freed_at_once, on.robot) - percent(off.freed_at_once, off.robot)
    )
    yield reading(_IN_TIME, percent(on.freed, on.robot) - percent(off.freed, off.robot))
    yield reading(_POOLED, release_gap(heard))
    yield reading("Before arrival", release_gap(heard, arrived=0))
    if bench.tests().task.rules.stall.after_arrival:
        yield reading("After arrival", release_gap(heard, arrived=1))
    yield reading(_PLACEBO, release_gap(muted))
    yield reading(_EXCESS, release_gap(heard) - release_gap(muted))
    yield reading("Release with the signal, %", release(heard, 1))
    yield reading("Release without it, %", release(heard, 0))


def _conclude_release(readings: pd.DataFrame) -> Finding:
    effects = Effects.of(readings)
    cause, later = "Giving a stalled robot the cue", f"that within {FORK_DECISIONS} decisions"
    sentences = [
        effects.verdict(AT_ONCE, cause, "its chance of release at once")
        + " "
        + effects.verdict(_IN_TIME, "The cue", later),
        f"Pooled as in the paper, the gap is {effects.listing(_POOLED, '+.1f', ' points')}.",
        f"With the channel muted it is {effects.listing(_PLACEBO, '+.1f', ' points')}.",
    ]
    method = (
        "Release is the share of decisions that begin stalled and end free, and each gap is "
        "release with the signal less release without, in points. The causal test forks each "
        "episode at one stalled decision before arrival, and plays on with the cue on and off. "
        "The pooled gap compares decisions as they came, those of robots parked at the food among "
        "them. The placebo is that gap when nothing can be heard. The paper's value is its "
        "official checkpoint's, mostly on n_shape."
    )
    styles = {name: ".1f" if name.endswith("%") else "+.1f" for name in effects.measures}
    gaps = [name for name in styles if not name.endswith("%")]
    figure = effects.forest({"Release with the signal less release without (points)": gaps})
    shown = effects.shown(styles, {_POOLED: "+10.7"})
    return Finding("Stall release", sentences, method, effects, shown, figure)


def _approach_gap(played: ProbeOutcome, stalled: int | slice = slice(None)) -> Measure:
    metres, decisions = played.notes.approach[:, stalled], played.notes.waited[:, stalled]
    silent, signalled = (ratio(_MM * metres[..., on, :], decisions[..., on, :], 1) for on in (0, 1))
    return signalled - silent


def _measure_approach(bench: Bench) -> Iterator[Reading]:
    on, off = (
        ratio(_MM * f.approach, f.decisions, 1) for f in _arms(bench, ForkWhen.PARTNER_ARRIVED)
    )
    heard, muted = bench.play(), bench.play(**_MUTED)
    yield reading(_CAUSAL, on - off)
    yield reading(_POOLED, _approach_gap(heard))
    yield reading("While free", _approach_gap(heard, stalled=0))
    yield reading("While stalled", _approach_gap(heard, stalled=1))
    yield reading(_PLACEBO, _approach_gap(muted))
    yield reading(_EXCESS, _approach_gap(heard) - _approach_gap(muted))


def _conclude_approach(readings: pd.DataFrame) -> Finding:
    effects = Effects.of(readings)
    outcome = "net approach to it"
    sentences = [
        effects.verdict(
            _CAUSAL, "The cue from an arrived partner", outcome, "+.3f", " mm a decision"
        )
    ]
    method = (
        "Net approach is the distance closed on the partner less that closed on the food, once the "
        "partner has arrived. Each row is its value with the signal less its value without, in "
        "millimetres for each decision; a decision at full speed covers 10 mm in physics and 15 in "
        f"grid. The causal test forks each episode once, for {FORK_DECISIONS} decisions."
    )
    figure = effects.forest({"With the signal less without (mm a decision)": effects.measures})
    shown = effects.shown(dict.fromkeys(effects.measures, "+.3f"))
    return Finding("Net approach to the partner", sentences, method, effects, shown, figure)


def _measure_cue(bench: Bench) -> Iterator[Reading]:
    notes = bench.play().notes
    parts: Table = {
        "Both robots": ...,
        "A": (..., 0),
        "B": (..., 1),
        "While free": (slice(None), 0),
        "While stalled": (slice(None), 1),
    }
    for name, part in parts.items():
        yield reading(name, percent(notes.action_changed[part], notes.cued[part]))


def _conclude_cue(readings: pd.DataFrame) -> Finding:
    effects = Effects.of(readings)
    share = effects.listing("Both robots", ".0f", "%")
    sentences = [f"The share of heard signals that change the network's choice is {share}."]
    method = (
        "At each decision before arrival in which a robot hears its partner, the network is also "
        "run from the same memory with the signal's input at 0. The instincts come after this."
    )
    figure = effects.forest({"Decisions that the cue changes (%)": effects.measures})
    shown = effects.shown(dict.fromkeys(effects.measures, ".1f"))
    return Finding(
        "How often the cue changes a decision", sentences, method, effects, shown, figure
    )


stall_release = Analysis("release", _measure_release, _conclude_release)
net_approach = Analysis("approach", _measure_approach, _conclude_approach)
cue_influence = Analysis("cue", _measure_cue, _conclude_cue)
