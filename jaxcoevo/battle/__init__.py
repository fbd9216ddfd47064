"""Four evolved monsters against a scripted bot with a bat. `docs/battle.md` is the guide."""

from jaxcoevo.battle.files import load_network
from jaxcoevo.battle.game import Battle, is_over, objectives, observe, reset, step
from jaxcoevo.battle.network import Mutation, Network, behave, mutate, random_network
from jaxcoevo.battle.play import BattleScorer, fight, record
from jaxcoevo.battle.rules import OBJECTIVES, Rules

# These bring in pandas, SciPy and matplotlib, which would triple the time to import.
lazy from jaxcoevo.battle.animation import replay
lazy from jaxcoevo.battle.replication.comparing import measure_conditions
lazy from jaxcoevo.battle.replication.report import study_page
lazy from jaxcoevo.battle.replication.study import stored_job, study, sweep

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
    "measure_conditions",
    "mutate",
    "objectives",
    "observe",
    "random_network",
    "record",
    "replay",
    "reset",
    "step",
    "stored_job",
    "study",
    "study_page",
    "sweep",
]
