"""The settings of foraging's commands, as a config file or keywords give them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

import pydantic
from pydantic import Field, StrictBool

from jaxcoevo.aliases import Table, Values
from jaxcoevo.experiments.settings import Steps, TeamKeys, TeamSettings
from jaxcoevo.forage.arenas import PAPER_FIELDS, PLANS, ArenaChoice, self_contained
from jaxcoevo.forage.checkpoint import SHIPPED, Checkpoint
from jaxcoevo.forage.commands.variation import Randomise
from jaxcoevo.forage.rule_sets import RuleChoice
from jaxcoevo.forage.worlds.base import World
from jaxcoevo.inputs import UNCHECKED, Count, Settings, set_in
from jaxcoevo.paths import as_path
from jaxcoevo.runs.planning import SweepKeys, SweepSettings
from jaxcoevo.runs.settings.config import Config
from jaxcoevo.runs.settings.evolution import Generations, Population

PAPER_2D_POPULATION = 128

Arenas = Annotated[list[Annotated[ArenaChoice, UNCHECKED]], Field(min_length=1)]
AnyArena = Annotated[ArenaChoice | None, UNCHECKED]
AnyRules = Annotated[RuleChoice, UNCHECKED]


def _listed(budgets: object) -> object:
    return [budgets] if isinstance(budgets, int) else budgets


Budgets = Annotated[list[Steps], Field(min_length=1), pydantic.BeforeValidator(_listed)]


class ForageConfig(Config):
    """How foraging's settings are read and merged."""

    shorthands: ClassVar[Mapping[str, str]] = {"rules": "base", "algorithm": "name"}
    indivisible: ClassVar[Collection[str]] = ("arena", "test_arena")

    @classmethod
    def locate(cls, values: Table, folder: Path) -> Table:
        def beside(name: object) -> object:
            if not isinstance(name, str) or name in PLANS or name in PAPER_FIELDS:
                return name
            file = folder / as_path(name)
            return str(file) if file.suffix or file.exists() else name

        if isinstance(start := values.get("from"), str) and (
            start not in SHIPPED or (folder / start).exists()
        ):
            values["from"] = str(folder / as_path(start))
        stages = values.get("curriculum")
        for table in [values, *(stages if isinstance(stages, list) else [])]:
            if isinstance(table, dict) and isinstance(table.get("arenas"), list):
                table["arenas"] = [beside(name) for name in table["arenas"]]
        vary = values["vary"] if isinstance(values.get("vary"), dict) else {}
        for key in ("arena", "arenas"):
            if isinstance(vary.get(key), list):
                vary[key] = [
                    [*map(beside, v)] if isinstance(v, list) else beside(v) for v in vary[key]
                ]
        if "test_arena" in values:
            values["test_arena"] = beside(values["test_arena"])
        return values


class Stage(Settings):
    """Generations of training on other arenas, before the run's own."""

    generations: Generations
    arenas: Arenas


class EvolveConfig(ForageConfig, TeamSettings):
    """The keys of `jaxcoevo evolve`'s config file."""

    population: Annotated[
        Population,
        Field(
            description=f"{TeamSettings().population}, or {PAPER_2D_POPULATION} in grid "
            "under the published rules"
        ),
    ] = TeamSettings().population
    world: str = "planar"
    rules: AnyRules = "default"
    surface: str = "slippery"
    arenas: Annotated[Arenas | None, Field(description="the three that are built in")] = None
    checkpoint: Annotated[Path | None, Field(alias="from")] = None
    swap_turns: StrictBool = False
    randomise: Randomise = Randomise()
    curriculum: Annotated[list[Stage], Field(max_length=100)] = []  # noqa: RUF012 (it is copied)


class EvolveKeys(TeamKeys, total=False):
    world: str | World | None
    rules: RuleChoice | None
    surface: str | None
    arenas: Sequence[ArenaChoice] | None
    checkpoint: Checkpoint | str | Path | None  # the config file's key `from`
    swap_turns: bool | None
    randomise: Values | None
    curriculum: Sequence[Values] | None


class SweepTests(SweepSettings):
    """The keys that a sweep's config file has beyond `evolve`'s."""

    test_world: str | None = None
    test_arena: AnyArena = None
    test_steps: Budgets | None = None
    test_episodes: Annotated[Count, Field(le=100_000)] = 512

    def record(self) -> Table:
        # In a list, so that an arena's own keys are not taken for settings.
        return super().record() | {
            "test_arena": self.test_arena and [self_contained(self.test_arena)]
        }


class ForageSweepKeys(EvolveKeys, SweepKeys, total=False):
    test_world: str | None
    test_arena: ArenaChoice | None
    test_steps: int | Sequence[int] | None
    test_episodes: int | None


def with_from(keywords: Values) -> Table:
    """The keyword `checkpoint` is the key `from`, which Python reserves."""
    return {
        "from" if key == "checkpoint" else key: value for key, value in set_in(keywords).items()
    }
