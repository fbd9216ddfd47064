"""The settings that an evolutionary run has in any domain."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self, TypedDict

import numpy as np
import pydantic
from pydantic import Field

from jaxcoevo.aliases import Values
from jaxcoevo.evolve import GAParams, NSGA2Params
from jaxcoevo.inputs import (
    MAX_INDEX,
    Count,
    Index,
    NonNegative,
    Number,
    Positive,
    Probability,
    Settings,
)
from jaxcoevo.runs.settings.config import Config

GA = "ga"  # the paper's algorithm
# NSGA-II and its shapings: whether each targets goals, and whether it rewards diversity.
SHAPINGS = {
    "nsga2": (False, False),
    "tug": (True, False),
    "diversity": (False, True),
    "tug_diversity": (True, True),
}
PARTNERS = "partners"  # two populations, each scored with a changing set from the other
OURS = (GA, *SHAPINGS, PARTNERS)
MAX_POOL = 4096  # of NSGA-II's parents and children, all pairs of which are compared
MAX_MEMBERS = 250_000  # over all seeds
MAX_GENERATIONS = 1_000_000

Generations = Annotated[Count, Field(le=MAX_GENERATIONS)]
ChampionRounds = Annotated[Index, Field(le=1000)]
Seeds = Annotated[Count, Field(le=MAX_MEMBERS)]
Tile = Annotated[Count, Field(le=2**20)]
Population = Annotated[Count, Field(ge=2)]

_PAPER, _SCHRUM = GAParams(), NSGA2Params()
_PAPER_POPULATION = 32
# evosax lists three algorithms under other names than their classes'.
_OTHER_NAMES = {"nsgaii": "nsga2", "discoveredes": "DES", "learnedes": "LES", "learnedga": "LGA"}


def plain_name(name: str) -> str:
    """Without letter case and punctuation."""
    return "".join(filter(str.isalnum, name)).lower()


def pair_table_bytes(parents: int) -> int:
    """Two copies of one seed's distances between all of NSGA-II's parents and children."""
    return 2 * 4 * (2 * parents) ** 2


class GASettings(Settings):
    """The genetic algorithm. Unset counts are the paper's, scaled down for a smaller population."""

    elites: Index | None = None
    parents: Count | None = None
    mutation_probability: Probability = _PAPER.mutation_probability
    mutation_std: NonNegative = _PAPER.mutation_std
    initial_std: NonNegative = 0.5  # of genes, from scratch
    checkpoint_std: NonNegative = 0.03  # added to a checkpoint, in all but the first member

    def params(self, population: int) -> GAParams:
        """Return the traced settings for a population of this size."""
        scale = min(1.0, population / _PAPER_POPULATION)
        elites = max(1, round(_PAPER.elites * scale)) if self.elites is None else self.elites
        parents = self.parents or round(_PAPER.parents * scale)
        return GAParams(elites, parents, self.mutation_probability, self.mutation_std)


class NSGA2Settings(Settings):
    """NSGA-II, and Targeting Unachieved Goals."""

    crowding: Literal["front", "pool"] = "front"
    goals: list[Number] | None = None  # each objective's first; its least score if unset
    averaging: Probability = _SCHRUM.averaging
    raising: Probability = _SCHRUM.raising

    def params(self, targeting: bool, diversifying: bool) -> NSGA2Params:
        return NSGA2Params(
            targeting=targeting,
            diversifying=diversifying,
            pool_crowding=self.crowding == "pool",
            goals=np.array(self.goals or np.nan),
            averaging=self.averaging,
            raising=self.raising,
        )


class AlgorithmSettings(Settings):
    """One of ours, which have tables of their own, or one of evosax's algorithms."""

    name: str = GA
    std: Positive = 0.1  # of mutations, at first
    learning_rate: Positive | None = None
    half_life: Count | None = None  # generations in which both of those halve
    weight_decay: NonNegative = 0.0
    params: dict[str, Number] = {}  # noqa: RUF012 (pydantic copies defaults)
    version: Literal[1, 2] = 2  # runs of formats 1 and 2 keep 1, without our corrections

    @pydantic.field_validator("name")
    @classmethod
    def _spell_ours(cls, name: str) -> str:
        known = {plain_name(each): each for each in OURS} | _OTHER_NAMES
        return known.get(plain_name(name), name)


class SeedSettings(Config):
    """Which independent runs are made."""

    seeds: Seeds = 1
    first_seed: Index = 0

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.first_seed, self.first_seed + self.seeds))

    @pydantic.model_validator(mode="after")
    def _check_last_seed(self) -> Self:
        if (last := self.first_seed + self.seeds - 1) > MAX_INDEX:
            raise ValueError(f"first_seed and seeds reach {last:,}; the last seed is {MAX_INDEX:,}")
        return self


class SeedKeys(TypedDict, total=False):
    """`SeedSettings` as keywords. In each such table, None leaves a key unset."""

    seeds: int | None
    first_seed: int | None


class PopulationKeys(SeedKeys, total=False):
    population: int | None
    champion_rounds: int | None
    ga: Values | None
    algorithm: str | Values | object  # a name, a table or an evosax object
    nsga2: Values | None
    partners: int | None


class PopulationSettings(SeedSettings):
    """Who evolves, and how."""

    shorthands: ClassVar[Mapping[str, str]] = {"algorithm": "name"}

    population: Population = _PAPER_POPULATION
    champion_rounds: ChampionRounds = 4
    ga: GASettings = GASettings()
    algorithm: AlgorithmSettings = AlgorithmSettings()
    nsga2: NSGA2Settings = NSGA2Settings()
    partners: Count = 3

    @pydantic.field_validator("algorithm", mode="before")
    @classmethod
    def _from_name(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str) else given

    @property
    def scored(self) -> int:
        """How many genomes a seed scores in a generation."""
        if self.algorithm.name == PARTNERS:
            return 2 * self.partners * self.population
        return self.population * (2 if self.algorithm.name in SHAPINGS else 1)

    def working_bytes(self, genome_bytes: int) -> int:
        """For the genomes that are scored, their copies in tiles, and any table of all pairs."""
        pairs = self.algorithm.name in SHAPINGS and pair_table_bytes(self.population)
        return self.seeds * (3 * genome_bytes * (self.scored - self.population) + pairs)

    @pydantic.model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.algorithm.name == PARTNERS and self.partners > self.population:
            raise ValueError(f"partners is more than the population of {self.population}")
        if self.seeds * self.scored > MAX_MEMBERS:
            raise ValueError(
                f"seeds × members scored is {self.seeds * self.scored:,}, over the limit of "
                f"{MAX_MEMBERS:,}; split the seeds over several runs with --first-seed"
            )
        if self.algorithm.name in SHAPINGS and 2 * self.population > MAX_POOL:
            raise ValueError(f"population is over NSGA-II's limit of {MAX_POOL // 2:,}")
        params = self.ga.params(self.population)
        if params.elites >= self.population:
            raise ValueError(
                f"ga.elites is {params.elites}, which leaves no room for children in a "
                f"population of {self.population}"
            )
        if params.parents > self.population:
            raise ValueError(
                f"ga.parents is {params.parents}, more than the population of {self.population}"
            )
        return self


class RunSettings(PopulationSettings):
    """One run of one or more seeds."""

    generations: Generations = 150
