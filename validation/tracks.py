"""PyBullet's motion under given actions, and the same actions replayed in another world."""

import functools
import io
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.errors import InputError
from jaxcoevo.forage import Pose, make_task
from jaxcoevo.forage.rules import DEFAULT
from jaxcoevo.forage.scene import Scene
from jaxcoevo.robots.engines.base import Snapshot, count_steps
from jaxcoevo.robots.rollouts import default_tile
from jaxcoevo.runs.hardware.processes import map_in_processes
from jaxcoevo.runs.hardware.tiles import map_tiles
from jaxcoevo.runs.progress import progress_bar


class Tracks(NamedTuple):
    """Runs of equal length in PyBullet."""

    states: np.ndarray  # [runs, decisions + 1, fields, 2]; the fields are `Snapshot`'s
    actions: np.ndarray  # [runs, decisions, 2]
    stuck: np.ndarray  # [runs, decisions, 2], how many of a decision's steps hardly moved

    @property
    def trajectory(self) -> Trajectories:
        return Trajectories(self.states[:, :, :3], self.stuck)

    def take(self, runs: Any) -> Tracks:
        return Tracks(*(leaf[runs] for leaf in self))

    def windows(self, length: int, stride: int = 1) -> Tracks:
        """Cut each run into shorter ones, in order, leaving out the drop at the start."""
        firsts = np.arange(1, self.actions.shape[1] - length + 1, stride)[:, None]
        cuts = (leaf[:, firsts + np.arange(length + (leaf is self.states))] for leaf in self)
        return Tracks(*(cut.reshape(-1, *cut.shape[2:]) for cut in cuts))


class Trajectories(NamedTuple):
    """What the robots did, in any world."""

    poses: Any  # [..., decisions + 1, 3, 2]: x, y and yaw
    stuck: Any  # [..., decisions, 2]


def record_tracks(
    surface: str, scene: Scene, starts: Pose, actions: np.ndarray, progress: bool = False
) -> Tracks:
    """Drive PyBullet from `starts`, [runs, 2], on every core."""
    drive = functools.partial(_drive, make_task("pybullet", surface=surface).world, scene)
    runs = ((jax.tree.map(lambda leaf, i=i: leaf[i], starts), a) for i, a in enumerate(actions))
    results = []
    with progress_bar(f"Recording {surface} manoeuvres", len(actions), "run", progress) as bar:
        for result in map_in_processes(drive, runs):
            results.append(result)
            bar.update()
    states, stuck = (np.stack(parts) for parts in zip(*results, strict=True))
    return Tracks(states, actions.astype(np.int8), stuck.astype(np.int8))


def save_tracks(path: Path, tracks: Tracks) -> None:
    packed = io.BytesIO()
    np.savez_compressed(packed, states=tracks.states, actions=tracks.actions, stuck=tracks.stuck)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(packed.getvalue())


def load_tracks(path: Path) -> Tracks:
    try:
        with np.load(path) as arrays:
            return Tracks(*(arrays[name] for name in Tracks._fields))
    except OSError:
        raise
    except Exception as error:  # NumPy, zipfile and zlib raise many kinds
        raise InputError(f"{path}: not a file of recorded manoeuvres") from error


def replay(
    worlds: list[Any], scene: Scene, tracks: Tracks, repeats: int, seed: int = 0
) -> Trajectories:
    """Start each world in each run's first state, and play its actions.

    The leaves are [worlds, runs, repeats, ...]. The worlds differ only in their constants, and
    meet the same chances.
    """
    shape = len(worlds), len(tracks.states), repeats
    stacked = jax.tree.map(lambda *leaves: np.array(leaves, np.float32), *worlds)
    shared = stacked, scene, tracks.states[:, 0], tracks.actions, jax.random.key(seed)
    items = np.indices(shape).reshape(3, -1).T
    tile = default_tile(worlds[0], -(-len(items) // jax.local_device_count()))
    trajectory = map_tiles(_replay_tile, shared, items, tile, jax.local_devices())
    return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), trajectory)


def _drive(world: Any, scene: Scene, run: tuple[Pose, np.ndarray]) -> tuple[Any, Any]:
    return jax.device_get(_drive_in_pybullet(world, scene, *run))


@jax.jit
def _drive_in_pybullet(
    world: Any, scene: Scene, start: Pose, actions: Array
) -> tuple[Array, Array]:
    def see(bodies: Any) -> Array:
        return jnp.stack(world.snapshot(bodies))

    return _follow(world, scene, world.reset(scene, start), actions, jax.random.key(0), see)


def _replay_tile(shared: Any, items: Array, _: Array) -> Trajectories:
    worlds, scene, states, actions, key = shared

    def one(item: Array) -> Trajectories:
        which, run, repeat = item
        world = jax.tree.map(lambda leaf: leaf[which], worlds)
        own_key = jax.random.fold_in(jax.random.fold_in(key, run), repeat)

        def see(bodies: Any) -> Array:
            pose = world.observe(own_key, DEFAULT, scene, bodies)[0]
            return jnp.stack([pose.x, pose.y, pose.yaw])

        bodies = world.resume(Snapshot(*states[run]))
        return Trajectories(*_follow(world, scene, bodies, actions[run], own_key, see))

    return jax.vmap(one)(items)


def _follow(
    world: Any, scene: Scene, bodies: Any, actions: Array, key: Array, see: Any
) -> tuple[Array, Array]:
    """Return what `see` makes of the bodies, first and after each decision, and the stuck steps."""

    def decide(bodies: Any, given: tuple[Array, Array]) -> tuple[Any, Any]:
        bodies, motion = world.step(given[0], DEFAULT, scene, bodies, given[1].astype(jnp.int32))
        return bodies, (see(bodies), count_steps(motion.stuck).astype(jnp.int8))

    _, (seen, stuck) = jax.lax.scan(decide, bodies, (jax.random.split(key, len(actions)), actions))
    return jnp.concatenate([see(bodies)[None], seen]), stuck
