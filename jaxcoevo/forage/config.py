"""The settings of a foraging run, as a config file or keywords give them."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, StrictBool

from jaxcoevo.errors import InputError
from jaxcoevo.forage.arenas import (
    PAPER_2D_TRAINING,
    PAPER_FIELDS,
    PLANS,
    load_arena,
    self_contained,
)
from jaxcoevo.forage.checkpoint import SHAPES, Checkpoint, Origin, load_checkpoint
from jaxcoevo.forage.controller import swap_turns
from jaxcoevo.forage.episode import Task, make_task
from jaxcoevo.forage.rules import (
    RuleChoice,
    as_table,
    is_paper_2d,
    make_rules,
    merge_changes,
    over_inherited,
    spell_out,
)
from jaxcoevo.forage.scene import Arena
from jaxcoevo.inputs import blame, parse, read_toml
from jaxcoevo.runs.settings import RunSettings, Tile

_PAPER_2D_POPULATION = 128

Arenas = Annotated[list[Any], Field(min_length=1)]


class EvolveConfig(RunSettings):
    """The keys of `jaxcoevo evolve`'s config file."""

    world: str = "planar"
    rules: Any = "default"
    surface: str = "slippery"
    arenas: Arenas | None = None
    checkpoint: Annotated[Path | None, Field(alias="from")] = None
    swap_turns: StrictBool = False
    tile: Tile | None = None


@dataclasses.dataclass(frozen=True)
class Plan:
    """A checked config, with its files read."""

    config: EvolveConfig
    task: Task
    arenas: list[Arena]
    founders: list[Checkpoint]  # none to start from scratch, one for all seeds, or one for each

    def record(self) -> dict[str, Any]:
        """Return all that decides the run's results, with every default written out."""
        config = self.config
        values = config.model_dump(mode="json", exclude={"checkpoint", "swap_turns", "tile"})
        values["ga"] |= dataclasses.asdict(config.ga.params(config.population))
        values["rules"] = spell_out(config.rules, config.world)
        values["arenas"] = config.arenas or usual_arenas(config.rules, config.world)
        if not self.founders:
            return values | {"from": None}
        weights = [founder.pair[name] for founder in self.founders for name in SHAPES]
        genes = b"".join(np.asarray(part, "<f4").tobytes() for part in weights)
        return values | {"from": f"sha256:{hashlib.sha256(genes).hexdigest()}"}

    def origin(self, seed: int) -> Origin:
        config = self.config
        arena = config.arenas[0] if config.arenas else None
        return Origin(
            world=config.world, surface=config.surface, rules=config.rules, arena=arena, seed=seed
        )


def read_config(path: str | Path | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a TOML file's settings under `overrides`, of which None means unset.

    Paths in the file are relative to it.
    """
    values: dict[str, Any] = {}
    if path is not None:
        with blame(path):
            values = read_toml(Path(path))

        def beside(name: Any) -> Any:
            is_file = isinstance(name, str) and name.lower().endswith(".json")
            return str(Path(path).parent / name) if is_file else name

        if isinstance(values.get("from"), str):
            values["from"] = str(Path(path).parent / values["from"])
        if isinstance(values.get("arenas"), list):
            values["arenas"] = [beside(name) for name in values["arenas"]]
        if "test_arena" in values:
            values["test_arena"] = beside(values["test_arena"])
    given = {key: value for key, value in overrides.items() if value is not None}
    if "rules" in given and "rules" in values:
        given["rules"] = merge_changes(as_table(values["rules"]), as_table(given["rules"]))
    return merge_changes(values, given)


def usual_arenas(rules: RuleChoice, world: str) -> list[str]:
    return list(PAPER_2D_TRAINING if is_paper_2d(rules, world) else PLANS)


def arena_for(choice: Any, rules: RuleChoice, world: str) -> Arena:
    """Load an arena, checking that it suits these rules and this world."""
    if isinstance(choice, str) and choice in PAPER_FIELDS and not is_paper_2d(rules, world):
        raise InputError(f"arena {choice} needs the grid world and the published rules")
    return load_arena(choice, make_rules(rules, world).arena)


def plan_run(values: Mapping[str, Any]) -> Plan:
    """Check a run's settings and read its files. Nothing is compiled."""
    start, checkpoint = values.get("from"), None
    if isinstance(start, str | Path):
        checkpoint = load_checkpoint(start)
        values = _inherit(values, checkpoint.origin)
    if is_paper_2d(values.get("rules", "default"), values.get("world", "")):
        values = {"population": _PAPER_2D_POPULATION, **values}
    config = parse(EvolveConfig, values)
    if config.swap_turns:
        if checkpoint is None:
            raise InputError("swap_turns changes a checkpoint, but there is none to start from")
        checkpoint = dataclasses.replace(checkpoint, pair=swap_turns(checkpoint.pair))
    if config.world == "pybullet":
        raise InputError("the pybullet world is for evaluation only; evolve in planar or mjx")
    task = make_task(config.world, config.rules, config.surface)
    choices = config.arenas or usual_arenas(config.rules, config.world)
    arenas = [arena_for(choice, config.rules, config.world) for choice in choices]
    if task.rules.training.episodes < len(arenas):
        raise InputError(f"rules.training.episodes is fewer than the {len(arenas)} arenas")
    if config.arenas:
        config = config.model_copy(update={"arenas": [self_contained(c) for c in choices]})
    return Plan(config, task, arenas, [] if checkpoint is None else [checkpoint])


def _inherit(values: Mapping[str, Any], origin: Origin) -> dict[str, Any]:
    """Take unset conditions from a checkpoint. Sizes, episodes among them, are not conditions."""
    rules = as_table(origin.rules)
    rules["training"] = {k: v for k, v in rules.get("training", {}).items() if k != "episodes"}
    rules = over_inherited(values.get("rules", {}), rules)
    return {"world": origin.world, "surface": origin.surface, **values, "rules": rules}
