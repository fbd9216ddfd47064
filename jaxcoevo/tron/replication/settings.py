"""The keys of the config files of `jaxcoevo study tron` and `jaxcoevo sweep tron`."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import pydantic
from pydantic import Field

from jaxcoevo.aliases import Values
from jaxcoevo.inputs import Count, Index, Settings
from jaxcoevo.runs.planning import SweepKeys
from jaxcoevo.runs.settings.evolution import Generations, SeedKeys, Seeds, SeedSettings
from jaxcoevo.tron.text import Width

TOP = 10  # the programs of a run that are scored, or frozen


class Group(Settings):
    """A training set."""

    trainers: Annotated[Count, Field(le=1000)]
    fixed: Index = 0


class Groups(Settings):
    A: Group = Group(trainers=25)
    B: Group = Group(trainers=100)
    C: Group = Group(trainers=25, fixed=15)


class TronSettings(SeedSettings):
    """The keys that the study and a sweep share."""

    seeds: Seeds = 10
    population: Annotated[Count, Field(ge=TOP, le=100_000)] = 250
    generations: Generations = 60
    width: Width = 48


class StudyConfig(TronSettings):
    methods: Annotated[list[Literal["A", "B", "C"]], Field(min_length=1)] = ["A", "B", "C"]  # noqa: RUF012
    groups: Groups = Groups()
    frozen_runs: Annotated[Count, Field(le=100)] = 9
    frozen_generations: Generations = 100
    score_every: Count = 5

    @pydantic.model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for name in {"A", *self.methods}:
            group = getattr(self.groups, name)
            if not 0 < group.trainers - group.fixed <= self.population:
                raise ValueError(
                    f"groups.{name}: its trainers less its fixed ones should be from 1 to the "
                    f"population, {self.population}"
                )
            if group.fixed > TOP * self.frozen_runs:
                raise ValueError(f"groups.{name}.fixed is more than {TOP} × frozen_runs")
        return self


class MethodConfig(TronSettings):
    """One training set, all of which changes."""

    trainers: Annotated[Count, Field(le=1000)] = Groups().A.trainers

    @pydantic.model_validator(mode="after")
    def _check_trainers(self) -> Self:
        if self.trainers > self.population:
            raise ValueError(f"trainers is more than the population, {self.population}")
        return self


class _Keys(SeedKeys, total=False):
    population: int | None
    generations: int | None
    width: int | None


class StudyKeys(_Keys, total=False):
    methods: Sequence[str] | None
    groups: Values | None
    frozen_runs: int | None
    frozen_generations: int | None
    score_every: int | None


class MethodKeys(_Keys, SweepKeys, total=False):
    trainers: int | None
