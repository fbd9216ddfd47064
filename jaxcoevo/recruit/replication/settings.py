"""The keys of `jaxcoevo study recruit`'s config file."""

from typing import Annotated, Self

import pydantic
from pydantic import Field

from jaxcoevo.aliases import Table, Values
from jaxcoevo.inputs import Count
from jaxcoevo.runs.settings.evolution import Generations, Population, SeedKeys, Seeds, SeedSettings


class StudyConfig(SeedSettings):
    seeds: Seeds = 8  # with the channel, and again without it
    compass_seeds: Seeds = 4
    population: Population = 48
    generations: Generations = 150
    physics_generations: Generations = 8
    episodes: Annotated[Count, Field(le=10_000)] = 6
    test_episodes: Annotated[Count, Field(ge=20, le=4096)] = 256
    task: Table = {}  # noqa: RUF012 (pydantic copies defaults)

    @pydantic.model_validator(mode="after")
    def _check_task(self) -> Self:
        for key in self.task.keys() & {"world", "muted", "compass"}:
            raise ValueError(f"task.{key} is what the study itself varies")
        return self


class StudyKeys(SeedKeys, total=False):
    compass_seeds: int | None
    population: int | None
    generations: int | None
    physics_generations: int | None
    episodes: int | None
    test_episodes: int | None
    task: Values | None
