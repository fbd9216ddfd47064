"""Check the settings of a foraging run, and read its files."""

import dataclasses
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import cast

import jax

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.custom import CustomObjects, is_object, separate_objects
from jaxcoevo.experiments.limits import check_trainable
from jaxcoevo.experiments.plan import Plan
from jaxcoevo.forage.arenas import (
    ArenaChoice,
    arena_for,
    is_custom_arena,
    self_contained,
    usual_arenas,
)
from jaxcoevo.forage.checkpoint import (
    Checkpoint,
    Origin,
    check_world_given,
    digest,
    load_checkpoint,
    parse_checkpoint,
)
from jaxcoevo.forage.commands.settings import PAPER_2D_POPULATION, EvolveConfig, Stage
from jaxcoevo.forage.commands.unread import unread_in_training
from jaxcoevo.forage.commands.variation import shifting
from jaxcoevo.forage.controllers import CONTROLLERS, Pair, swap_turns
from jaxcoevo.forage.env import ForageEnv
from jaxcoevo.forage.episode import Task, make_task
from jaxcoevo.forage.rule_sets import (
    RULE_SETS,
    as_table,
    base_of,
    changes_in,
    is_paper_2d,
    over_inherited,
    spell_out,
)
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.scoring import PairScorer, make_scorer
from jaxcoevo.forage.worlds import WORLDS, make_world, traits
from jaxcoevo.inputs import digest_of, error_context, merge_changes, parse
from jaxcoevo.robots.catalogue import CUSTOM
from jaxcoevo.runs.settings.unread import Unread
from jaxcoevo.runs.storage.folder import START_FILE
lazy from jaxcoevo.runs.job import Job


@dataclasses.dataclass(frozen=True)
class ForagePlan(Plan):
    config: EvolveConfig
    scorer: PairScorer
    start_pairs: list[Checkpoint]  # none to start from scratch, one for all seeds, or one for each
    knows_ancestry: bool = True

    @property
    def domain(self) -> str:
        return "forage"

    @property
    def task(self) -> Task:
        return self.scorer.env.task

    @property
    def start_genomes(self) -> list[Pair]:
        return [start.pair for start in self.start_pairs]

    @property
    def has_objects(self) -> bool:
        return super().has_objects or has_custom_arena(self.record())

    @property
    def may_change(self) -> Collection[str]:
        return (*super().may_change, "from")

    @property
    def remembered(self) -> Table:
        """A rule that was given carries to other worlds."""
        return {"rules": self.carried_rules} | super().remembered

    @property
    def carried_rules(self) -> Table:
        """The rules in one form, however they were given."""
        rules = self.config.rules
        table = merge_changes(changes_in(rules, self.config.world), as_table(rules))
        return json.loads(json.dumps(table, sort_keys=True))

    def record(self) -> Table:
        config, values = self.config, super().record()
        del values["checkpoint"], values["swap_turns"]
        return values | {
            "rules": spell_out(config.rules, config.world),
            "arenas": config.arenas or usual_arenas(config.rules, config.world),
            "from": digest(self.start_genomes) if self.start_pairs else None,
        }

    def check_stored(self, stored: Values) -> None:
        super().check_stored(stored)
        pairs = self.start_genomes[: stored["seeds"]]  # added seeds may bring their own
        if stored["from"] is None and pairs:
            raise InputError("started from scratch; leave out --from, or choose a new folder")
        if stored["from"] not in (None, digest(pairs)):
            raise InputError(
                f"started from other weights, kept in its {START_FILE}; leave out --from and "
                "--swap-turns to resume it, or choose a new folder"
            )

    def unread(self) -> Unread:
        return unread_in_training(self.task, self.custom.given) | super().unread()

    def job(self, label: str) -> Job:
        job, base = super().job(label), base_of(self.config.rules)
        return dataclasses.replace(
            job,
            label=f"{job.label} ({base} rules)",
            versions=job.versions | {"rules": f"{base} {RULE_SETS[base]}"},
            start_file=self.start_pairs[0].to_json() if len(self.start_pairs) == 1 else None,
        )

    def serialise(self, genome: Pair, seed: int) -> str:
        return Checkpoint(self.scorer.team.assign(genome), self.origin(seed)).to_json()

    def parse(self, text: str) -> Pair:
        return parse_checkpoint(text).pair

    def origin(self, seed: int) -> Origin:
        config, starts = self.config, self.start_pairs
        named = config.arenas != usual_arenas(config.rules, config.world) and config.arenas
        ancestry = starts[(seed - config.first_seed) % len(starts)].line() if starts else []
        return Origin(
            world=config.world,
            surface=config.surface,
            rules=self.carried_rules,
            arena=cast("str | Table", named[0]) if named else None,
            seed=seed,
            ancestry=ancestry if self.knows_ancestry else None,
            controller=config.controller,
            hidden_size=config.hidden_size,
            own=self.custom.names,
        )


