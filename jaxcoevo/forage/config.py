"""The settings of a foraging run, as a config file or keywords give them."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import jax
from pydantic import Field, StrictBool

from jaxcoevo.errors import InputError
from jaxcoevo.forage.arenas import (
    PAPER_2D_TRAINING,
    PAPER_FIELDS,
    PLANS,
    check_feasible,
    read_arena,
    self_contained,
)
from jaxcoevo.forage.checkpoint import (
    OWN,
    Checkpoint,
    HiddenSize,
    Origin,
    describe,
    digest,
    load_checkpoint,
)
from jaxcoevo.forage.controller import HIDDEN_SIZE, Pair, blank_pair, swap_turns
from jaxcoevo.forage.controllers import make_controller
from jaxcoevo.forage.episode import Task, make_task
from jaxcoevo.forage.feasibility import check_moves
from jaxcoevo.forage.fitness import COMPONENTS
from jaxcoevo.forage.own import fingerprints, name_fitness, name_world
from jaxcoevo.forage.partners import make_partners
from jaxcoevo.forage.play import default_tile
from jaxcoevo.forage.rules import (
    DEFAULT,
    RuleChoice,
    as_table,
    changes_in,
    is_paper_2d,
    make_rules,
    over_inherited,
    spell_out,
)
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.shaping import make_shaping
from jaxcoevo.forage.variation import Randomise, shifting
from jaxcoevo.forage.worlds import WORLDS, make_world
from jaxcoevo.forage.worlds.robot import HULL_RADIUS
from jaxcoevo.inputs import (
    Settings,
    blame,
    merge_changes,
    parse,
    set_in,
)
from jaxcoevo.runs.memory import require_memory, size_of
from jaxcoevo.runs.searches import make_search, settings_of
from jaxcoevo.runs.settings import OURS, PARTNERS, SHAPINGS, Generations, RunSettings, Tile

_PAPER_2D_POPULATION = 128
_FEW_EPISODES = 4096  # at once; they fit in any memory
_EPISODE_COPIES = 8  # a step's work, as a multiple of its state

Arenas = Annotated[list[Any], Field(min_length=1)]


class Stage(Settings):
    """Generations of training on other arenas, before the run's own."""

    generations: Generations
    arenas: Arenas


class EvolveConfig(RunSettings):
    """The keys of `jaxcoevo evolve`'s config file."""

    world: str = "planar"
    rules: Any = "default"
    surface: str = "slippery"
    arenas: Arenas | None = None
    checkpoint: Annotated[Path | None, Field(alias="from")] = None
    swap_turns: StrictBool = False
    controller: str = "gru"
    hidden_size: HiddenSize = HIDDEN_SIZE
    shared_brain: StrictBool = False
    randomise: Randomise = Randomise()
    curriculum: Annotated[list[Stage], Field(max_length=100)] = []  # noqa: RUF012 (it is copied)
    tile: Tile | None = None


# What a folder ran with if it was made before one of these keys existed.
IMPLIED = EvolveConfig().model_dump(
    mode="json", include={"algorithm", "shared_brain", "randomise", "curriculum"}
) | {"rules": dataclasses.asdict(DEFAULT)}


@dataclasses.dataclass(frozen=True)
class Plan:
    """A checked config, with its files read."""

    config: EvolveConfig
    task: Task
    arenas: list[Arena]
    founders: list[Checkpoint]  # none to start from scratch, one for all seeds, or one for each
    curriculum: list[tuple[int, list[Arena]]]
    own_algorithm: Any = None  # a user's evosax object
    own_fitness: Any = None
    own: dict[str, str] = dataclasses.field(default_factory=dict)  # names of a user's objects
    sources: dict[str, str] = dataclasses.field(default_factory=dict)  # and their fingerprints
    has_controller_object: bool = False

    def make_search(self) -> tuple[Any, Any]:
        """Return the algorithm and its params."""
        if self.config.algorithm.name in SHAPINGS:
            return make_shaping(self.config, self.task)
        if self.config.algorithm.name == PARTNERS:
            return make_partners(self.config)
        return make_search(self.config, self.blank, self.own_algorithm)

    @property
    def blank(self) -> _Blank:
        return _Blank(self.task.controller, 1 if self.config.shared_brain else 2)

    def record(self) -> dict[str, Any]:
        """Return all that decides the run's results, with every default written out."""
        config = self.config
        values = config.model_dump(mode="json", exclude={"checkpoint", "swap_turns", "tile"})
        values["ga"] |= dataclasses.asdict(config.ga.params(config.population))
        values["rules"] = spell_out(config.rules, config.world)
        values["arenas"] = config.arenas or usual_arenas(config.rules, config.world)
        pairs = [founder.pair for founder in self.founders]
        return values | {
            "from": digest(pairs) if pairs else None,
            "own": self.own,
            "sources": self.sources,
        }

    @property
    def remembered(self) -> dict[str, Any]:
        """What the record leaves out. A rule that was given carries to other worlds."""
        return set_in({"rules": self.carried_rules, "tile": self.config.tile})

    @property
    def carried_rules(self) -> dict[str, Any]:
        """The rules in one form, however they were given."""
        rules = self.config.rules
        table = merge_changes(changes_in(rules, self.config.world), as_table(rules))
        return json.loads(json.dumps(table, sort_keys=True))

    def origin(self, seed: int) -> Origin:
        config = self.config
        named = config.arenas != usual_arenas(config.rules, config.world) and config.arenas
        founders, place = self.founders, seed - config.first_seed
        return Origin(
            world=config.world,
            surface=config.surface,
            rules=self.carried_rules,
            arena=named[0] if named else None,
            seed=seed,
            ancestry=founders[place % len(founders)].line() if founders else [],
            controller=config.controller,
            hidden_size=config.hidden_size,
            own=self.own,
        )


