"""The settings of a search for bodies, and of PPO."""

from typing import Annotated, Literal

from pydantic import Field, StrictBool

from jaxcoevo.inputs import Count, NonNegative, Positive, Settings
from jaxcoevo.morphology.kinds import KindName
from jaxcoevo.runs.settings.evolution import Seeds, SeedSettings

Method = Literal["tame", "random", "ranked", "variance", "distance", "reward", "reward_ppo"]
METHODS: dict[Method, str] = {
    "tame": "TAME",
    "random": "Random",
    "ranked": "Ranked only",
    "variance": "Variance",
    "distance": "Distance",
    "reward": "Task reward",
    "reward_ppo": "Task reward by PPO",
}

_Bodies = Annotated[Count, Field(le=10_000)]
_Epochs = Annotated[Count, Field(le=1000)]


class PPOSettings(Settings):
    """The defaults are a quick look. The published values are in `scripts/morphology`."""

    steps: Count = 100_000  # for each task
    hidden_size: Annotated[Count, Field(le=2048)] = 64
    learning_rate: Positive = 1e-3
    entropy: NonNegative = 1e-3
    epochs: _Epochs = 4


class SearchSettings(SeedSettings):
    kind: KindName = "walker2d"
    seeds: Annotated[Seeds, Field(le=1000)] = 3
    population: _Bodies = 48  # at first
    mutants: _Bodies = 24  # in each later generation
    generations: Annotated[Count, Field(le=1000)] = 8
    episodes: Annotated[Count, Field(ge=2, le=4096)] = 32  # of each body
    epochs: _Epochs | None = None  # of the classifier in each generation; the kind's if unset
    ranking_epochs: _Epochs = 30  # in all, for the method "ranked"
    reset_every: Count = 12  # generations
    state_noise: StrictBool = True
    joint_correction: StrictBool = True
    ppo: PPOSettings = PPOSettings()

    @property
    def bodies(self) -> int:
        """How many each method looks at."""
        return self.population + self.mutants * (self.generations - 1)