def has_custom_arena(record: Values) -> bool:
    return any(
        is_custom_arena(a) for each in (record, *record["curriculum"]) for a in each["arenas"]
    )


def plan_run(values: Values, is_new: bool = True) -> ForagePlan:
    """Only a user's own code is compiled. Unless it `is_new`, a hopeless run is let through."""
    start, checkpoint = values.get("from"), None
    if isinstance(start, str | Path | Checkpoint):
        checkpoint = start if isinstance(start, Checkpoint) else load_checkpoint(start)
        start = "the checkpoint" if checkpoint is start else start
        values = {**_inherit(values, checkpoint.origin), "from": None}
    values, custom = _separate_world(*separate_objects(values, CONTROLLERS))
    if is_paper_2d(values.get("rules", "default"), str(values.get("world"))):
        values = {"population": PAPER_2D_POPULATION, **values}
    config = parse(EvolveConfig, values)
    controller = CONTROLLERS.make(
        custom.given.get("controller", config.controller), config.hidden_size
    )
    if checkpoint:
        with error_context(start):
            (checkpoint := checkpoint.with_controller(controller)).network()
        if config.swap_turns:
            checkpoint = dataclasses.replace(checkpoint, pair=swap_turns(checkpoint.pair))
        if config.shared_brain and any((a != b).any() for a, b in checkpoint.pair.values()):
            raise InputError(f"shared_brain needs one brain to start from, but {start} has two")
    elif config.swap_turns:
        raise InputError("swap_turns changes a checkpoint, but there is none to start from")
    check_trainable(traits(world := custom.given.get("world", config.world)))
    task = make_task(world, config.rules, config.surface, controller)
    if config.randomise.friction and not traits(task.world).surface:
        raise InputError(f"randomise.friction needs physics; {config.world} has no friction")
    arenas = _arenas(
        config, task, config.arenas or usual_arenas(config.rules, config.world), is_new
    )
    stages = [(s.generations, _arenas(config, task, s.arenas, is_new)) for s in config.curriculum]
    custom = custom.with_fitness_checked(ForageEnv(task, arenas[0]))
    scorer = make_scorer(
        task,
        arenas,
        config.tile,
        jax.devices(),
        config.randomise.friction,
        stages,
        custom.given.get("fitness"),
    )
    curriculum = [_outliving_files(stage) for stage in config.curriculum]
    config = _outliving_files(config).model_copy(update={"curriculum": curriculum})
    return ForagePlan(config, scorer, custom, [checkpoint] if checkpoint else []).check()


def _separate_world(values: Table, custom: CustomObjects) -> tuple[Table, CustomObjects]:
    if not is_object(values.get("world")):
        return values, custom
    world = make_world(values["world"])
    name = f"{type(world).__qualname__} #{digest_of(jax.tree.leaves(world))[:8]}"
    # Where it extends one of ours, our constants may change without making it another world.
    bases = {vars(kind).get("name") for kind in type(world).__mro__}
    usual = [make_world(each) for each in WORLDS if each in bases]
    custom = dataclasses.replace(custom.plus("world", world, name), usual=usual)
    return values | {"world": world.name}, custom


def _arenas(
    config: EvolveConfig, task: Task, choices: Sequence[ArenaChoice], is_new: bool
) -> list[Arena]:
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


def _outliving_files[T: (EvolveConfig, Stage)](table: T) -> T:
    """Return settings that hold their arenas' contents, and no paths."""
    return table.model_copy(
        update={"arenas": table.arenas and [self_contained(each) for each in table.arenas or ()]}
    )


def _inherit(values: Values, origin: Origin) -> Table:
    """Take unset conditions from a checkpoint. Sizes, episodes among them, are not conditions."""
    rules = as_table(origin.rules)
    rules["training"] = {k: v for k, v in rules.get("training", {}).items() if k != "episodes"}
    check_world_given(origin, values)
    if origin.controller == CUSTOM and "controller" not in values:
        raise InputError("these weights are for a module of your own; pass it again as controller=")
    inherited = origin.model_dump(include={"world", "surface", "controller", "hidden_size"})
    return {**inherited, **values, "rules": over_inherited(values.get("rules", {}), rules)}
