"""The keys of `jaxcoevo study morphology` and `jaxcoevo sweep morphology`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from jaxcoevo.aliases import Values
from jaxcoevo.morphology.settings import METHODS, Method, SearchSettings
from jaxcoevo.runs.planning import SweepKeys
from jaxcoevo.runs.settings.evolution import SeedKeys


class StudyConfig(SearchSettings):
    methods: Annotated[list[Method], Field(min_length=1)] = list(METHODS)[:-1]


class MethodConfig(SearchSettings):
    """One of the methods that evolve."""

    method: Literal["tame", "variance", "distance", "reward", "reward_ppo"] = "tame"


class _Keys(SeedKeys, total=False):
    kind: str | None
    population: int | None
    mutants: int | None
    generations: int | None
    episodes: int | None
    epochs: int | None
    ranking_epochs: int | None
    reset_every: int | None
    state_noise: bool | None
    joint_correction: bool | None
    ppo: Values | None


class StudyKeys(_Keys, total=False):
    methods: Sequence[str] | None


class MethodKeys(_Keys, SweepKeys, total=False):
    method: str | None
