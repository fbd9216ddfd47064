"""The keys of `jaxcoevo study forage`'s config file."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from jaxcoevo.experiments.settings import Steps
from jaxcoevo.forage.arenas import USUAL_ARENA, ArenaChoice
from jaxcoevo.forage.commands.settings import AnyRules, Arenas, ForageConfig
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.rule_sets import RuleChoice
from jaxcoevo.inputs import UNCHECKED, Count, Index
from jaxcoevo.runs.settings.evolution import (
    ChampionRounds,
    Generations,
    Population,
    PopulationKeys,
    PopulationSettings,
)

QUICK_POPULATION, QUICK_EPISODES = 256, 3  # under the default rules


class StudyConfig(ForageConfig, PopulationSettings):
    seeds: Count = 4
    population: Annotated[Population, Field(description=f"{QUICK_POPULATION}, or the paper's")] = (
        PopulationSettings().population
    )
    champion_rounds: ChampionRounds = 6
    rules: AnyRules = "default"
    surface: str = "slippery"
    arenas: Arenas | None = None
    grid_generations: Generations = 40
    physics_generations: Generations = 45
    test_arena: Annotated[ArenaChoice, UNCHECKED] = USUAL_ARENA
    test_steps: Annotated[Steps, Field(ge=ROBOT.steps_per_decision, le=100_000)] = 6000
    test_episodes: Annotated[Count, Field(le=1_000_000)] = 512
    mjx_episodes: Annotated[Index, Field(le=1_000_000)] = 32  # 0 leaves that world out


class StudyKeys(PopulationKeys, total=False):
    rules: RuleChoice | None
    surface: str | None
    arenas: Sequence[ArenaChoice] | None
    grid_generations: int | None
    physics_generations: int | None
    test_arena: ArenaChoice | None
    test_steps: int | None
    test_episodes: int | None
    mjx_episodes: int | None
