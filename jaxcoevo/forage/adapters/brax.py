"""Foraging as a Brax `Env`."""

from typing import Unpack

from jaxcoevo.experiments.adapters.brax import BraxAdapter
from jaxcoevo.forage.adapters import REWARD_SCALE, EnvChoice, choose_env


class ForageBraxEnv(BraxAdapter):
    """The reward is the pair's fitness for each decision, times `reward_scale`."""

    def __init__(
        self,
        *,
        steps: int | None = None,
        reward_scale: float = REWARD_SCALE,
        **choice: Unpack[EnvChoice],
    ) -> None:
        super().__init__(choose_env(**choice), steps, reward_scale)
