"""Evolve pairs into a run folder, or at every point of a grid of settings."""

import dataclasses
from pathlib import Path
from typing import Unpack

from jaxcoevo.experiments.custom import objects_of
from jaxcoevo.forage.checkpoint import digest, load_checkpoint
from jaxcoevo.forage.commands.plan import has_custom_arena, plan_run
from jaxcoevo.forage.commands.planner import ForagePlanner
from jaxcoevo.forage.commands.settings import EvolveKeys, ForageSweepKeys, with_from
from jaxcoevo.runs.planning import evolve_in
from jaxcoevo.runs.progress import Callback, Watch
from jaxcoevo.runs.storage.folder import START_FILE, read_manifest
lazy from jaxcoevo.runs.driver import Run  # Orbax and pandas are slow to import
lazy from jaxcoevo.runs.job import Job
lazy from jaxcoevo.runs.sweeps import Sweep, sweep_in


def evolve(
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[EvolveKeys],
) -> Run:
    """Evolve in the folder `out`, on every device of the job, or resume the same run there.

    `settings` are the keys of a config file. They win over the file `config`, which wins over the
    settings of a run that `out` holds. `checkpoint` is a file or run folder to start from.
    `algorithm`, `controller`, `world`, `fitness` and `arenas` may be objects of your own.
    `callback` gets each generation's metrics.
    """
    return evolve_in(ForagePlanner(), out, config, with_from(settings), Watch(progress, callback))


def sweep(
    out: str | Path,
    config: str | Path | None = None,
    *,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Unpack[ForageSweepKeys],
) -> Sweep:
    """`evolve` at every combination of `vary`, and test each champion.

    `vary` maps dotted config keys to lists of values.
    """
    return sweep_in(ForagePlanner(), out, config, with_from(settings), Watch(progress, callback))


def stored_job(folder: Path) -> Job | None:
    """Return the job that made a run folder, or None if that took objects of a user's own."""
    config, remembered = (manifest := read_manifest(folder)).config, manifest.remembered
    if objects_of(config) or has_custom_arena(config):
        return None
    plan = plan_run(ForagePlanner().over_stored(config, remembered, {}), is_new=False)
    starts = [load_checkpoint(folder / START_FILE)] if (folder / START_FILE).exists() else []
    if config["from"] in (None, digest([start.pair for start in starts])):
        return dataclasses.replace(plan, start_pairs=starts).job("")
    # It is a study's stage, which began from the champions of another folder.
    return dataclasses.replace(plan, knows_ancestry=False).job("")
