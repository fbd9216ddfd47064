"""Champions of several runs in the same battles."""

from typing import Annotated

import jax
import numpy as np
import pandas as pd
from jax import Array
from pydantic import Field

from jaxcoevo.aliases import Values
from jaxcoevo.arrays import stack, take
from jaxcoevo.battle.files import build_network, load_network
from jaxcoevo.battle.game import objectives
from jaxcoevo.battle.network import Network
from jaxcoevo.battle.play import BattleScorer, battle_bits, fight, fitness_of
from jaxcoevo.battle.rules import OBJECTIVES, Rules
from jaxcoevo.inputs import Count, Index, Settings, parse
from jaxcoevo.report import counted
from jaxcoevo.report.comparisons import median_run
from jaxcoevo.runs.comparing import Condition, champions_in, measured
from jaxcoevo.runs.contents import Source
from jaxcoevo.runs.hardware.tiles import map_tiles
from jaxcoevo.runs.reports.comparisons import Measurements


class _Settings(Settings):
    episodes: Annotated[Count, Field(le=10_000)] = 300
    seed: Index = 0


def measure_conditions(
    conditions: dict[str, Condition], settings: Values, progress: bool
) -> Measurements:
    chosen, champions = (
        parse(_Settings, settings),
        champions_in(conditions, "battle", build_network),
    )
    (_, (_, rules)), *_ = next(iter(champions.values()))
    found = {}
    for label, each in champions.items():
        scores = _battles([network for _, (network, _) in each], rules, chosen)
        found[label] = measured(each, scores)
    how = (
        f"Every champion fought the same {counted(chosen.episodes, 'battle')}, under the first "
        "run's rules. Fitness is the damage dealt less the team's damage taken."
    )
    return Measurements(found, how)


def median_battle(source: Source, seed: int, episodes: int) -> int:
    """Which of a champion's first battles has its median fitness."""
    network, rules = load_network(source, seed)
    return median_run(
        pd.Series(_battles([network], rules, _Settings(episodes=episodes))["fitness"][0])
    )


def _battles(networks: list[Network], rules: Rules, chosen: _Settings) -> dict[str, np.ndarray]:
    """Scores, [networks, episodes], in the battles that `replay` shows."""
    rng = jax.vmap(battle_bits, (None, 0))(chosen.seed, np.arange(chosen.episodes))
    network, episode = np.indices((len(networks), chosen.episodes)).reshape(2, -1)
    shared, devices = (rules, stack(networks)), jax.local_devices()
    tile = BattleScorer(devices=devices).tile(len(network))
    scores = map_tiles(_fight_tile, shared, (network, rng[episode]), tile, devices)
    scores = scores.T.reshape(len(OBJECTIVES), len(networks), -1)
    return {"fitness": fitness_of(*scores), **dict(zip(OBJECTIVES, scores, strict=True))}


def _fight_tile(shared: tuple[Rules, Network], items: tuple[Array, Array], real: Array) -> Array:
    (rules, networks), (index, rng) = shared, items
    return objectives(fight(rules, take(networks, index), rng[None]))[:, 0].T
