"""A checked run of any task, and the job that carries it out."""

import dataclasses
import functools
from collections.abc import Collection
from typing import Self

import jax
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.arrays import stack, take
from jaxcoevo.errors import InputError
from jaxcoevo.evolve.keys import Purpose, stream
from jaxcoevo.evolve.loop import Algorithm, Scorer
from jaxcoevo.evolve.operators import scatter
from jaxcoevo.experiments.custom import OBJECT_KEYS, CustomObjects, is_object, objects_of
from jaxcoevo.experiments.limits import check_tile, check_trainable
from jaxcoevo.experiments.partners import PartnerScorer, make_partners
from jaxcoevo.experiments.settings import TeamSettings
from jaxcoevo.experiments.shaping import make_shaping
from jaxcoevo.robots.controllers import ByRole, Network, Weights
from jaxcoevo.robots.rollouts import default_tile
from jaxcoevo.robots.scoring import PopulationScorer
from jaxcoevo.robots.teams import blank_genome
from jaxcoevo.runs.hardware.memory import size_of
from jaxcoevo.runs.planning import UNRECORDED, Planner
from jaxcoevo.runs.settings.evolution import OURS, PARTNERS, SHAPINGS, GASettings
from jaxcoevo.runs.settings.searches import make_search, unread_by_algorithm, working_bytes
from jaxcoevo.runs.settings.unread import Unread, unread_if
lazy from jaxcoevo.runs.job import Evolution, Job  # it brings in pandas

# The least on which the seeds' champions are compared, and the least on which each is scored.
_FRESH_EPISODES, _FRESH_SLOW_EPISODES = 768, 96


