"""Four evolved monsters against a scripted bot with a bat. `docs/battle.md` is the guide."""

from typing import TYPE_CHECKING

from jaxcoevo.battle.files import load_network
from jaxcoevo.battle.game import Battle, is_over, objectives, observe, reset, step
from jaxcoevo.battle.network import Mutation, Network, behave, mutate, random_network
from jaxcoevo.battle.play import BattleScorer, fight, record
from jaxcoevo.battle.rules import OBJECTIVES, Rules
from jaxcoevo.lazy import on_demand

if TYPE_CHECKING:
    from jaxcoevo.battle.animation import replay
    from jaxcoevo.battle.report import study_page
    from jaxcoevo.battle.shaping import study

__all__ = [
    "OBJECTIVES",
    "Battle",
    "BattleScorer",
    "Mutation",
    "Network",
    "Rules",
    "behave",
    "fight",
    "is_over",
    "load_network",
    "mutate",
    "objectives",
    "observe",
    "random_network",
    "record",
    "replay",
    "reset",
    "step",
    "study",
    "study_page",
]

__getattr__ = on_demand(__name__, replay="animation", study="shaping", study_page="report")
