"""The reference engine: PyBullet, stepped on the host from inside the library's episode loop."""

import functools
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.engines.base import Engine, Hook, Masks, Sides, Snapshot, Surface, count_flags
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.robot import Robot
lazy from jaxcoevo.robots.engines.bullet_client import BulletClient  # PyBullet is an optional extra

_STATE = len(Snapshot._fields)


class BulletEngine(Engine[Array]):
    """The one engine that is not pure, and so only for evaluation.

    The bodies live in the process' one client, and the state is only the last view of them, so
    episodes must be played one after another.
    """

    name: ClassVar[str] = "pybullet"
    version: ClassVar[int] = 1
    cpu_tile: ClassVar[int] = 1
    pure: ClassVar[bool] = False
    slow: ClassVar[bool] = True
    requires: ClassVar[str] = "pybullet"

    def place(self, layout: Layout, start: Pose) -> Array:
        poses = jnp.stack([start.x, start.y, start.yaw], axis=1)
        return _place(self.robot, self.surface, layout.solids, poses)

    def drive(
        self, key: Array, layout: Layout, bodies: Array, speeds: Sides, hook: Hook
    ) -> tuple[Array, Masks]:
        view, masks = _drive(self.robot, hook, jnp.stack(speeds, axis=1), bodies)
        return view, tuple(masks)

    def look(self, layout: Layout, bodies: Array) -> tuple[Pose, Array]:
        return Pose(*bodies[:, :3].T), bodies[:, _STATE:]

    def snapshot(self, bodies: Array) -> Snapshot:
        """Return the state that another engine can `resume` from."""
        return Snapshot(*bodies[:, :_STATE].T)


@functools.cache
def _client() -> BulletClient:
    return BulletClient()


def _on_host(function: Callable[..., PyTree], results: PyTree, *args: PyTree) -> PyTree:
    """Call `function` on one episode's arrays. Here they all have a trailing axis of 1."""
    leaves, structure = jax.tree.flatten(args)
    if leaves[0].shape[-1] != 1:
        raise ValueError("pybullet plays one episode at a time: use tile=1 and no vmap")

    def call(packed: Array) -> PyTree:
        # One array crosses to the host much faster than many.
        parts = np.split(np.asarray(packed), np.cumsum([size for size, _ in layout])[:-1])
        values = [part.reshape(shape) for part, (_, shape) in zip(parts, layout, strict=True)]
        return jax.tree.map(
            lambda leaf: leaf[..., None], function(*jax.tree.unflatten(structure, values))
        )

    layout = [(leaf.size, leaf.shape[:-1]) for leaf in leaves]
    return jax.pure_callback(call, results, jnp.concatenate([leaf.ravel() for leaf in leaves]))


@episodes_last
def _place(robot: Robot, surface: Surface, layout: Layout, start: Array) -> Array:
    def place(*args: PyTree) -> np.ndarray:
        _client().reset(robot.each(len(start)), *args)
        return _client().observe()

    view = jax.ShapeDtypeStruct((len(start), _STATE + robot.rays, 1), jnp.float32)
    return _on_host(place, view, surface, layout, start)


@episodes_last
def _drive(robot: Robot, hook: Hook, speeds: Array, last_view: Array) -> tuple[Array, Array]:
    # `last_view` is passed only so that XLA keeps the calls in order.
    def drive(hook: Hook, speeds: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        masks = _client().drive(jax.tree.map(float, hook), speeds)
        return _client().observe(), masks

    masks = jax.ShapeDtypeStruct((count_flags(hook), len(speeds), 1), jnp.uint32)
    view = jax.ShapeDtypeStruct(last_view.shape, last_view.dtype)
    return _on_host(drive, (view, masks), hook, speeds, last_view)
