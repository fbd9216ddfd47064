"""Foraging as a PettingZoo `ParallelEnv`."""

from jaxcoevo.experiments.adapters.pettingzoo import PettingZooAdapter
from jaxcoevo.forage.adapters import Foraging


class ForageParallelEnv(Foraging, PettingZooAdapter):
    """Both robots get the pair's fitness for each decision, times `reward_scale`."""

    metadata = PettingZooAdapter.metadata | {"name": "jaxcoevo_forage_v0"}
