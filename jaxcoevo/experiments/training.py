"""`evolve` and `sweep` for any task, which needs no code but its `Env`."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self, Unpack

import jax
from pydantic import Field

from jaxcoevo.aliases import Table, Values
from jaxcoevo.domains import CUSTOM_DOMAIN
from jaxcoevo.errors import InputError
from jaxcoevo.evolve import Scorer
from jaxcoevo.experiments.custom import is_object, separate_objects
from jaxcoevo.experiments.genomes import (
    Loaded,
    check_senses,
    read_genomes,
    senses_of,
    weights_in,
    weights_text,
)
from jaxcoevo.experiments.lineups import Member
from jaxcoevo.experiments.plan import Plan, TeamPlanner
from jaxcoevo.experiments.selection import TeamScorer
from jaxcoevo.experiments.settings import TeamKeys, TeamSettings
from jaxcoevo.experiments.tasks import TASK_NAME, TaskChoice, TaskMaker
from jaxcoevo.inputs import (
    Count,
    digest_of,
    error_context,
    merge_changes,
    parse,
    parse_json,
    read_text,
    set_in,
    suggest,
)
from jaxcoevo.paths import as_path
from jaxcoevo.robots.catalogue import controllers_for
from jaxcoevo.robots.controllers import ByRole, Weights
from jaxcoevo.robots.scoring import PopulationScorer
from jaxcoevo.robots.teams import make_team
from jaxcoevo.runs.champions import file_values
from jaxcoevo.runs.hardware import hosts
from jaxcoevo.runs.picking import Which
from jaxcoevo.runs.planning import SweepKeys, evolve_in
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings.evolution import PARTNERS, SHAPINGS
from jaxcoevo.runs.settings.unread import Unread
from jaxcoevo.runs.storage.folder import read_manifest
lazy from jaxcoevo.runs.driver import Run
lazy from jaxcoevo.runs.job import Job
lazy from jaxcoevo.runs.sweeps import Sweep, sweep_in


class EnvConfig(TeamSettings):
    episodes: Annotated[Count, Field(le=10_000)] = 6  # for each member in each generation
    teammates: Literal["own", "drawn"] = "own"  # a genome is a whole team, or one robot of a team
    selection: Literal["team", "individual"] = "team"  # whose reward is a genome's fitness
    task: Table = {}  # noqa: RUF012 (pydantic copies defaults)
    checkpoint: Annotated[Path | None, Field(alias="from")] = None

    @classmethod
    def locate(cls, values: Table, folder: Path) -> Table:
        start = values.get("from")
        return values | ({"from": str(folder / as_path(start))} if isinstance(start, str) else {})


class EnvKeys(TeamKeys, total=False):
    episodes: int | None
    teammates: str | None
    selection: str | None
    task: Values | None  # the keywords of the function that makes the `Env`
    checkpoint: str | Path | None  # the config file's key `from`


class EnvSweepKeys(EnvKeys, SweepKeys, total=False):
    pass


def evolve(
    env: TaskChoice,
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[EnvKeys],
) -> Run:
    """Evolve the robots of `env` in the folder `out`, or resume the same run there."""
    return evolve_in(_Planner(TaskMaker.of(env)), out, config, settings, Watch(progress, callback))


def sweep(
    env: TaskChoice,
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[EnvSweepKeys],
) -> Sweep:
    """`evolve` at every combination of `vary`, which maps dotted keys to lists of values."""
    return sweep_in(_Planner(TaskMaker.of(env)), out, config, settings, Watch(progress, callback))


def stored_job(maker: TaskMaker, folder: Path, objects: Values) -> Job:
    """The job that made a run folder, given any of the user's `objects` again."""
    manifest = read_manifest(folder)
    with error_context(folder):
        values = _Planner(maker).over_stored(manifest.config, manifest.remembered, objects)
        return plan_task(maker, values).job("")


