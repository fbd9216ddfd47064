"""`evolve`, `sweep`, `evaluate` and `replay` for an `Env` as it is, with no code of its own."""

from pathlib import Path
from typing import Annotated, TypedDict, Unpack

import jax
import numpy as np
from pydantic import Field

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.custom import separate_objects
from jaxcoevo.experiments.episodes import USUAL_EPISODES, USUAL_SLOW_EPISODES, EpisodeSet
from jaxcoevo.experiments.limits import check_tile
from jaxcoevo.experiments.plan import Plan, TeamPlanner
from jaxcoevo.experiments.settings import Episodes, Steps, TeamKeys, TeamSettings
from jaxcoevo.inputs import Count, Index, Settings, parse, parse_json, set_in
from jaxcoevo.robots.catalogue import ControllerChoice, controllers_for
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.scoring import PopulationScorer
from jaxcoevo.robots.teams import Team, make_team
from jaxcoevo.runs.champions import champion_text, read_champion
from jaxcoevo.runs.planning import SweepKeys, evolve_in
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.settings.evolution import Tile
lazy from jaxcoevo.experiments.replays import ReplaySettings, replay_path, write_replay
lazy from jaxcoevo.runs.driver import Run
lazy from jaxcoevo.runs.sweeps import Sweep, sweep_in

_DOMAIN = "custom"


class EnvConfig(TeamSettings):
    episodes: Annotated[Count, Field(le=10_000)] = 6  # for each member in each generation


class EnvKeys(TeamKeys, total=False):
    episodes: int | None


class EnvSweepKeys(EnvKeys, SweepKeys, total=False):
    pass


class _PlaySettings(Settings):
    steps: Steps | None = None
    episodes: Episodes | None = None
    seed: Index = 0
    tile: Tile | None = None


class PlayKeys(TypedDict, total=False):
    champion: int | None  # that seed's, in place of the fittest
    controller: ControllerChoice | None  # needed again if it was your own
    steps: int | None
    seed: int | None
    tile: int | None


def evolve(
    env: Env,
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[EnvKeys],
) -> Run:
    """Evolve the robots of `env` in the folder `out`, or resume the same run there."""
    return evolve_in(_Planner(), out, config, {**settings, "env": env}, Watch(progress, callback))


def sweep(
    env: Env,
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[EnvSweepKeys],
) -> Sweep:
    """`evolve` at every combination of `vary`, which maps dotted keys to lists of values."""
    return sweep_in(_Planner(), out, config, {**settings, "env": env}, Watch(progress, callback))


def evaluate(
    env: Env,
    source: str | Path,
    episodes: int | None = None,
    *,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> PyTree:
    """Play a run's champion in `env`; return the outcomes, as NumPy arrays, [episodes, ...]."""
    return _episodes(env, source, {**settings, "episodes": episodes}).play(progress)


def replay(
    env: Env,
    source: str | Path,
    out: str | Path,
    *,
    episode: int | None = None,
    speed: float | None = None,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> PyTree:
    """Write one of `evaluate`'s episodes to `out`, a .gif, .mp4 or .html; return its outcome."""
    path, shown = (
        replay_path(out),
        parse(ReplaySettings, set_in({"episode": episode, "speed": speed})),
    )
    return write_replay(_episodes(env, source, settings), path, shown, progress)


class _Plan(Plan):
    domain = _DOMAIN

    def serialise(self, genome: Weights, seed: int) -> str:
        described = controllers_for(self.scorer.env).describe(self.scorer.team.controller)
        weights = {name: values.tolist() for name, values in genome.items()}
        return champion_text(_DOMAIN, seed=seed, **described, weights=weights)

    def parse(self, text: str) -> Weights:
        return _weights(parse_json(text))


class _Planner(TeamPlanner[_Plan]):
    domain, config = _DOMAIN, EnvConfig

    def plan(self, values: Table, is_new: bool = True) -> _Plan:
        env, controllers = values["env"], controllers_for(values["env"])
        values, custom = separate_objects(
            {k: v for k, v in values.items() if k != "env"}, controllers
        )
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
        return _Plan(config, scorer, custom).check()


def _weights(values: Table) -> Weights:
    try:
        return {name: np.asarray(each, np.float32) for name, each in values["weights"].items()}
    except KeyError, AttributeError, TypeError, ValueError:
        raise InputError("its weights are missing, or are not tables of numbers") from None


def _episodes(env: Env, source: str | Path, keywords: Values) -> EpisodeSet:
    given = set_in(keywords)
    seed, controller = given.pop("champion", None), given.pop("controller", None)
    chosen = parse(_PlaySettings, given)

    def build(values: Table) -> tuple[Team, Weights]:
        genome = _weights(values)
        if brains := {len(each) for each in genome.values()} - {1, env.num_agents}:
            raise InputError(f"has {min(brains)} brains, and this task has {env.num_agents} robots")
        return make_team(env, controllers_for(env).restore(values, controller, genome)), genome

    team, genome = read_champion(source, _DOMAIN, seed, build)
    count = chosen.episodes or (USUAL_SLOW_EPISODES if env.engine.slow else USUAL_EPISODES)
    steps = chosen.steps or env.episode_steps
    episodes = EpisodeSet(env, team, genome, chosen.seed, count, steps, tile=chosen.tile)
    check_tile(env, episodes.lanes)
    return episodes
