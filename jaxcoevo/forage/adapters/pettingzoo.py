"""Foraging as a PettingZoo `ParallelEnv`."""

from typing import Unpack

from jax import Array

from jaxcoevo.experiments.adapters.pettingzoo import PettingZooAdapter
from jaxcoevo.forage.adapters import REWARD_SCALE, EnvChoice, arrivals, choose_env
from jaxcoevo.forage.episode import Episode


class ForageParallelEnv(PettingZooAdapter):
    """Both robots get the pair's fitness for each decision, times `reward_scale`."""

    metadata = PettingZooAdapter.metadata | {"name": "jaxcoevo_forage_v0"}

    def __init__(
        self,
        *,
        steps: int | None = None,
        reward_scale: float = REWARD_SCALE,
        **choice: Unpack[EnvChoice],
    ) -> None:
        super().__init__(choose_env(**choice), steps, reward_scale)

    def infos(self, state: Episode) -> dict[str, Array]:
        return arrivals(state)
