"""Check jaxcoevo on a GPU or a TPU and time it, in under 8 minutes.

    python scripts/check_accelerator.py --out accelerator.json

It checks agreement with the CPU and with PyBullet's recordings, a resume, and the memory of 1,000
seeds. It times evaluation, evolution and a sweep in each world. The JSON file is saved after every
step, and the exit status is 1 if a check failed or time ran out. `--small` tries it on a CPU.
"""

import argparse
import dataclasses
import functools
import importlib.metadata
import json
import os
import platform
import resource
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from benchmark_jobs import CHAMPION, peak_mb, steps_evaluated, steps_in, timed

import jaxcoevo
from jaxcoevo import forage
from jaxcoevo.paths import as_path
from jaxcoevo.report.statistics import percent
from jaxcoevo.runs.storage.folder import atomic_write

sys.path.insert(0, str(Path(__file__).parents[1]))  # `validation` is not installed
from validation.suite import own_sets

LIMIT = 470.0  # seconds


@dataclasses.dataclass(frozen=True)
class Size:
    """One world's jobs."""

    compared: int  # episodes, on both the accelerator and the CPU
    evaluated: int
    seeds: int
    generations: int
    training: dict[str, int] = dataclasses.field(default_factory=dict)
    population: int = 32


BRIEF = {"episodes": 3, "decisions": 20}
FULL = {
    "planar": Size(4096, 4_000_000, 1000, 10),
    "grid": Size(4096, 4_000_000, 300, 10),
    "mjx": Size(128, 32_768, 170, 2, {"episodes": 3, "decisions": 60}),
}
SMALL = {
    "planar": Size(256, 512, 3, 2, BRIEF, 8),
    "grid": Size(256, 512, 3, 2, BRIEF, 8),
    "mjx": Size(32, 32, 1, 2, BRIEF, 8),
}


def agrees_with_cpu(world: str, size: Size, reference: subprocess.Popen) -> dict[str, Any]:
    """One flipped choice forks an episode, so success is compared within its standard error."""
    theirs = np.array(json.loads(reference.communicate()[0])["arrival"])
    ours = _arrivals(world, size.compared)
    gap = percent(ours >= 0) - percent(theirs >= 0)
    return {
        "passed": bool(abs(gap.value) <= 4 * gap.error),
        "success_less_cpus": gap.value,
        "standard_error": gap.error,
        "share_identical": float((ours == theirs).all(axis=1).mean()),
    }


def agrees_with_recordings(world: str, repeats: int, sets: int) -> dict[str, Any]:
    found = {
        f"{recorded.recording.stem}: {each.measure}": [each.difference, each.verdict]
        for recorded in [*own_sets()][:sets]
        for each in recorded.check(world, repeats)
    }
    return {"passed": all(verdict != "fail" for _, verdict in found.values()), "measures": found}


def resumes(size: Size, scratch: Path) -> dict[str, Any]:
    settings = _settings("grid", size)
    for name, generations in (("parts", 1), ("parts", 2), ("whole", 2)):
        forage.evolve(scratch / name, **settings | {"generations": generations})
    parts, whole = (
        [file.read_bytes() for file in sorted((scratch / name).glob("**/*.csv"))]
        + [file.read_bytes() for file in sorted((scratch / name).glob("champions/*"))]
        for name in ("parts", "whole")
    )
    return {"passed": parts == whole}


def time_evaluation(world: str, size: Size) -> dict[str, Any]:
    play = functools.partial(steps_evaluated, world, size.evaluated)
    return _rate(timed(world, f"{size.evaluated:,} episodes", play, lambda: play([1])))


def time_evolution(world: str, size: Size, scratch: Path) -> dict[str, Any]:
    """It passes if the seeds fit in memory and every episode is finite."""

    def run(name: str, **changes: int) -> float:
        return steps_in(forage.evolve(scratch / name, **_settings(world, size) | changes).folder)

    job = f"{size.seeds:,} seeds, {size.generations} generations"
    timing = timed(world, job, lambda: run(world), lambda: run(f"{world}_first", generations=1))
    non_finite = jaxcoevo.load_results(scratch / world)["metrics"].non_finite_episodes.sum()
    return {"passed": not non_finite} | _rate(timing)


def time_sweep(world: str, size: Size, scratch: Path) -> dict[str, Any]:
    """Its time includes compiling its tests, and only its training steps are counted."""
    settings = _settings(world, size) | {"test_episodes": 32, "test_steps": 300}

    def run() -> float:
        vary = {"ga.mutation_std": [0.06, 0.12]}
        return steps_in(forage.sweep(scratch / f"{world}_sweep", vary=vary, **settings).folder)

    return _rate(timed(world, f"2 points of {size.seeds:,} seeds", run))