@dataclasses.dataclass(frozen=True)
class Plan:
    """A `jaxcoevo.runs.planning.Planned`. A task says how its champions are written and read."""

    config: TeamSettings
    scorer: PopulationScorer
    custom: CustomObjects

    @property
    def domain(self) -> str:
        raise NotImplementedError

    def serialise(self, genome: Weights, seed: int) -> str:
        """The text of a champion's file."""
        raise NotImplementedError

    def parse(self, text: str) -> Weights:
        raise NotImplementedError

    @property
    def start_genomes(self) -> list[Weights]:
        """What the first populations lie around: nothing, one for all seeds, or one for each."""
        return []

    @property
    def may_change(self) -> Collection[str]:
        return OBJECT_KEYS

    @property
    def remembered(self) -> Table:
        return self.config.model_dump(include={*UNRECORDED}, exclude_none=True)

    @property
    def has_objects(self) -> bool:
        """Whether it was given anything that no file holds."""
        return bool(self.custom.given)

    @property
    def score(self) -> Scorer:
        return self.scorer

    @property
    def blank(self) -> _Blank:
        team = self.scorer.team
        return _Blank(team.controller, 1 if self.config.shared_brain else team.brains)

    def record(self) -> Table:
        values = self.config.model_dump(mode="json", exclude={*UNRECORDED})
        values["ga"] |= dataclasses.asdict(self.config.ga.params(self.config.population))
        return values | {"own": self.custom.names, "sources": self.custom.sources}

    def check_stored(self, stored: Values) -> None:
        self.custom.check_stored(stored)

    def unread(self) -> Unread:
        config, given = self.config, self.custom.given
        networks = getattr(self.scorer.team.controller, "networks", [self.scorer.team.controller])
        sized = any(hasattr(each, "hidden_size") for each in networks) and "controller" not in given
        has_start = bool(self.start_genomes)
        return unread_by_algorithm(
            config, self.blank, given.get("algorithm"), has_start
        ) | unread_if(not sized, "this controller's size is fixed", "hidden_size")

    def check(self) -> Self:
        """Refuse what cannot run. Only a user's own code is compiled."""
        config, scorer, name = self.config, self.scorer, self.config.algorithm.name
        env, objectives = scorer.env, scorer.env.objectives or ("fitness",)
        check_trainable(env.engine)
        if not scorer.team.controller.shapes:
            raise InputError("this controller has no weights, so it cannot evolve")
        if name == PARTNERS and config.shared_brain:
            raise InputError("partners evolves two brains apart, so they cannot be a shared_brain")
        if name == PARTNERS and isinstance(scorer.team.controller, ByRole):
            raise InputError("partners needs the same kind of controller for both roles")
        if name == PARTNERS and scorer.team.brains != 2:
            raise InputError(f"partners needs two brains, and this team has {scorer.team.brains}")
        if len(config.nsga2.goals or objectives) != len(objectives):
            raise InputError(f"nsga2.goals needs one for each of {', '.join(objectives)}")
        if name in SHAPINGS and scorer.custom_fitness and env.objectives:
            raise InputError(f"NSGA-II selects on {', '.join(objectives)}, not on your fitness")
        share = -(-config.seeds * config.scored * scorer.episodes // jax.device_count())
        tile = config.tile or default_tile(env.engine, share, env.num_agents)
        check_tile(env, max(tile, scorer.episodes))
        if name not in OURS:
            self.make_search()  # only evosax can say whether it accepts these settings
        return self

    def make_search(self) -> tuple[Algorithm, PyTree]:
        """Return the algorithm and its params."""
        if self.config.algorithm.name in SHAPINGS:
            return make_shaping(self.config, self.scorer.env, self.scorer.team)
        if self.config.algorithm.name == PARTNERS:
            return make_partners(self.config)
        return make_search(self.config, self.blank, self.custom.given.get("algorithm"))

    def job(self, label: str) -> Job:
        config, scorer, engine = self.config, self.scorer, self.scorer.env.engine
        has_start = bool(self.start_genomes)
        centres = take(stack(self.start_genomes or [self.blank()]), np.s_[:, : self.blank.brains])
        std = config.ga.checkpoint_std if has_start else config.ga.initial_std
        fresh = _FRESH_SLOW_EPISODES if engine.slow else _FRESH_EPISODES
        evolution = Evolution(
            make_search=self.make_search,
            score=PartnerScorer(self.score),
            initial_population=functools.partial(
                _initial_population,
                centres,
                std,
                config.first_seed,
                size=config.population,
                keep=has_start,
            ),
            serialise=self.serialise,
            parse=lambda text: take(self.parse(text), slice(self.blank.brains)),
            champion_rounds=config.champion_rounds,
            fresh_sets=-(-fresh // scorer.episodes),
        )
        working = config.working_bytes(size_of(self.blank()))
        if config.algorithm.name not in OURS:
            working += config.seeds * working_bytes(*evolution.search)
        return Job(
            domain=self.domain,
            label=f"{label} in {engine.name}",
            config=self.record(),
            process=evolution,
            tile=scorer.members_per_tile(config.seeds, config.scored) * scorer.episodes,
            versions={"engine": f"{engine.name} {engine.version or 1}"},
            may_change=self.may_change,
            check_stored=self.check_stored,
            remembered=self.remembered,
            working_bytes=working,
            keep_every=config.keep_every,
            keeps_population=self.has_objects,
        )


class TeamPlanner[P: Plan](Planner[P]):
    """What the planners of all robot tasks share."""

    distributes = True
    per_run: Collection[str] = ("algorithm.version",)

    def over_stored(self, config: Values, remembered: Values, given: Values) -> Table:
        for key in objects_of(config):
            if not is_object(given.get(key)):
                name = config.get("own", {}).get(key, "of your own").partition(" ")[0]
                raise InputError(
                    f"was made with the {key} {name}; in Python, pass it again as {key}="
                )
        values = {key: value for key, value in config.items() if key not in OBJECT_KEYS}
        # A sweep may gain populations, whose counts should then follow from their own sizes.
        if "population" in config:
            ga, usual = config.get("ga", {}), GASettings().params(config["population"])
            counts = [key for key in ("elites", "parents") if ga.get(key) == getattr(usual, key)]
            values["ga"] = {key: value for key, value in ga.items() if key not in counts}
        return super().over_stored(values, remembered, given)


@dataclasses.dataclass(frozen=True)
class _Blank:
    """Makes a genome of zeros. Equal ones share their compiled programs."""

    controller: Network
    brains: int

    def __call__(self) -> Weights:
        return blank_genome(self.controller, self.brains)


@functools.partial(jax.jit, static_argnames=("size", "keep"))
def _initial_population(
    centres: Weights, std: float, first: int, seeds: Array, size: int, keep: bool
) -> Weights:
    """Scatter each seed's first population about its centre: one for all seeds, or one for each."""

    def of_seed(seed: Array) -> Weights:
        centre = jax.tree.map(lambda leaf: leaf[(seed - first) % len(leaf)], centres)
        return scatter(stream(seed, Purpose.INITIAL), centre, size, std, keep)

    return jax.lax.map(of_seed, seeds)
