"""Time evolution and evaluation in each world beside PyBullet, in one run.

    taskset -c 0 python scripts/benchmark.py

A pair is evolved first and then evaluated everywhere, so that episodes end early as they do in
real use. Only the steps of episodes that had not yet ended are counted. PyBullet must be installed.
"""

import argparse
import dataclasses
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax

import jaxcoevo
from jaxcoevo import forage
from jaxcoevo.forage.rules import DEFAULT
from jaxcoevo.runs.devices import core_count, describe_devices

EPISODES_PER_CORE = {"pybullet": 32, "grid": 16_384, "planar": 8_192, "mjx": 128}


@dataclasses.dataclass
class Timing:
    job: str
    world: str
    steps: float
    seconds: float
    first_call: float  # of the smallest job, so nearly all compilation

    @property
    def rate(self) -> float:
        return self.steps / self.seconds / core_count()


def measure(job: str, world: str, warm_up: Callable[[], float], run: Callable[[], float]) -> Timing:
    began = time.perf_counter()
    warm_up()
    warm = time.perf_counter()
    steps = run()
    return Timing(job, world, steps, time.perf_counter() - warm, warm - began)


def time_evolution(world: str, folder: Path, generations: int) -> Timing:
    """A whole run of one seed for each core, its folder included. Champions' steps are left out."""

    def run(out: Path, generations: int) -> float:
        metrics = forage.evolve(
            out, world=world, seeds=core_count(), generations=generations
        ).metrics
        return metrics.episode_steps.sum() * 32 * DEFAULT.training.episodes

    return measure(
        "evolve", world, lambda: run(folder / "warm", 1), lambda: run(folder / "run", generations)
    )


def time_evaluation(world: str, checkpoint: forage.Checkpoint) -> Timing:
    def run(episodes: int) -> float:
        steps = 400 if world == "grid" else 6000
        result = forage.evaluate(checkpoint, world=world, episodes=episodes, steps=steps)
        return result.outcome.steps.sum()

    cores = core_count()
    return measure(
        "evaluate", world, lambda: run(2 * cores), lambda: run(EPISODES_PER_CORE[world] * cores)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generations", type=int, default=150)
    generations = parser.parse_args().generations
    jaxcoevo.use_all_cores()
    with tempfile.TemporaryDirectory() as scratch:
        timings = [time_evolution(w, Path(scratch, w), generations) for w in ("grid", "planar")]
        champion = forage.load_checkpoint(Path(scratch, "planar", "run"))
    timings += [time_evaluation(world, champion) for world in EPISODES_PER_CORE]

    baseline = next(timing.rate for timing in timings if timing.world == "pybullet")
    print(f"JAX {jax.__version__} on {describe_devices()}, {core_count()} core(s)")
    print("| World | Job | Steps/s per core | × PyBullet | Time | First call |")
    print("|---|---|---:|---:|---:|---:|")
    for timing in sorted(timings, key=lambda timing: timing.rate):
        print(
            f"| `{timing.world}` | {timing.job} | {timing.rate:,.0f} "
            f"| {timing.rate / baseline:,.1f} "
            f"| {timing.seconds:.0f} s | {timing.first_call:.0f} s |"
        )


if __name__ == "__main__":
    main()
