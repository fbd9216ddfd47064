"""Run folders: stopping, resuming, extending, damage and refusals."""

import dataclasses
import os
import shutil
import signal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import results
from sphere import closeness_to_one, job

import jaxcoevo
from jaxcoevo import InputError
from jaxcoevo.runs import driver
from jaxcoevo.runs.progress import Watch
from jaxcoevo.runs.storage.folder import claim, read_manifest


def run(job, folder, callback=None):
    return driver.run_job(job, folder, Watch(callback=callback))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run(job(), tmp_path_factory.mktemp("unbroken")).folder


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_extended_run_equals_an_unbroken_one(number, unbroken, tmp_path):
    def signalled(genomes, trial):
        if trial.generation == 2:
            os.kill(os.getpid(), number)
        return closeness_to_one(genomes, trial)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    folder, handler = tmp_path / "[parts]", signal.getsignal(number)
    with pytest.raises(KeyboardInterrupt, match="the same call goes on"):
        run(job(signalled), folder)
    assert signal.getsignal(number) == handler
    assert len(pd.read_csv(folder / "metrics.csv")) == 4
    for generations in (4, 6, 6):
        run(job(generations=generations), folder)
    assert results(folder) == results(unbroken)
    assert sorted(path.name for path in (folder / "checkpoints").iterdir()) == ["4", "6"]


def test_added_seeds_equal_those_of_a_run_that_always_had_them(tmp_path):
    for seeds, generations in ((1, 3), (3, 3), (4, 6)):
        run(job(seeds=seeds, generations=generations), tmp_path / "grown")
    assert results(tmp_path / "grown") == results(run(job(seeds=4), tmp_path / "whole").folder)


def test_an_extension_that_never_began_can_be_taken_back(unbroken, tmp_path):
    def stopped(genomes, trial):
        raise KeyboardInterrupt

    run(job(), tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run(job(stopped, seeds=20, generations=60), tmp_path)
    assert results(run(job(), tmp_path).folder) == results(unbroken)
    assert read_manifest(tmp_path) == read_manifest(unbroken)


def flip_a_bit(checkpoint):
    chunk = checkpoint / "default/search.population/0.0.0"
    data = bytearray(chunk.read_bytes())
    data[len(data) // 2] ^= 1
    chunk.write_bytes(data)


@pytest.mark.parametrize("kept", [(2, 4), (4,)])
@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda checkpoint: (checkpoint / "default/search.population/0.0.0").unlink(),
        lambda checkpoint: (checkpoint / "default/_METADATA").write_text("{"),
    ],
)
def test_a_damaged_newest_checkpoint_loses_only_its_interval(damage, kept, unbroken, tmp_path):
    for generations in kept:
        run(job(generations=generations), tmp_path)
    damage(tmp_path / "checkpoints/4")
    seen = []
    run(job(), tmp_path, seen.append)
    assert results(tmp_path) == results(unbroken)
    assert len(seen) == (4 if 2 in kept else 6) and (tmp_path / "checkpoints/damaged_4").exists()


def test_a_torn_last_row_is_made_again(unbroken, tmp_path):
    run(job(generations=4), tmp_path)
    with (tmp_path / "metrics.csv").open("a") as file:
        file.write("4,0,1,1,1,0\n4,1,-2.")
    assert results(run(job(), tmp_path).folder) == results(unbroken)


def test_a_folder_refuses_another_job_and_a_second_writer(unbroken):
    before = results(unbroken), read_manifest(unbroken)
    for other, message in (
        (job(first_seed=1), "first_seed = 0, not 1"),
        (job(seeds=1), "already has 2 seeds"),
        (job(seeds=3, generations=5), "already has 6 generations"),
        (dataclasses.replace(job(), domain="cube"), "holds a sphere run"),
    ):
        with pytest.raises(InputError, match=message):
            run(other, unbroken)
    with claim(unbroken, before[1]), pytest.raises(InputError, match="another process"):
        run(job(), unbroken)
    assert (results(unbroken), read_manifest(unbroken)) == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: shutil.rmtree(folder / "checkpoints"), "checkpoints are gone"),
        (lambda folder: [*map(flip_a_bit, folder.glob("checkpoints/*"))], "are damaged"),
        (lambda folder: (folder / "metrics.csv").unlink(), "metrics.csv is gone"),
        (lambda folder: (folder / "metrics.csv").write_text("generation;seed\n0;0\n"), "damaged"),
        (lambda folder: (folder / "metrics.csv").write_text("generation,seed\n0,0\n"), "rows"),
    ],
)
def test_a_folder_that_lost_a_part_is_not_started_over(tmp_path, damage, message):
    for generations in (2, 4):
        run(job(generations=generations), tmp_path)
    champions = (tmp_path / "champions/seed_0.json").read_text()
    damage(tmp_path)
    with pytest.raises(InputError, match=message):
        run(job(), tmp_path)
    assert (tmp_path / "champions/seed_0.json").read_text() == champions


def test_a_population_that_is_all_nan_has_no_champion(tmp_path):
    def broken(genomes, trial):
        scores = closeness_to_one(genomes, trial)
        return scores.replace(fitness=scores.fitness * jnp.nan)

    with pytest.raises(InputError, match="no champion"):
        run(job(broken), tmp_path)
    assert not (tmp_path / "champions.csv").exists()


def test_a_state_too_large_for_the_memory_is_refused_before_it_is_made(tmp_path):
    class Vast:
        def blank(self, seeds):
            return np.broadcast_to(np.float32(0), (10**7, 10**7))

    with pytest.raises(InputError, match="GB of memory"):
        run(dataclasses.replace(job(), process=Vast()), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_callback_gets_the_rows_that_load_results_returns(tmp_path):
    seen = []
    run(job(), tmp_path, lambda rows: (seen.append(rows), jaxcoevo.tensorboard(rows)))
    loaded = jaxcoevo.load_results(tmp_path)
    assert set(loaded) == {"settings", "metrics", "champions"}
    pd.testing.assert_frame_equal(
        pd.concat(seen, ignore_index=True), loaded["metrics"], check_dtype=False
    )
    jaxcoevo.tensorboard(seen[0].assign(run=tmp_path / "next"))  # which closes the first log
    (events,) = tmp_path.glob("tensorboard/*/events.*")
    assert events.read_bytes().count(b"best_fitness") == 6