def _settings(world: str, size: Size) -> dict[str, Any]:
    sizes = {"seeds": size.seeds, "generations": size.generations, "population": size.population}
    return {"world": world, "rules": {"training": size.training}, "champion_rounds": 1} | sizes


def _rate(timing: Any) -> dict[str, Any]:
    return vars(timing) | {"steps_per_second": timing.steps / timing.seconds}


def _arrivals(world: str, episodes: int) -> np.ndarray:
    steps = 200 if world == "grid" else 1500
    return forage.evaluate(CHAMPION, world=world, episodes=episodes, steps=steps).outcome.arrival


def _on_cpu(world: str, size: Size) -> subprocess.Popen:
    """In a process of its own, so that it works while the accelerator does."""
    command = [sys.executable, __file__, "--reference", world, str(size.compared)]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


def steps_of(
    sizes: dict[str, Size], references: dict[str, subprocess.Popen], scratch: Path
) -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
    """The most telling first, in case time runs out."""
    bind, is_full = functools.partial, sizes is FULL
    for world, size in sizes.items():
        yield f"{world}: evaluation", bind(time_evaluation, world, size)
        yield (
            f"{world}: agreement with the CPU",
            bind(agrees_with_cpu, world, size, references[world]),
        )
        if world == "planar":
            yield "planar: recordings", bind(agrees_with_recordings, world, 32, 5 if is_full else 1)
        if world == "mjx" and is_full:
            yield "mjx: recordings", bind(agrees_with_recordings, world, 2, 1)
        yield f"{world}: evolution and its memory", bind(time_evolution, world, size, scratch)
        if world == "grid":
            yield "grid: resume", bind(resumes, size, scratch)
    for world, size in sizes.items():
        yield f"{world}: sweep", bind(time_sweep, world, size, scratch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=as_path, default=Path("results/accelerator.json"))
    parser.add_argument("--small", action="store_true", help="tiny sizes, and no time limit")
    parser.add_argument("--reference", nargs=2, help=argparse.SUPPRESS)
    options, began = parser.parse_args(), time.monotonic()
    devices = jaxcoevo.setup()
    if options.reference:
        world, episodes = options.reference
        print(json.dumps({"arrival": _arrivals(world, int(episodes)).tolist()}))
        return 0
    if jax.default_backend() == "cpu" and not options.small:
        parser.error("JAX sees no accelerator; to try this on a CPU, add --small")
    if options.out.exists():
        parser.error(f"{options.out} exists; name a new file")

    versions = {name: importlib.metadata.version(name) for name in ("jax", "mujoco-mjx")}
    versions |= {"jaxcoevo": jaxcoevo.__version__, "python": platform.python_version()}
    report: dict[str, Any] = {"devices": devices, "versions": versions, "small": options.small}
    report |= {"finished": False, "steps": {}}
    sizes = SMALL if options.small else FULL
    references = {world: _on_cpu(world, size) for world, size in sizes.items()}

    def save() -> None:
        report["seconds"] = time.monotonic() - began
        report["peak_mb"] = peak_mb(resource.RUSAGE_SELF)
        atomic_write(options.out, json.dumps(report, indent=2) + "\n")

    def give_up() -> None:
        print(f"Time ran out. {options.out} has the steps that ended.", file=sys.stderr, flush=True)
        for process in references.values():
            process.kill()
        os._exit(1)  # compiling cannot be interrupted

    timer = threading.Timer(LIMIT, give_up)
    timer.daemon = True
    if not options.small:
        timer.start()
    save()
    with tempfile.TemporaryDirectory() as scratch:
        for name, step in steps_of(sizes, references, Path(scratch)):
            try:
                result = step()
            except Exception:  # the other steps are still worth having
                result = {"passed": False, "error": traceback.format_exc()}
            report["steps"][name] = result
            save()
            rate = f" {result['steps_per_second']:,.0f} steps/s" if "steps" in result else ""
            print(f"{name}:{rate}", "ok" if result.get("passed", True) else "FAILED", flush=True)
    report["finished"] = True
    save()
    print(f"On {devices}. Wrote {options.out}")
    return int(not all(result.get("passed", True) for result in report["steps"].values()))


if __name__ == "__main__":
    sys.exit(main())
