"""What each command does. Each returns its exit status: 1 if a check failed."""

import collections
import datetime
import json
from pathlib import Path
from typing import Any, cast

from jaxcoevo import forage
from jaxcoevo.aliases import Table
from jaxcoevo.cli.commands import for_task
from jaxcoevo.domains import DEFAULT_DOMAIN
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.tasks import TaskMaker
from jaxcoevo.forage.worlds import make_world, traits
from jaxcoevo.inputs import set_in
from jaxcoevo.robots.engines.base import SURFACES, Engine
from jaxcoevo.runs.hardware.devices import describe_devices
from jaxcoevo.runs.storage.folder import atomic_write
from validation import motion
from validation.cross_check import USUAL_REPEATS, plan_cross_check
from validation.measures import Comparison, describe
from validation.soak import soak as play_soak
from validation.suite import own_sets, published_sets
from validation.tasks import episodes as task_episodes
from validation.tasks.driving import TOLERANCE, compare_driving
lazy from validation.calibration import calibrate as fit  # importing evosax starts JAX's back end
lazy from validation.ranks import NUDGED, evolve_controllers, score_controllers
lazy from validation.tasks import motion as task_motion

# The manoeuvres that are checked are not those that were fitted.
_FITTED_SEED, _CHECKED_SEED = 0, 1
_LEAST_AGREEMENT = 0.9


def cross_check(
    checkpoint: str, champion: int | None, task: str | None, out: Path | None, **settings: Any
) -> int:
    out = out or Path(f"results/cross-check/{datetime.datetime.now():%Y%m%d-%H%M%S}")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out}: holds other files; choose a new folder")
    if maker := _maker(task):
        return _cross_check_task(
            maker, Path(checkpoint), out, set_in(settings | {"champion": champion})
        )
    check = plan_cross_check(forage.load_checkpoint(checkpoint, champion), **settings)
    comparisons = check.run(out)
    about = next(iter(check.tests.values())).conditions
    print(
        f"{len(check.starts.x):,} starts: {about['arena']}, {about['surface']}, "
        f"{about['rules']['base']} rules, on {describe_devices()}. "
        f"The reference is {settings['recording'] or 'pybullet'}."
    )
    status = _report(comparisons)
    print(f"Recordings and pictures: {out}")
    return status


def _cross_check_task(maker: TaskMaker, genome: Path, out: Path, settings: Table) -> int:
    worlds, repeats = settings.pop("worlds"), settings.pop("repeats", None)
    episodes, given = settings.pop("episodes", 128), settings.pop("recording", None)
    recorded = task_episodes.RecordedSet(given or out / "pybullet.csv", genome, for_task(settings))
    if not given:
        task_episodes.record(maker, recorded, episodes)
    print(f"The reference is {recorded.recording}; on {describe_devices()}.")
    return _report([task_episodes.check(maker, recorded, world, repeats) for world in worlds])


def recordings(
    worlds: list[str], repeats: int | None, task: str | None, published: Path | None
) -> int:
    status = 0
    if maker := _maker(task):
        for each in task_episodes.recorded_sets(maker, published):
            found = [task_episodes.check(maker, each, world, repeats) for world in worlds]
            print(f"{each.recording.name}, on {describe_devices()}:")
            status |= _report(found)
        return status
    for recorded in published_sets(published) if published else own_sets():
        checks = [recorded.check(world, repeats or USUAL_REPEATS[world], True) for world in worlds]
        print(f"{recorded.recording.name}, on {describe_devices()}:")
        status |= _report([comparison for check in checks for comparison in check])
    return status


def robot(worlds: list[str], task: str | None) -> int:
    maker, status = _maker(task), 0
    engine = cast(Engine, maker.make({})[0].engine if maker else make_world("planar"))
    for index, each in enumerate(dict.fromkeys(engine.robot.members)):
        table = compare_driving(each, engine.surface, worlds)
        passes = table.Difference.abs() <= TOLERANCE
        table = table.assign(Verdict=passes.map({True: "pass", False: "fail"}))
        print(f"Robot {index + 1}, of radius {each.hull_radius:g} m, on {describe_devices()}:")
        shown = {"Difference": "{:+.1%}".format}
        print(table.to_string(index=False, formatters=shown, float_format="{:.4f}".format))
        status |= not passes.all()
    return status


def manoeuvres(worlds: list[str], each: int, recordings: Path) -> int:
    status = 0
    for surface in SURFACES:
        tracks = motion.manoeuvre_tracks(recordings, surface, _CHECKED_SEED, each)
        checks = [motion.check_manoeuvres(make_world(world, surface), tracks) for world in worlds]
        print(f"On a {surface} surface:")
        status |= _report([comparison for check in checks for comparison in check])
    return status


def calibrate(
    world: str, task: str | None, out: Path, each: int, recordings: Path, **sizes: int
) -> int:
    if out.exists():
        raise InputError(f"{out}: exists; name a new file")
    if sizes["population"] < 4:
        raise InputError("the search needs a --population of at least 4")
    if maker := _maker(task):
        runs = task_motion.recorded_runs(maker, recordings, each)
        constants, (before, after) = task_motion.calibrate(maker, world, runs, **sizes)
    else:
        tracks = {s: motion.manoeuvre_tracks(recordings, s, _FITTED_SEED, each) for s in SURFACES}
        constants, (before, after) = fit(world, tracks, **sizes)
    atomic_write(out, json.dumps({world: constants}, indent=2) + "\n")
    print(f"The loss went from {before:.4f} to {after:.4f}, on {describe_devices()}.")
    print(f"Wrote {out}. To use it, put its entry into the robot's calibration file.")
    return 0


def ranks(worlds: list[str], generations: int, episodes: int) -> int:
    make_world("pybullet")  # says at once if it is not installed
    along, late = evolve_controllers(generations, seed=0).items()
    agreements = []
    for (group, pairs), others in ((along, worlds), (late, [*worlds, NUDGED])):
        scores = score_controllers(pairs, ["pybullet", *others], episodes)
        agreements.append(scores[others].corrwith(scores["pybullet"], method="spearman"))
        for world, value in agreements[-1].items():
            print(
                f"{len(pairs)} controllers {group}: {world} against pybullet, Spearman {value:.3f}",
                flush=True,
            )
    return int(not agreements[0].min() >= _LEAST_AGREEMENT)


def soak(worlds: list[str], steps: int) -> int:
    status = 0
    for world in worlds:
        has_surface = traits(world).surface is not None
        for surface in list(SURFACES)[: None if has_surface else 1]:
            result = play_soak(forage.make_task(world, surface=surface), steps)
            print(
                f"{f'{world}, {surface}' if has_surface else world}: {result.steps:,} steps, "
                f"{result.non_finite} non-finite episodes, no centre nearer to a wall than "
                f"{1000 * result.clearance:.1f} mm: {'pass' if result.passed else 'fail'}",
                flush=True,
            )
            status |= not result.passed
    return status


def _maker(task: str | None) -> TaskMaker | None:
    return None if task in (None, DEFAULT_DOMAIN) else TaskMaker.of(cast(str, task))


def _report(comparisons: list[Comparison]) -> int:
    counts = collections.Counter(comparison.verdict for comparison in comparisons)
    print(describe(comparisons))
    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in ("pass", "inconclusive", "fail")))
    return int(counts["fail"] > 0)