@dataclasses.dataclass(frozen=True)
class TaskPlan(Plan):
    config: EnvConfig
    maker: TaskMaker
    starts: Sequence[Loaded]  # none to start from scratch, one for all seeds, or one for each

    @property
    def domain(self) -> str:
        return self.maker.domain

    @property
    def start_genomes(self) -> list[Weights]:
        brains = self.blank.brains
        return [
            {k: v.repeat(brains // len(v), axis=0) for k, v in s.genome.items()}
            for s in self.starts
        ]

    @property
    def score(self) -> Scorer:
        kind = self.config.teammates == "drawn", self.config.selection == "individual"
        return TeamScorer(self.scorer, *kind) if any(kind) else self.scorer

    def check(self) -> Self:
        config, scorer, name = self.config, self.scorer, self.config.algorithm.name
        count = scorer.env.num_agents
        if config.teammates == "drawn":
            if not config.shared_brain or isinstance(scorer.team.controller, ByRole):
                raise InputError(
                    "drawn teammates are alike: they need one controller and shared_brain"
                )
            if config.population % count:
                raise InputError(
                    f"population should be a multiple of {count}, to be dealt into teams "
                    f"(got {config.population})"
                )
        if config.selection == "individual":
            if scorer.custom_fitness or (name in SHAPINGS and scorer.env.objectives):
                raise InputError("individual selection reads each robot's own reward, and no other")
            has_roles = any(scorer.team.roles) and not config.shared_brain
            if name != PARTNERS and (has_roles or isinstance(scorer.team.controller, ByRole)):
                raise InputError(
                    "one genome holds all of this team's roles, so they cannot be selected apart; "
                    "set shared_brain, or for two roles use the algorithm partners"
                )
        return super().check()

    @property
    def may_change(self) -> Collection[str]:
        return (*super().may_change, "from")

    @property
    def remembered(self) -> Table:
        return super().remembered | set_in({TASK_NAME: self.maker.name})

    def record(self) -> Table:
        values = super().record()
        del values["checkpoint"]
        return values | {"from": self._digest(len(self.starts))}

    def check_stored(self, stored: Values) -> None:
        super().check_stored(stored)
        if stored.get("from") != self._digest(stored["seeds"]):  # added seeds may bring their own
            raise InputError(
                "did not start from these weights; leave out --from, or choose a new folder"
            )

    def unread(self) -> Unread:
        return super().unread() | self.maker.unread(self.config.task)

    def job(self, label: str) -> Job:
        job, version = super().job(label), self.maker.version
        kept = self.starts[0] if len(self.starts) == 1 else None
        return dataclasses.replace(
            job,
            versions=job.versions | ({"rules": f"{self.domain} {version}"} if version else {}),
            start_file=kept and weights_text(self.domain, kept.values, kept.genome),
        )

    def serialise(self, genome: Weights, seed: int) -> str:
        described = controllers_for(self.scorer.env).describe(self.scorer.team.controller)
        if self.domain == CUSTOM_DOMAIN:  # whose author may edit it
            described |= {"senses": senses_of(self.scorer.env)}
        return weights_text(
            self.domain, {"seed": seed, "task": self.config.task, **described}, genome
        )

    def parse(self, text: str) -> Weights:
        return weights_in(parse_json(text))

    def _digest(self, count: int) -> str | None:
        return digest_of(jax.tree.leaves(self.start_genomes[:count])) if self.starts else None


def plan_task(maker: TaskMaker, values: Values, starts: Sequence[Loaded] = ()) -> TaskPlan:
    """Check a run's settings. Those that are unset come from its first start, and then the task."""
    values = maker.nested(values, EnvConfig.model_fields)
    if isinstance(start := values.pop("from", None), str | Path):
        path, objects = as_path(start), {k: v for k, v in values.items() if is_object(v)}
        starts = read_genomes(maker, path, Which(), lambda: stored_job(maker, path, objects))
    elif isinstance(start, Loaded):
        starts = [start]
    elif start is not None:
        raise InputError(f"from: should be a file or a run folder (got {start!r:.60})")
    if starts:
        (_, origin, genome), *_ = starts
        inherited = {
            key: origin[key] for key in ("task", "controller", "hidden_size") if key in origin
        }
        is_shared = all(len(each) == 1 for each in genome.values())
        values = merge_changes(inherited | {"shared_brain": is_shared}, values)
        if values["shared_brain"] and not is_shared:
            raise InputError("shared_brain needs one brain to start from, and this has several")
    values = merge_changes(maker.defaults, values)
    if values.get("teammates") == "drawn":
        values.setdefault("shared_brain", True)
    env, task = maker.make(values.get("task", {}))
    controllers = controllers_for(env)
    values, custom = separate_objects(values | {"task": task}, controllers)
    for key in values.keys() - EnvConfig.model_fields.keys():
        known = [*maker.settings.model_fields, *EnvConfig.model_fields, "from"]
        raise InputError(f"unknown key {key!r}; {suggest(key, known)}")
    if maker.domain == CUSTOM_DOMAIN:
        custom = custom.plus("env", env, type(env).__qualname__)
    config, custom = parse(EnvConfig, values), custom.with_fitness_checked(env)
    if config.selection == "individual" and config.algorithm.name == PARTNERS:
        # Rivals' champions are each side's best, and not the pair that earns the most together.
        config = config.model_copy(update={"champion_rounds": values.get("champion_rounds", 0)})
    network = controllers.make(
        custom.given.get("controller", config.controller), config.hidden_size
    )
    if starts:
        with error_context("from"):
            check_senses(origin, env)
            controllers.restore(origin, network, genome)
    scorer = PopulationScorer(
        env=env,
        team=make_team(env, network),
        episodes=config.episodes,
        tile=config.tile,
        devices=tuple(jax.devices()),
        custom_fitness=custom.given.get("fitness"),
    )
    return TaskPlan(config, scorer, custom, maker, starts).check()


class _Planner(TeamPlanner[TaskPlan]):
    config = EnvConfig

    def __init__(self, maker: TaskMaker) -> None:
        self._maker, self.domain = maker, maker.domain

    def read(self, path: str | Path | None, keywords: Values) -> Table:
        given = {"from" if key == "checkpoint" else key: value for key, value in keywords.items()}
        return self._maker.nested(super().read(path, given), EnvConfig.model_fields)

    def plan(self, values: Table, is_new: bool = True) -> TaskPlan:
        return plan_task(self._maker, values)

    def over_stored(self, config: Values, remembered: Values, given: Values) -> Table:
        config = {key: value for key, value in config.items() if key != "from"}
        values = super().over_stored(config, remembered, {**given, "env": self._maker})
        return {key: value for key, value in values.items() if key not in ("env", TASK_NAME)}

    def with_start(self, file: Path | None, values: Table) -> Table:
        found = hosts.is_leader() and file is not None and file.exists() and "from" not in values
        with error_context(file):
            if not (text := hosts.text_from_leader(read_text(file) if found and file else "")):
                return values
            kept = file_values(parse_json(text), self.domain)
            return values | {"from": Loaded(Member(None, None, None), kept, weights_in(kept))}

    def variable_keys(self) -> list[str]:
        keys = [key for key in super().variable_keys() if key != "checkpoint"]
        return [*keys, *(f"task.{key}" for key in self._maker.settings.model_fields)]

    def axis(self, key: str, values: list[object]) -> tuple[str, list[object]]:
        is_tasks = key in self._maker.settings.model_fields.keys() - EnvConfig.model_fields.keys()
        return super().axis(f"task.{key}" if is_tasks else key, values)
