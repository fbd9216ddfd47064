"""Evolve pairs into a run folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcoevo.evolve import Purpose, scatter, stream
from jaxcoevo.forage.checkpoint import SHAPES, Checkpoint
from jaxcoevo.forage.config import Plan, plan_run, read_config
from jaxcoevo.forage.controller import Pair
from jaxcoevo.forage.rules import base_of
from jaxcoevo.forage.scoring import make_scorer

if TYPE_CHECKING:
    from jaxcoevo.runs.driver import Run


def evolve(
    out: str | Path,
    config: str | Path | None = None,
    *,
    checkpoint: str | Path | None = None,
    progress: bool = False,
    **settings: Any,
) -> "Run":
    """Evolve in the folder `out`, on every local device, or resume the same run there.

    `settings` are the keys of a config file, and win over the file `config`. `checkpoint` is the
    key `from`: a file or run folder to start from.
    """
    plan = plan_run(read_config(config, {"from": checkpoint} | settings))
    return run_plan(plan, Path(out), progress)


def run_plan(plan: Plan, folder: Path, progress: bool, label: str = "Evolving") -> "Run":
    """Carry out a checked plan."""
    # evosax and Orbax are slow to import, and evaluation needs neither.
    from jaxcoevo.evolve.ga import ElitistGA
    from jaxcoevo.runs.driver import Job, run_job

    config = plan.config
    blank = {name: np.zeros((2, *shape), np.float32) for name, shape in SHAPES.items()}

    def found(seed: jax.Array) -> Pair:
        key = stream(seed, Purpose.FOUND)
        if not plan.founders:
            return scatter(key, blank, config.population, config.ga.initial_std, keep_centre=False)
        index = (seed - config.first_seed) % len(plan.founders)
        pairs = [founder.pair for founder in plan.founders]
        pair = jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves))[index], *pairs)
        return scatter(key, pair, config.population, config.ga.checkpoint_std, keep_centre=True)

    score = make_scorer(plan.task, plan.arenas, config.tile, jax.local_devices())
    members = score.members_per_tile(config.seeds, config.population)
    job = Job(
        domain="forage",
        label=f"{label} in {config.world} ({base_of(config.rules)} rules)",
        settings=config,
        config=plan.record(),
        tile=members * plan.task.rules.training.episodes,
        make_algorithm=lambda: ElitistGA(config.population, blank),
        params=config.ga.params(config.population),
        score=score,
        found=found,
        founder=plan.founders[0].to_json() if len(plan.founders) == 1 else None,
        serialise=lambda pair, seed: Checkpoint(pair, plan.origin(seed)).to_json(),
    )
    return run_job(job, folder, progress)
