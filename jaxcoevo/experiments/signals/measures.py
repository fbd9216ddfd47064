"""Whether one genome signals, and whether it listens. These are separate questions.

Lowe et al., "On the Pitfalls of Measuring Emergent Communication" (2019), show why.
"""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from jaxcoevo.aliases import PyTree, Table
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.experiments.signals.playing import play_conditions
from jaxcoevo.report.statistics import p_value
from jaxcoevo.robots.env import communicating

# With what each says: whether the signal tells of the sender, and whether it is relied on.
VERDICTS = {
    "calls": "it signals more in the situation, and the score falls with the channel off",
    "inverted code": "it signals less there, and the score falls",
    "ignored": "its signal tells of the situation, but the score does not fall",
    "beacon": "its signal does not tell of the situation, but the score falls",
    "silent": "its signal tells nothing, if it has one, and the score does not fall",
}
COMMUNICATING = ("calls", "inverted code")

_PERMUTATIONS = 499
_LEVEL = 0.01
_LEAST_BITS = 0.01
_LEAST_LOSS = 0.02  # as a share of the score


def measure_genome(episodes: EpisodeSet, score: Callable[[PyTree], np.ndarray]) -> Table:
    """One row of results. `score` maps outcomes to the main measure, [episodes]."""
    (played, others), names = play_conditions(episodes), communicating(episodes.env).situations
    scores = pd.DataFrame(
        {k: score(v) for k, v in ({"score": played.outcome} | others).items()}, dtype=float
    )
    lost = (scores.score - scores.off).dropna()
    row: Table = dict(scores.mean()) | {"loss": lost.mean(), "loss_error": lost.sem()}
    row["influence"] = _share(played.influence.sum(), played.messages.sum())

    live = np.broadcast_to(np.asarray(played.live)[..., None], played.sent.shape)
    said, situations = np.asarray(played.sent) * live, np.asarray(played.situations)
    sent = said > 0
    bits, null = information(said, situations, live, np.random.default_rng(episodes.seed))
    row |= {
        "bits": bits,
        "null_bits": null.mean(),
        "bits_p": (1 + (null >= bits).sum()) / (1 + len(null)),
    }
    for name, within in zip(names, np.moveaxis(situations, -1, 0), strict=True):
        for label, where in ((name, within & live), (f"not_{name}", ~within & live)):
            row[f"emits_{label}"] = _share((sent & where).sum(), where.sum())
    row["own_signals"] = _share((sent & played.chosen).sum(), sent.sum())

    tells = row["bits_p"] < _LEVEL and bits - null.mean() >= _LEAST_BITS
    listens = row["loss"] > _LEAST_LOSS * abs(row["score"])
    listens &= p_value(row["loss"], row["loss_error"], len(lost) - 1) / 2 < _LEVEL
    if tells and listens:
        is_call = row[f"emits_{names[0]}"] > row[f"emits_not_{names[0]}"]
        is_call |= len(np.unique(said[sent])) > 1  # then what it says may tell, and not how often
        return row | {"verdict": "calls" if is_call else "inverted code"}
    return row | {"verdict": "ignored" if tells else "beacon" if listens else "silent"}


def information(
    sent: np.ndarray, situations: np.ndarray, live: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The mutual information of a robot's signal and its situations, in bits, and its null.

    In the null, each episode's signals meet another episode's situations at the same decisions.
    That keeps what both owe to time alone. Each robot is measured apart, and they are averaged.
    """
    count, _, robots = sent.shape
    orders = np.array([np.arange(count), *(rng.permutation(count) for _ in range(_PERMUTATIONS))])
    kinds, bits = situations @ (1 << np.arange(situations.shape[-1])), np.zeros(len(orders))
    signals = np.unique(sent)
    for robot in range(robots):
        own, kind, counts = live[..., robot], kinds[..., robot], []
        for bit, each in itertools.product(signals, np.unique(kind)):
            # How often episode i has this signal while episode j is in this situation.
            together = (
                np.float32(own & (sent[..., robot] == bit)) @ np.float32(own & (kind == each)).T
            )
            counts.append(together[np.arange(count), orders].sum(axis=1, dtype=float))
        joint = np.reshape(counts, (len(signals), -1, len(orders)))
        joint /= np.maximum(joint.sum(axis=(0, 1)), 1)
        apart = joint.sum(axis=0, keepdims=True) * joint.sum(axis=1, keepdims=True)
        bits += special.rel_entr(joint, apart).sum(axis=(0, 1)) / np.log(2) / robots
    return float(bits[0]), bits[1:]


def _share(part: ArrayLike, whole: ArrayLike) -> float:
    return float(np.asarray(part) / np.asarray(whole)) if whole else np.nan