@dataclasses.dataclass(frozen=True)
class _Blank:
    """Makes a genome of zeros. Equal ones share their compiled programs."""

    controller: Any
    brains: int

    def __call__(self) -> Pair:
        return {name: each[: self.brains] for name, each in blank_pair(self.controller).items()}


def usual_arenas(rules: RuleChoice, world: str) -> list[str]:
    return list(PAPER_2D_TRAINING if is_paper_2d(rules, world) else PLANS)


def arena_for(choice: Any, rules: RuleChoice, world: str, feasible: bool = True) -> Arena:
    """Load an arena that suits these rules and this world, and where success is `feasible`."""
    if isinstance(choice, str) and choice in PAPER_FIELDS and not is_paper_2d(rules, world):
        raise InputError(f"arena {choice} needs the grid world and the published rules")
    values = make_rules(rules, world)
    arena, sizes = read_arena(choice, values.arena), (HULL_RADIUS, HULL_RADIUS)
    if feasible:
        if world == "grid":
            check_moves(arena, values.grid)
            sizes = values.grid.obstacle_clearance, values.grid.edge_clearance
        # A user's own world may have smaller robots, or no solids at all.
        sizes = sizes if world in WORLDS else (0, 0)
        check_feasible(choice, arena, values.arena.food_radius, *sizes)
    return arena


