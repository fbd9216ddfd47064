"""`evolve` and `sweep` for a task of a user's own, which needs no code but its `Env`."""

import dataclasses
from pathlib import Path
from typing import Annotated, ClassVar, Unpack

import jax
import numpy as np
from pydantic import Field

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.custom import separate_objects
from jaxcoevo.experiments.plan import Plan, TeamPlanner
from jaxcoevo.experiments.settings import TeamKeys, TeamSettings
from jaxcoevo.experiments.tasks import TASK_NAME, TaskChoice, TaskMaker
from jaxcoevo.inputs import Count, error_context, parse, parse_json, set_in
from jaxcoevo.robots.catalogue import controllers_for
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.scoring import PopulationScorer
from jaxcoevo.robots.teams import make_team
from jaxcoevo.runs.champions import champion_text
from jaxcoevo.runs.planning import SweepKeys, evolve_in
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.storage.folder import read_manifest
lazy from jaxcoevo.runs.driver import Run
lazy from jaxcoevo.runs.job import Job
lazy from jaxcoevo.runs.sweeps import Sweep, sweep_in

CUSTOM_DOMAIN = "custom"


class EnvConfig(TeamSettings):
    episodes: Annotated[Count, Field(le=10_000)] = 6  # for each member in each generation
    task: Table = {}  # noqa: RUF012 (pydantic copies defaults)


class EnvKeys(TeamKeys, total=False):
    episodes: int | None
    task: Values | None  # the keywords of the function that makes the `Env`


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
    """The job that made a run folder, given the user's `objects` again."""
    planner, manifest = _Planner(maker), read_manifest(folder)
    with error_context(folder):
        plan = planner.plan(planner.over_stored(manifest.config, manifest.remembered, objects))
    return plan.job("")


def weights_in(values: Table) -> Weights:
    try:
        return {name: np.asarray(each, np.float32) for name, each in values["weights"].items()}
    except KeyError, AttributeError, TypeError, ValueError:
        raise InputError("its weights are missing, or are not tables of numbers") from None


def weights_text(values: Values, genome: Weights) -> str:
    weights = {name: each.tolist() for name, each in genome.items()}
    return champion_text(CUSTOM_DOMAIN, **{**values, "weights": weights})


@dataclasses.dataclass(frozen=True)
class _Plan(Plan):
    domain: ClassVar[str] = CUSTOM_DOMAIN

    config: EnvConfig
    task_name: str | None

    @property
    def remembered(self) -> Table:
        return super().remembered | set_in({TASK_NAME: self.task_name})

    def serialise(self, genome: Weights, seed: int) -> str:
        described = controllers_for(self.scorer.env).describe(self.scorer.team.controller)
        return weights_text({"seed": seed, "task": self.config.task, **described}, genome)

    def parse(self, text: str) -> Weights:
        return weights_in(parse_json(text))


class _Planner(TeamPlanner[_Plan]):
    domain, config = CUSTOM_DOMAIN, EnvConfig

    def __init__(self, maker: TaskMaker) -> None:
        self._maker = maker

    def plan(self, values: Table, is_new: bool = True) -> _Plan:
        env, task = self._maker.make(values.get("task", {}))
        controllers = controllers_for(env)
        values, custom = separate_objects(values | {"task": task}, controllers)
        custom = custom.plus("env", env, type(env).__qualname__).with_fitness_checked(env)
        config = parse(EnvConfig, values)
        network = controllers.make(
            custom.given.get("controller", config.controller), config.hidden_size
        )
        scorer = PopulationScorer(
            env=env,
            team=make_team(env, network),
            episodes=config.episodes,
            tile=config.tile,
            devices=tuple(jax.devices()),
            custom_fitness=custom.given.get("fitness"),
        )
        return _Plan(config, scorer, custom, self._maker.name).check()

    def over_stored(self, config: Values, remembered: Values, given: Values) -> Table:
        values = super().over_stored(config, remembered, {**given, "env": self._maker})
        return {key: value for key, value in values.items() if key not in ("env", TASK_NAME)}

    def variable_keys(self) -> list[str]:
        return [*super().variable_keys(), *(f"task.{k}" for k in self._maker.settings.model_fields)]

    def axis(self, key: str, values: list[object]) -> tuple[str, list[object]]:
        is_tasks = key in self._maker.settings.model_fields.keys() - EnvConfig.model_fields.keys()
        return super().axis(f"task.{key}" if is_tasks else key, values)
