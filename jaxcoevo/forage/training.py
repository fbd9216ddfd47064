"""Evolve pairs into a run folder."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxcoevo.arrays import stack, take
from jaxcoevo.evolve import Purpose, scatter, stream
from jaxcoevo.forage.arenas import is_own
from jaxcoevo.forage.checkpoint import Checkpoint, digest, load_checkpoint, parse_checkpoint
from jaxcoevo.forage.config import IMPLIED, Plan, plan_run
from jaxcoevo.forage.config_files import read_config
from jaxcoevo.forage.controller import Pair, as_pair, blank_pair
from jaxcoevo.forage.own import OBJECT_KEYS, check_same_objects
from jaxcoevo.forage.partners import PartnerScorer
from jaxcoevo.forage.resuming import objects_of, over_stored, plan_in
from jaxcoevo.forage.rules import base_of
from jaxcoevo.forage.scoring import make_scorer
from jaxcoevo.forage.unread import unread_in_training
from jaxcoevo.forage.worlds import SLOW_WORLDS
from jaxcoevo.inputs import blame_config
from jaxcoevo.paths import as_path
from jaxcoevo.runs.folder import FOUNDER, is_output, read_manifest
from jaxcoevo.runs.growing import stored_manifest
from jaxcoevo.runs.memory import size_of
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.searches import working_bytes
from jaxcoevo.runs.settings import OURS
from jaxcoevo.runs.unread import refuse_unread
lazy from jaxcoevo.runs.driver import Run, run_job  # Orbax and pandas are slow to import
lazy from jaxcoevo.runs.job import Evolution, Job

# The least on which the seeds' champions are compared, and the least on which each is scored.
_FRESH_EPISODES, _FRESH_SLOW_EPISODES = 768, 96


def evolve(
    out: str | Path,
    config: str | Path | None = None,
    *,
    checkpoint: str | Path | None = None,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Evolve in the folder `out`, on every device of the job, or resume the same run there.

    `settings` are the keys of a config file. They win over the file `config`, which wins over the
    settings of a run that `out` holds. `checkpoint` is the key `from`: a file or run folder to
    start from. `algorithm`, `controller`, `world`, `fitness` and `arenas` may be objects of your
    own. `callback` gets each generation's metrics.
    """
    folder, given = as_path(out), read_config(config, {"from": checkpoint} | settings)
    stored = stored_manifest(folder, "forage", "run")
    with blame_config(config, settings):
        plan = plan_in(folder, stored, given)
        refuse_unread(given, [unread_in_training(plan)], stored.config if stored else None)
    return run_plan(plan, folder, Watch(progress, callback))


def run_plan(plan: Plan, folder: Path, watch: Watch, label: str = "Evolving") -> Run:
    """Carry out a checked plan."""
    job = _job(plan, label)
    if _has_first_founders(folder, [founder.pair for founder in plan.founders]):
        job = dataclasses.replace(job, may_change=[*job.may_change, "from"])
    return run_job(job, folder, watch)


def stored_job(folder: Path) -> Job | None:
    """Return the job that made a run folder, or None if that took objects of a user's own."""
    config, remembered = (manifest := read_manifest(folder)).config, manifest.remembered
    stages = [config, *config.get("curriculum", ())]
    if objects_of(config) or any(is_own(arena) for each in stages for arena in each["arenas"]):
        return None
    plan = plan_run(over_stored(config, remembered, {}), is_new=False)
    founders = [load_checkpoint(folder / FOUNDER)] if (folder / FOUNDER).exists() else []
    if config["from"] in (None, digest([founder.pair for founder in founders])):
        return _job(dataclasses.replace(plan, founders=founders), "")
    return _job(plan, "", ancestry=None)  # a study's stage, whose founders are not in its folder


def _job(plan: Plan, label: str, **origin: Any) -> Job:
    config, founded = plan.config, bool(plan.founders)
    pairs = [founder.pair for founder in plan.founders] or [blank_pair(plan.task.controller)]
    centres = take(stack(pairs), np.s_[:, : plan.blank.brains])
    std = config.ga.checkpoint_std if founded else config.ga.initial_std
    score = make_scorer(
        plan.task,
        plan.arenas,
        config.tile,
        jax.devices(),
        config.randomise.friction,
        plan.curriculum,
        plan.own_fitness,
    )

    def serialise(genome: Pair, seed: int) -> str:
        return Checkpoint(as_pair(genome), plan.origin(seed).model_copy(update=origin)).to_json()

    each = plan.task.rules.training.episodes
    fresh = _FRESH_SLOW_EPISODES if config.world in SLOW_WORLDS else _FRESH_EPISODES
    evolution = Evolution(
        make_search=plan.make_search,
        score=PartnerScorer(score),
        found=functools.partial(
            _found, centres, std, config.first_seed, size=config.population, keep=founded
        ),
        serialise=serialise,
        parse=lambda text: take(parse_checkpoint(text).pair, slice(plan.blank.brains)),
        champion_rounds=config.champion_rounds,
        fresh_sets=-(-fresh // each),
    )
    working = config.working_bytes(size_of(plan.blank()))
    if config.algorithm.name not in OURS:
        working += config.seeds * working_bytes(*evolution.search)
    record = plan.record()
    return Job(
        domain="forage",
        label=f"{label} in {config.world} ({base_of(config.rules)} rules)",
        config=record,
        process=evolution,
        tile=score.members_per_tile(config.seeds, config.scored) * each,
        implied=IMPLIED,
        may_change=OBJECT_KEYS,
        check_stored=lambda stored: check_same_objects(stored, record),
        remembered=plan.remembered,
        working_bytes=working,
        founder=plan.founders[0].to_json() if len(plan.founders) == 1 else None,
    )


def _has_first_founders(folder: Path, pairs: list[Pair]) -> bool:
    """Whether the folder began from the first of these: added seeds may bring founders."""
    stored = read_manifest(folder).config if is_output(folder) else {}
    return stored.get("from") == digest(pairs[: stored.get("seeds")])


@functools.partial(jax.jit, static_argnames=("size", "keep"))
def _found(centres: Pair, std: float, first: int, seeds: jax.Array, size: int, keep: bool) -> Pair:
    """Scatter each seed's first population about its centre: one for all seeds, or one for each."""

    def found(seed: jax.Array) -> Pair:
        centre = jax.tree.map(lambda leaf: leaf[(seed - first) % len(leaf)], centres)
        return scatter(stream(seed, Purpose.FOUND), centre, size, std, keep)

    return jax.lax.map(found, seeds)