def plan_run(values: Mapping[str, Any], is_new: bool = True) -> Plan:
    """Check a run's settings and read its files. Only a user's own code is compiled.

    A run that an earlier release has begun goes on, even if a new one like it would be refused.
    """
    start, checkpoint, given_population = values.get("from"), None, values.get("population")
    if isinstance(start, str | Path | Checkpoint):
        checkpoint = start if isinstance(start, Checkpoint) else load_checkpoint(start)
        start = "the checkpoint" if checkpoint is start else start
        values = {**_inherit(values, checkpoint.origin), "from": None}
    values, objects, names = _without_objects(values)
    if is_paper_2d(values.get("rules", "default"), values.get("world", "")):
        values = {"population": _PAPER_2D_POPULATION, **values}
    own = None if isinstance(values.get("algorithm", {}), Mapping) else values["algorithm"]
    if own is not None:
        fixed = settings_of(own)
        if given_population not in (None, fixed["population"]):
            raise InputError(f"population is not the algorithm's own, {fixed['population']}")
        values = {**values, **fixed}
    config = parse(EvolveConfig, values)
    controller = make_controller(objects.get("controller", config.controller), config.hidden_size)
    if not controller.shapes:
        raise InputError("this controller has no weights, so it cannot evolve")
    if checkpoint:
        with blame(start):
            (checkpoint := checkpoint.with_controller(controller)).network()
    if config.swap_turns:
        if checkpoint is None:
            raise InputError("swap_turns changes a checkpoint, but there is none to start from")
        checkpoint = dataclasses.replace(checkpoint, pair=swap_turns(checkpoint.pair))
    if config.world == "pybullet":
        raise InputError("the pybullet world is for evaluation only; evolve in planar or mjx")
    task = make_task(objects.get("world", config.world), config.rules, config.surface, controller)
    arenas = _arenas(
        config, task, config.arenas or usual_arenas(config.rules, config.world), is_new
    )
    curriculum = [
        (s.generations, _arenas(config, task, s.arenas, is_new)) for s in config.curriculum
    ]
    if config.randomise.friction and not hasattr(task.world, "surface"):
        raise InputError(f"randomise.friction needs physics; {config.world} has no friction")
    if (
        config.shared_brain
        and checkpoint
        and any((a != b).any() for a, b in checkpoint.pair.values())
    ):
        raise InputError(f"shared_brain needs one brain to start from, but {start} has two")
    stages = [_outliving_files(stage) for stage in config.curriculum]
    config = _outliving_files(config).model_copy(update={"curriculum": stages})
    if config.shared_brain and config.algorithm.name == PARTNERS:
        raise InputError("partners evolves two brains apart, so they cannot be a shared_brain")
    if len(config.nsga2.goals or COMPONENTS) != len(COMPONENTS):
        raise InputError(f"nsga2.goals needs one for each of {', '.join(COMPONENTS)}")
    if (fitness := objects.get("fitness")) is not None:
        if config.algorithm.name in SHAPINGS:
            raise InputError("NSGA-II selects on the rules' four components, not on your fitness")
        names["fitness"] = name_fitness(fitness, task, arenas[0])
    each = task.rules.training.episodes
    share = -(-config.seeds * config.scored * each // jax.device_count())
    for arena in [*arenas, *(arena for _, stage in curriculum for arena in stage)]:
        check_tile(task, arena, max(config.tile or default_tile(task, share), each))
    sources = fingerprints(set_in({key: objects[key] for key in names} | {"algorithm": own}))
    founders = [] if checkpoint is None else [checkpoint]
    plan = Plan(
        config,
        task,
        arenas,
        founders,
        curriculum,
        own,
        fitness,
        names,
        sources,
        "controller" in objects,
    )
    if config.algorithm.name not in OURS:
        plan.make_search()  # only evosax can say whether it accepts these settings
    return plan


def check_tile(task: Task, arena: Arena, episodes: int) -> None:
    """Refuse to play more episodes at once than the memory holds."""
    if episodes > _FEW_EPISODES:
        each = size_of(jax.eval_shape(task.reset, jax.random.key(0), arena, 1))
        # A CPU's devices share one memory, and an accelerator's each have their own.
        sharing = jax.local_device_count() if jax.default_backend() == "cpu" else 1
        needed = _EPISODE_COPIES * each * episodes * sharing
        require_memory(needed, "lower tile, or rules.training.episodes")


def _without_objects(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any], Any]:
    """Return settings with words in place of a user's objects, the objects, and their names."""
    plain = (str, int, float, list, dict, type(None))
    objects = {
        key: values[key]
        for key in ("world", "controller", "fitness")
        if not isinstance(values.get(key), plain)
    }
    values, names = {key: value for key, value in values.items() if key not in objects}, {}
    if "fitness" in values:
        raise InputError("fitness: should be a function; a config's rewards are rules.fitness")
    if "world" in objects:
        values["world"] = make_world(objects["world"]).name
        names["world"] = name_world(objects["world"])
    if "controller" in objects:
        objects["controller"] = make_controller(objects["controller"])
        values |= describe(objects["controller"])
        names |= values.pop("own", {})
    return values, objects, names


def check_world_given(origin: Origin, given: Mapping[str, Any]) -> None:
    """A user's world may bear the name of one of ours, which must not silently take its place."""
    if "world" in origin.own and "world" not in given:
        raise InputError(
            f"this pair evolved in your own world, {origin.own['world']}; in Python, pass it again "
            "as world=, or name another"
        )


def _arenas(config: EvolveConfig, task: Task, choices: list[Any], is_new: bool) -> list[Arena]:
    arenas = [arena_for(choice, config.rules, config.world, is_new) for choice in choices]
    reach = min(float(min(each.floor.half_width, each.floor.half_height)) for each in arenas)
    if is_new and config.randomise.arena_shift > reach:
        raise InputError(
            f"randomise.arena_shift is {config.randomise.arena_shift:g} m, but the walls are "
            f"{reach:.3g} m from the middle (are the units metres?)"
        )
    if task.rules.training.episodes < len(arenas):
        raise InputError(f"rules.training.episodes is fewer than the {len(arenas)} arenas")
    return [shifting(arena, config.randomise.arena_shift) for arena in arenas]


def _outliving_files(table: Any) -> Any:
    """Return settings that hold their arenas' contents, and no paths."""
    return table.model_copy(
        update={"arenas": table.arenas and [*map(self_contained, table.arenas)]}
    )


def _inherit(values: Mapping[str, Any], origin: Origin) -> dict[str, Any]:
    """Take unset conditions from a checkpoint. Sizes, episodes among them, are not conditions."""
    rules = as_table(origin.rules)
    rules["training"] = {k: v for k, v in rules.get("training", {}).items() if k != "episodes"}
    rules = over_inherited(values.get("rules", {}), rules)
    check_world_given(origin, values)
    if origin.controller == OWN and "controller" not in values:
        raise InputError("these weights are for a module of your own; pass it again as controller=")
    inherited = origin.model_dump(include={"world", "surface", "controller", "hidden_size"})
    return {**inherited, **values, "rules": rules}
