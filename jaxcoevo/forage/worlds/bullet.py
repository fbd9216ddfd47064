"""The reference world: PyBullet, stepped on the host from inside the library's own episode loop."""

import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.forage.geometry import RAYS, Pose
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.forage.worlds import robot
from jaxcoevo.forage.worlds.base import Motion
from jaxcoevo.forage.worlds.robot import Snapshot, Surface
lazy from jaxcoevo.forage.worlds.bullet_engine import BulletEngine  # PyBullet is an optional extra

_STATE = len(Snapshot._fields)
_VIEW = jax.ShapeDtypeStruct((2, _STATE + RAYS, 1), jnp.float32)
_MASKS = jax.ShapeDtypeStruct((2, 2, 1), jnp.uint32)


class BulletWorld(struct.PyTreeNode):
    """The engine that the paper used, for evaluation only.

    Unlike the other worlds it is not pure. The bodies live in the process' one engine, and the
    state is only the last view of them, so episodes must be played one after another.
    """

    name: ClassVar[str] = "pybullet"
    steps_per_decision: ClassVar[int] = robot.STEPS_PER_DECISION
    cpu_tile: ClassVar[int] = 1

    surface: Surface

    def reset(self, scene: Scene, start: Pose) -> Array:
        return _reset(self.surface, scene, jnp.stack([start.x, start.y, start.yaw], axis=1))

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: Array, action: Array
    ) -> tuple[Array, Motion]:
        speeds = jnp.stack(robot.rim_speeds(action), axis=1)
        view, masks = _step(scene, rules.stall.distance, speeds, bodies)
        return view, robot.motion_of(action, *masks)

    def observe(self, key: Array, rules: Rules, scene: Scene, bodies: Array) -> tuple[Pose, Array]:
        return Pose(*bodies[:, :3].T), bodies[:, _STATE:]

    def snapshot(self, bodies: Array) -> Snapshot:
        """Return the state that another physical world can `resume` from."""
        return Snapshot(*bodies[:, :_STATE].T)


@functools.cache
def _engine() -> BulletEngine:
    return BulletEngine()


def _on_host(function: Any, results: Any, *args: Any) -> Any:
    """Call `function` on one episode's arrays. Here they all have a trailing axis of 1."""
    leaves, structure = jax.tree.flatten(args)
    if leaves[0].shape[-1] != 1:
        raise ValueError("the pybullet world plays one episode at a time: use tile=1 and no vmap")

    def call(packed: Any) -> Any:
        # One array crosses to the host much faster than many.
        parts = np.split(np.asarray(packed), np.cumsum([size for size, _ in layout])[:-1])
        values = [part.reshape(shape) for part, (_, shape) in zip(parts, layout, strict=True)]
        return jax.tree.map(
            lambda leaf: leaf[..., None], function(*jax.tree.unflatten(structure, values))
        )

    layout = [(leaf.size, leaf.shape[:-1]) for leaf in leaves]
    return jax.pure_callback(call, results, jnp.concatenate([leaf.ravel() for leaf in leaves]))


@episodes_last
def _reset(surface: Surface, scene: Scene, start: Array) -> Array:
    def reset(*args: Any) -> np.ndarray:
        _engine().reset(*args)
        return _engine().observe()

    return _on_host(reset, _VIEW, surface, scene, start)


@episodes_last
def _step(scene: Scene, least_move: Any, speeds: Array, last_view: Array) -> tuple[Array, Array]:
    # `last_view` is passed only so that XLA keeps the calls in order.
    def step(*args: Any) -> tuple[np.ndarray, np.ndarray]:
        masks = _engine().drive(*args[:-1])
        return _engine().observe(), masks

    return _on_host(step, (_VIEW, _MASKS), scene, least_move, speeds, last_view)
