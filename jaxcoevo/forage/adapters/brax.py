"""Foraging as a Brax `Env`."""

from jaxcoevo.experiments.adapters.brax import BraxAdapter
from jaxcoevo.forage.adapters import Foraging


class ForageBraxEnv(Foraging, BraxAdapter):
    """The reward is the pair's fitness for each decision, times `reward_scale`."""
