"""Foraging as a JaxMARL `MultiAgentEnv`."""

from jaxcoevo.experiments.adapters.jaxmarl import JaxMARLAdapter
from jaxcoevo.forage.adapters import Foraging


class ForageMultiAgentEnv(Foraging, JaxMARLAdapter):
    """Both robots get the pair's fitness for each decision, times `reward_scale`."""
