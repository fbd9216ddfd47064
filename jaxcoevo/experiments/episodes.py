"""Play one genome's test episodes on every local device."""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import stack
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.rollouts import Trajectory, default_tile, keys_at, record, record_tile, rollout
from jaxcoevo.robots.teams import Team
from jaxcoevo.runs.hardware.tiles import TileFunction, map_tiles
from jaxcoevo.runs.progress import progress_bar
lazy from jaxcoevo.runs.hardware.processes import map_in_processes

USUAL_EPISODES, USUAL_SLOW_EPISODES, USUAL_TRACED = 1000, 128, 10
USUAL_LISTENED = 400  # by the measures of communication

_QUEUED_TILES = 32  # for each device in a block; lanes idle only while its last episodes end


@dataclasses.dataclass(frozen=True)
class EpisodeSet:
    """They go in blocks of one shape, for flat memory and one compilation."""

    env: Env
    team: Team
    genome: Weights
    seed: int
    count: int
    steps: int
    starts: Pose | None = None  # leaves [starts, robots], which are cycled through
    tile: int | None = None

    @property
    def lanes(self) -> int:
        each = -(-self.count // jax.local_device_count())
        return self.tile or default_tile(self.env.engine, each, self.env.num_agents)

    def play(self, progress: bool = False) -> PyTree:
        """Return their outcomes. The leaves are NumPy arrays, [count, ...]."""
        outcomes, label = [], f"Evaluating in {self.env.engine.name}"
        with progress_bar(label, self.count, "episode", progress) as bar:
            for outcome in self._blocks():
                outcomes.append(outcome)
                bar.update(len(outcome.steps))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *outcomes)

    def record(self, index: ArrayLike) -> Trajectory:
        """Keep the trajectories of these episodes. Leaves are NumPy arrays, [len(index), ...]."""
        index = np.asarray(index)
        if not self.env.engine.pure:
            return stack(map_in_processes(self._record_alone, index.tolist()))
        items = keys_at(self.seed, index), self.starts_at(index)
        shared, devices = (self.env, self.team, self.genome), jax.local_devices()
        tile = -(-len(index) // len(devices))
        return map_tiles(_recorder(self.steps), shared, items, tile, devices)

    def _record_alone(self, index: int) -> Trajectory:
        given = self.env, self.team, self.genome, keys_at(self.seed, np.array([index]))[0]
        return jax.device_get(record(*given, self.steps, self.starts_at(index)))

    def starts_at(self, index: np.ndarray | int) -> Pose | None:
        return jax.tree.map(lambda leaf: leaf[index % len(leaf)], self.starts)

    def _blocks(self) -> Iterator[PyTree]:
        if not self.env.engine.pure:
            return map_in_processes(self._play_alone, range(self.count))
        devices, tile = jax.local_devices(), self.lanes
        size = _QUEUED_TILES * tile
        # Every queue gets an equal share, so that the devices finish together.
        queues = -(-self.count // (size * len(devices))) * len(devices)
        each = -(-self.count // queues)
        if devices[0].platform != "cpu":  # there, padding costs more than compiling for each size
            size = -(-each // tile) * tile
        firsts = each * np.arange(queues).reshape(-1, len(devices))
        return (self._play_block(row, each, size, tile, devices) for row in firsts)

    def _play_alone(self, index: int) -> PyTree:
        return self._play_block(np.array([index]), 1, 1, 1, None)

    def _play_block(
        self, firsts: np.ndarray, each: int, size: int, tile: int, devices: list[jax.Device] | None
    ) -> PyTree:
        """For each device, play `each` episodes from its first, padded to `size`."""
        index = firsts[:, None] + np.arange(size)
        real, index = ((index < self.count) & (np.arange(size) < each)).ravel(), index.ravel()
        given = self.env, self.team, self.genome, keys_at(self.seed, index), real * self.steps
        outcome = rollout(*given, self.starts_at(index), tile=tile, devices=devices)
        return jax.tree.map(lambda leaf: np.asarray(leaf)[real], outcome)


@functools.cache
def _recorder(steps: int) -> TileFunction:
    def record_some(shared: PyTree, items: PyTree, real: Array) -> Trajectory:
        (env, team, genome), (keys, starts) = shared, items
        return record_tile(env, team, genome, keys, steps, starts)

    return record_some
