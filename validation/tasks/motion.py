"""Fit a robot's constants to its motion in PyBullet, under random commands in a small pen.

No controller has a part in it, so no controller's score can leak into the constants.
"""

import functools
import io
from pathlib import Path
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree, Table
from jaxcoevo.arrays import stack, take
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.tasks import TaskMaker
from jaxcoevo.robots.arenas import Layout, sample_poses, surveyed
from jaxcoevo.robots.engines.base import MARGIN, Engine, NoHook, Snapshot
from jaxcoevo.robots.engines.bullet import BulletEngine
from jaxcoevo.robots.engines.calibration import read_constants
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.making.arenas import make_arena
from jaxcoevo.runs.hardware.processes import map_in_processes
from jaxcoevo.runs.hardware.tiles import map_tiles
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.settings.fingerprints import fingerprint
from jaxcoevo.runs.settings.grids import point_name
from jaxcoevo.runs.storage.folder import atomic_write
from validation.fitting import body_points, fit_constants

_DECISIONS = 120  # of a run
_PEN = 14  # hull radii across, so that walls are often met
_HORIZONS = np.array([1, 2, 4, 8, 16, 32])  # decisions after PyBullet's state
_ARRIVAL = 4  # decisions
_PRESSING = 0.75  # the share of runs that keep to one direction, and so press at walls
_FIRST_STEP = 2.0  # a new robot's constants are only guesses


class Runs(NamedTuple):
    commands: np.ndarray  # [runs, decisions, 2, robots], each wheel's share of the top speed
    states: np.ndarray  # [runs, decisions + 1, fields of a Snapshot, robots]


def recorded_runs(maker: TaskMaker, folder: Path, count: int, seed: int = 0) -> Runs:
    """Read PyBullet's runs from `folder`, after recording them there if they are missing."""
    if len((robot := maker.make({})[0].robot).members) > 1:
        raise InputError("calibrate fits one robot at a time; name a task whose robots are alike")
    # A changed description needs new runs.
    path = (
        folder / f"{point_name({'task': maker.name})}_{fingerprint(robot)[:8]}_{count}_{seed}.npz"
    )
    if not path.exists():
        engine = cast(BulletEngine, maker.make({"world": "pybullet"})[0].engine)
        record = functools.partial(_record, engine, seed)
        with progress_bar("Recording in pybullet", count, "run", True) as bar:
            runs = []
            for run in map_in_processes(record, range(count)):
                runs.append(run)
                bar.update()
        arrays: Table = stack(runs)._asdict()
        np.savez(file := io.BytesIO(), **arrays)
        atomic_write(path, file.getvalue())
    with np.load(path) as stored:
        return Runs(**stored)


def calibrate(
    maker: TaskMaker, world: str, runs: Runs, generations: int, population: int, windows: int
) -> tuple[Table, tuple[float, float]]:
    """Return the engine's constants as JSON values, and the loss before and after."""
    engine = cast(Engine, maker.make({"world": world})[0].engine)
    fields = read_constants(engine.robot.calibration)[world]
    longest, free = int(_HORIZONS[-1]), _pen(engine).floor.half_width - engine.robot.hull_radius
    from_wall = free - abs(runs.states[:, :-longest, :2]).max(axis=(2, 3))
    at_wall = from_wall < MARGIN
    arrives = at_wall & ~np.roll(at_wall, _ARRIVAL, axis=1)
    # A third of the stretches begin anywhere, a third at a wall, and a third on arriving at one.
    places = [np.array(np.nonzero(each)) for each in (from_wall < np.inf, at_wall, arrives)]

    def losses(candidates: list[Table], seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        run, first = np.hstack([rng.choice(each, windows // 3, axis=1) for each in places])[
            ..., None
        ]
        span = first + np.arange(longest + 1)
        shared = engine, runs.commands[run, span[:, :-1]], runs.states[run, span], seed
        return map_tiles(_loss_tile, shared, stack(candidates), 1, jax.local_devices())

    return fit_constants(world, fields, losses, generations, population, _FIRST_STEP)


def replay(engine: Engine, commands: Array, first: Array, key: Array) -> Pose:
    """Go on from one of PyBullet's states; return the poses, [decisions, robots]."""
    pen = _pen(engine)

    def decide(bodies: PyTree, given: tuple[Array, Array]) -> tuple[PyTree, Pose]:
        left, right = engine.robot.top_speed * given[1]
        bodies, _ = engine.drive(given[0], pen, bodies, (left, right), NoHook())
        return bodies, engine.look(pen, bodies)[0]

    keys = jax.random.split(key, len(commands))
    return jax.lax.scan(decide, engine.resume(Snapshot(*first)), (keys, commands))[1]


def _loss_tile(shared: PyTree, candidates: Table, real: Array) -> Array:
    engine, commands, states, seed = shared
    engine = engine.replace(**jax.tree.map(lambda leaf: jnp.float32(leaf[0]), candidates))
    keys = jax.random.split(jax.random.key(seed), (2, len(commands)))
    twice = jax.vmap(jax.vmap(replay, (None, 0, 0, 0)), (None, None, None, 0))
    ours = take(twice(engine, commands, states[:, 0], keys), np.s_[:, :, _HORIZONS - 1])
    x, y, yaw = jnp.moveaxis(states[:, _HORIZONS, :3], 2, 0)
    here = body_points(engine.robot, ours.x, ours.y, ours.yaw, _HORIZONS)
    there = body_points(engine.robot, x, y, yaw, _HORIZONS)
    # An energy score. A plain distance would favour a robot that never slips off a hull's side.
    error, spread = (
        jnp.linalg.norm(gap, axis=-1).mean() for gap in (here - there, here[0] - here[1])
    )
    return (error - spread / 2)[None]


def _pen(engine: Engine) -> Layout:
    return surveyed(make_arena(max(0.3, _PEN * engine.robot.hull_radius)), engine.robot.reach)


def _record(engine: BulletEngine, seed: int, index: int) -> Runs:
    """One robot, whose commands are held for a few decisions or for many."""
    rng = np.random.default_rng([seed, index])
    if rng.random() < _PRESSING:
        # Evolved controllers mostly run one wheel at full speed, and steer with the other.
        other = rng.uniform(-0.1, 1.15, _DECISIONS).clip(max=1)
        drawn = rng.choice([1, -1]) * rng.permuted(np.column_stack([other**0, other]), axis=1)
        holds = rng.geometric(0.025, _DECISIONS)
    else:
        drawn = np.tanh(rng.normal(0, 1.5, (_DECISIONS, 2)))
        holds = rng.geometric(rng.choice([1, 0.4, 0.1], _DECISIONS))
    commands = np.float32(drawn.repeat(holds, axis=0)[:_DECISIONS, :, None])
    return Runs(commands, np.asarray(_drive(engine, commands, rng.integers(2**31))))


@jax.jit
def _drive(engine: BulletEngine, commands: Array, seed: Array) -> Array:
    pen, key = _pen(engine), jax.random.key(seed)

    def decide(bodies: Array, shares: Array) -> tuple[Array, Array]:
        left, right = engine.robot.top_speed * shares
        return engine.drive(key, pen, bodies, (left, right), NoHook())[0], bodies

    start = sample_poses(key, pen, commands.shape[-1], engine.robot.reach)
    last, views = jax.lax.scan(decide, engine.place(pen, start), commands)
    return jax.vmap(lambda view: jnp.stack(engine.snapshot(view)))(jnp.vstack([views, last[None]]))
