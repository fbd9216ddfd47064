"""Run a job from the host: show progress, keep a run folder, and resume from it."""

import dataclasses
import json
import logging
import platform
import time
from pathlib import Path
from typing import cast

import jax
import numpy as np
import pandas as pd

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import error_context
from jaxcoevo.runs.hardware import hosts
from jaxcoevo.runs.hardware.devices import describe_devices
from jaxcoevo.runs.hardware.memory import require_memory, size_of
from jaxcoevo.runs.job import Ending, Evolution, Job, Verdict
from jaxcoevo.runs.picking import stored_fittest
from jaxcoevo.runs.progress import Watch, progress_bar
from jaxcoevo.runs.stopping import stoppable
from jaxcoevo.runs.storage.cohorts import Cohort, added_seeds, cohorts_of
from jaxcoevo.runs.storage.folder import (
    START_FILE,
    Manifest,
    atomic_write,
    check_vacant,
    claim,
    write_manifest,
)
from jaxcoevo.runs.storage.kept import Writer, is_kept, write_weights
from jaxcoevo.runs.storage.metrics import MetricsLog
from jaxcoevo.runs.storage.states import check_storable
from jaxcoevo.runs.storage.tables import (
    CHAMPIONS,
    METRICS,
    champion_path,
    parse_table,
    read_table,
    table_text,
    write_table,
    written_champions,
)
from jaxcoevo.version import __version__

SAVE_INTERVAL = 60.0  # seconds

_STATE_COPIES = 5  # the old and the new, the genomes being scored, their tiles, and one to save

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    metrics: pd.DataFrame  # a row for each generation and seed
    champions: pd.DataFrame  # seed, generation, fitness, fitness_error and fittest


def run_job(job: Job, folder: Path, watch: Watch) -> Run:
    """Run `job` in `folder`, going on from whatever an earlier call left there."""
    _check_same_job(job)
    if hosts.is_leader():
        _lead(job, folder, watch)
    else:
        _follow(job)
    run = Run(folder, *(_shared_table(folder / name) for name in (METRICS, CHAMPIONS)))
    if hosts.is_leader() and (non_finite := run.metrics.non_finite_episodes.sum()):
        _log.warning(
            "%s: %d episodes were not finite; their members ranked worst", folder, non_finite
        )
    return run


def _check_same_job(job: Job) -> None:
    ours = json.dumps([job.config, job.tile])
    if hosts.gather(hosts.text_from_leader(ours) != ours).any():
        raise InputError("the processes of this job were given different settings")


def _lead(job: Job, folder: Path, watch: Watch) -> None:
    wanted = Manifest(kind="run", domain=job.domain, config=job.config, remembered=job.remembered)
    target = job.config["generations"]
    check_vacant(folder)
    check_storable(folder)
    needed = _STATE_COPIES * size_of(job.process.blank(job.seeds)) + job.working_bytes
    require_memory(needed, "use fewer members, or split the seeds over runs with --first-seed")
    with claim(folder, wanted, {"generations", "seeds", *job.may_change}) as stored:
        with error_context(folder):
            job.check_stored(stored.config)
        added = added_seeds(folder, stored, job.seeds)
        manifest = wanted.model_copy(
            update={"added_seeds": added, "environments": stored.environments}
        )
        cohorts = cohorts_of(folder, manifest)
        done = [cohort.states.newest for cohort in cohorts]
        if max(done) > target:
            raise InputError(f"{folder}: already has {max(done)} generations, more than {target}")
        if not done[0] and (folder / CHAMPIONS).exists() and not cohorts[0].states.lost_one:
            raise InputError(f"{folder}: its checkpoints are gone, so it cannot go on")
        if job.start_file and not done[0]:
            atomic_write(folder / START_FILE, job.start_file)
        # Other runs may have started from these, so they are never chosen again.
        kept = [seed for seed, at in written_champions(folder).items() if at == target]
        if min(done) == target and kept == job.seeds and stored_fittest(folder) is not None:
            hosts.text_from_leader("")
            if manifest != stored:  # an extension was given up before it began
                write_manifest(folder, manifest)
            return
        texts = [
            champion_path(folder, seed).read_text("utf-8") if seed in kept else None
            for seed in job.seeds
        ]
        hosts.text_from_leader(json.dumps([[each.seeds for each in cohorts], texts]))
        write_manifest(folder, _with_environment(manifest, job, min(done)))
        endings = [job.process.finish(_evolve(job, cohort, folder, watch)) for cohort in cohorts]
        if added:
            table = read_table(folder / METRICS)
            write_table(folder / METRICS, table.sort_values(["generation", "seed"]))
        _save_endings(job, endings, *_judge(job, endings, texts), folder)


