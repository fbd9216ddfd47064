"""Processes that are killed, or whose disk fills. `scripts/kill_at_random.py` kills the CLI."""

import multiprocessing
import random
import resource
import sys
import time
from typing import NamedTuple

import numpy as np
import pytest

from jaxcoevo.runs import driver
from jaxcoevo.runs.job import Ending, Job, Verdict
from jaxcoevo.runs.progress import Watch

GENERATIONS = 120


class State(NamedTuple):
    generation: np.ndarray
    walk: np.ndarray


class RandomWalk:
    """It compiles nothing, so that nearly all of a process' life is spent saving."""

    def start(self, seeds):
        return State(np.array(0), np.zeros((len(seeds), 5000)))

    blank = start

    def advance(self, state):
        walk = state.walk + np.random.default_rng(int(state.generation)).normal(
            size=state.walk.shape
        )
        metrics = {"best_fitness": walk.max(axis=1), "non_finite_episodes": np.zeros(len(walk))}
        return State(np.array(state.generation + 1), walk), metrics

    def finish(self, state):
        return Ending([str(walk.sum()) for walk in state.walk], {})

    def judge(self, champions, seeds):
        return Verdict(np.float32(champions), np.zeros(len(seeds)), 0)


def work(folder, generations=GENERATIONS, interval=0, began=None, largest_file=None):
    driver.SAVE_INTERVAL = interval
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    config = {"first_seed": 0, "seeds": 3, "generations": generations}
    watch = Watch(callback=began and (lambda rows: began.send(None)))
    try:
        driver.run_job(Job("walk", "", config, RandomWalk()), folder, watch)
    except OSError as error:
        sys.exit(error.errno)


@pytest.fixture(scope="module")
def start():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jaxcoevo.runs.driver", "pytest"])

    def launch(*args, **options):
        process = context.Process(target=work, args=args, kwargs=options, daemon=True)
        process.start()
        return process

    return launch


def finished(process, folder):
    process.join(120)
    assert process.exitcode == 0
    files = [*folder.glob("*.csv"), *folder.glob("champions/*"), *folder.glob("*/120/*/walk/0.0")]
    return {path.name: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def unbroken(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return finished(start(folder, interval=60), folder)


def test_twenty_kills_at_random_times_change_nothing(start, unbroken, tmp_path):
    delays = random.Random(0)
    for _ in range(20):
        heard, began = multiprocessing.Pipe(duplex=False)
        process = start(tmp_path, 10_000, began=began)
        assert heard.poll(120)
        time.sleep(delays.uniform(0, 0.06))
        process.kill()
        process.join()
    assert len(unbroken) == 6 and finished(start(tmp_path, interval=60), tmp_path) == unbroken


@pytest.mark.parametrize("largest_file", [1000, 50_000])  # stops the table, or the checkpoint
def test_a_full_disk_loses_only_the_last_interval(largest_file, start, unbroken, tmp_path):
    finished(start(tmp_path, 20, interval=60), tmp_path)
    process = start(tmp_path, interval=60, largest_file=largest_file)
    process.join(120)
    assert process.exitcode == 27  # EFBIG
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["20"]
    assert finished(start(tmp_path, interval=60), tmp_path) == unbroken
