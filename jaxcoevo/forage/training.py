"""Evolve pairs into a run folder."""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxcoevo.arrays import stack, take
from jaxcoevo.evolve import Purpose, scatter, stream
from jaxcoevo.forage.checkpoint import Checkpoint, digest
from jaxcoevo.forage.config import IMPLIED, Plan, plan_run, read_config
from jaxcoevo.forage.controller import Pair, as_pair, blank_pair
from jaxcoevo.forage.partners import PartnerScorer
from jaxcoevo.forage.rules import base_of
from jaxcoevo.forage.scoring import make_scorer
from jaxcoevo.inputs import blame_config
from jaxcoevo.runs.folder import is_output, read_manifest
from jaxcoevo.runs.memory import size_of
from jaxcoevo.runs.progress import Callback, Watch
lazy from jaxcoevo.runs.driver import (
    Run,
    run_job,  # Orbax and pandas are slow to import
)
lazy from jaxcoevo.runs.job import Evolution, Job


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

    `settings` are the keys of a config file, and win over the file `config`. `checkpoint` is the
    key `from`: a file or run folder to start from. `algorithm`, `controller`, `world`, `fitness`
    and `arenas` may be objects of your own. `callback` gets each generation's metrics.
    """
    values = read_config(config, {"from": checkpoint} | settings)
    with blame_config(config, settings):
        plan = plan_run(values)
    return run_plan(plan, Path(out), Watch(progress, callback))


def run_plan(plan: Plan, folder: Path, watch: Watch, label: str = "Evolving") -> Run:
    """Carry out a checked plan."""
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
    evolution = Evolution(
        make_search=plan.make_search,
        score=PartnerScorer(score),
        found=functools.partial(
            _found, centres, std, config.first_seed, size=config.population, keep=founded
        ),
        serialise=lambda genome, seed: Checkpoint(as_pair(genome), plan.origin(seed)).to_json(),
        champion_rounds=config.champion_rounds,
    )
    members = score.members_per_tile(config.seeds, config.scored)
    job = Job(
        domain="forage",
        label=f"{label} in {config.world} ({base_of(config.rules)} rules)",
        config=plan.record(),
        process=evolution,
        tile=members * plan.task.rules.training.episodes,
        implied=IMPLIED,
        may_change=["from"] if _has_first_founders(folder, pairs) else [],
        working_bytes=config.working_bytes(size_of(plan.blank())),
        founder=plan.founders[0].to_json() if len(plan.founders) == 1 else None,
    )
    return run_job(job, folder, watch)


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