def _follow(job: Job) -> None:
    """Take each step that `_lead` takes, in order to score this process' share, and keep none."""
    if work := hosts.text_from_leader(""):
        (cohorts, kept), endings = json.loads(work), []
        for seeds in cohorts:
            state = hosts.from_leader(job.zeros(seeds))
            for _ in range(int(state.generation), job.config["generations"]):
                state, _ = job.process.advance(state)
            endings.append(job.process.finish(state))
        _judge(job, endings, kept)


def _judge(job: Job, endings: list[Ending], kept: list[str | None]) -> tuple[list[str], Verdict]:
    chosen = [text for ending in endings for text in ending.champions]
    champions = [old or new for old, new in zip(kept, chosen, strict=True)]
    return champions, job.process.judge(champions, job.seeds)


def _shared_table(path: Path) -> pd.DataFrame:
    if jax.process_count() == 1:
        return read_table(path)
    text = hosts.text_from_leader(table_text(read_table(path)) if hosts.is_leader() else "")
    return parse_table(text.encode())


def _with_environment(manifest: Manifest, job: Job, generation: int) -> Manifest:
    now = {
        "jaxcoevo": __version__,
        "python": platform.python_version(),
        "jax": jax.__version__,
        "x64": jax.config.jax_enable_x64,
        "devices": describe_devices(),
        "tile": job.tile,
        **job.versions,
    }
    history = manifest.environments
    for key, version in job.versions.items():
        if history and (was := history[-1].get(key, version)) != version:
            _log.warning("This run began with the %s %s, and goes on with %s.", key, was, version)
    if not (history and now.items() <= history[-1].items()):
        history = [*history, {"from_generation": generation, **now}]
    return manifest.model_copy(update={"environments": history})


def _evolve(job: Job, cohort: Cohort, folder: Path, watch: Watch) -> PyTree:
    """Bring one cohort to the job's last generation, and return its state."""
    seeds, states, target = cohort.seeds, cohort.states, job.config["generations"]
    state: PyTree = states.restore(job.zeros(seeds)) if states.generations else None
    state = hosts.from_leader(job.process.start(seeds) if state is None else state)
    saved, saved_at = int(state.generation), time.monotonic()
    log, evolution = MetricsLog(folder, seeds, saved), cast(Evolution, job.process)
    if saved < target:
        cohort.kept.go_on_from(saved)

    def save() -> None:
        nonlocal saved, saved_at
        if (generation := int(state.generation)) > saved:
            with stop.held():
                saved = generation  # first, since after a failed write another would fail too
                log.write(generation)  # before the checkpoint, so that it always covers that
                writer.wait()
                states.save(generation, state)
                saved_at = time.monotonic()

    with (
        stoppable() as stop,
        Writer() as writer,
        progress_bar(job.label, target, "gen", watch.bar, saved) as bar,
    ):
        try:
            for generation in range(saved, target):
                following, metrics = job.process.advance(state)
                log.add(generation, metrics)
                if is_kept(generation + 1, job.keep_every):
                    writer.write(cohort.kept.best(generation + 1), evolution.best(following))
                state = following
                best = np.median(metrics["best_fitness"])
                bar.set_postfix_str(f"best fitness {best:.3g}", refresh=False)
                bar.update()
                if watch.callback:
                    rows = log.rows(generation, generation + 1)
                    rows.insert(0, "run", str(folder))
                    watch.callback(rows)
                stop.check()
                if time.monotonic() - saved_at > SAVE_INTERVAL:
                    save()
        finally:
            save()
    if job.keeps_population:
        write_weights(cohort.kept.population(target), evolution.ranked(state))
    return state


def _save_endings(
    job: Job, endings: list[Ending], champions: list[str], verdict: Verdict, folder: Path
) -> None:
    if np.isneginf(verdict.fitness).all():
        raise InputError(
            f"{folder}: every member met a NaN or an infinity, so there is no champion; "
            "look for an overflow in the controller, the fitness or the size of mutations"
        )
    for seed, text in zip(job.seeds, champions, strict=True):
        atomic_write(champion_path(folder, seed), text)
    for name in endings[0].tables:
        write_table(folder / name, pd.concat(ending.tables[name] for ending in endings))
    table = {
        "seed": job.seeds,
        "generation": job.config["generations"],
        "fitness": verdict.fitness,
        "fitness_error": verdict.error,
        "fittest": np.arange(len(champions)) == verdict.fittest,
    }
    write_table(folder / CHAMPIONS, pd.DataFrame(table))  # last, since it marks a finished run
