"""The keys of the config files of `jaxcoevo study battle` and `jaxcoevo sweep battle`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from jaxcoevo.aliases import Values
from jaxcoevo.battle.files import RuleSettings
from jaxcoevo.battle.network import Mutation
from jaxcoevo.battle.rules import EXPERT_GOALS
from jaxcoevo.inputs import Count, NonNegative, Number, Probability, Settings
from jaxcoevo.runs.planning import SweepKeys
from jaxcoevo.runs.settings.evolution import (
    MAX_POOL,
    Generations,
    NSGA2Settings,
    Population,
    SeedKeys,
    Seeds,
    SeedSettings,
)

_PUBLISHED = Mutation()

Method = Literal["nsga2", "tug_expert", "tug_minimum", "diversity", "tug_diversity"]
_USUAL: list[Method] = ["nsga2", "tug_expert", "tug_minimum", "diversity"]


class MutationSettings(Settings):
    splice: Probability = _PUBLISHED.splice
    link: Probability = _PUBLISHED.link
    perturb: Probability = _PUBLISHED.perturb
    std: NonNegative = _PUBLISHED.std


class ShapingSettings(NSGA2Settings):
    goals: Annotated[list[Number], Field(min_length=3, max_length=3)] = list(EXPERT_GOALS)  # noqa: RUF012


class BattleSettings(SeedSettings):
    """The keys that the study and a sweep share."""

    seeds: Seeds = 8
    population: Annotated[Population, Field(le=MAX_POOL // 2)] = 50  # parents
    generations: Generations = 100
    trials: Annotated[Count, Field(le=100)] = 3
    rules: RuleSettings = RuleSettings()
    mutation: MutationSettings = MutationSettings()
    nsga2: ShapingSettings = ShapingSettings()


class StudyConfig(BattleSettings):
    methods: Annotated[list[Method], Field(min_length=1)] = _USUAL


class MethodConfig(BattleSettings):
    method: Method = "nsga2"


class _Keys(SeedKeys, total=False):
    population: int | None
    generations: int | None
    trials: int | None
    rules: Values | None
    mutation: Values | None
    nsga2: Values | None


class StudyKeys(_Keys, total=False):
    methods: Sequence[str] | None


class MethodKeys(_Keys, SweepKeys, total=False):
    method: str | None
