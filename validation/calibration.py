"""Fit a world's constants to PyBullet's motion in the scripted manoeuvres.

Contact is chaotic, so no constants reproduce one run. The loss is an energy score: a world does
best by drawing its motion from PyBullet's distribution, and gains nothing from any one draw.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import Table
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.rules import PUBLISHED_3D
from jaxcoevo.forage.worlds import make_world
from jaxcoevo.forage.worlds.calibration import fitted
from validation import manoeuvres
from validation.fitting import body_points, fit_constants
from validation.tracks import Tracks, Trajectories, replay

_HORIZONS = np.array([1, 2, 4, 8, 20])  # decisions after PyBullet's state
_KINDS_OF_ACTION = (0, 1, 1, 2, 0)  # forward, turning and reverse
_STUCK_WEIGHT = 0.03
_MEANS_WEIGHT = 6.0


def calibrate(
    name: str, tracks: Mapping[str, Tracks], generations: int, population: int, windows: int
) -> tuple[Table, tuple[float, float]]:
    """Return the constants as JSON values, and the loss before and after.

    `tracks` has each surface's manoeuvres. A generation draws `windows` stretches from each family.
    """
    stretches = {surface: runs.windows(int(_HORIZONS[-1])) for surface, runs in tracks.items()}

    def losses(candidates: list[Table], seed: int) -> np.ndarray:
        rng, total = np.random.default_rng(seed), np.zeros(len(candidates))
        for surface, everything in stretches.items():
            each = len(everything.states) // len(manoeuvres.FAMILIES)
            firsts = each * np.arange(len(manoeuvres.FAMILIES))[:, None]
            chosen = everything.take((firsts + rng.integers(0, each, windows)).ravel())
            world: Any = make_world(name, surface)
            worlds = [world.replace(**candidate) for candidate in candidates]
            ours = replay(worlds, manoeuvres.scene(), chosen, 2, seed)
            total += jax.vmap(_loss, (0, None, None))(ours, chosen.trajectory, chosen.actions)
        return total

    return fit_constants(name, fitted(name), losses, generations, population)


@jax.jit
def _loss(ours: Trajectories, theirs: Trajectories, actions: Array) -> Array:
    """`ours` has two draws for each of PyBullet's stretches, which are in order of family."""

    def energy(here: Array, there: Array) -> Array:
        def apart(a: Array, b: Array) -> Array:
            return jnp.linalg.norm(a - b, axis=-1).mean()

        return (
            apart(here[:, 0], there) + apart(here[:, 1], there) - apart(*here.swapaxes(0, 1))
        ) / 2

    # Small biases hide in the energy score, and add up over an episode. So means are compared too,
    # for each family and action, over the decisions that take that action.
    families = len(manoeuvres.FAMILIES)
    taken = jax.nn.one_hot(jnp.array(_KINDS_OF_ACTION)[actions], 3).reshape(families, -1, 3)
    bias = (_readings(ours).mean(axis=1) - _readings(theirs)).reshape(*taken.shape[:2], -1)
    bias = jnp.einsum("fda,fdr->far", taken, bias, precision="highest")
    return (
        energy(_places(ours), _places(theirs))
        + _STUCK_WEIGHT * energy(_stuck(ours), _stuck(theirs))
        + _MEANS_WEIGHT * jnp.sum(bias**2 / (taken.sum(axis=1)[..., None] + 1)) / taken.sum()
    )


def _places(trajectory: Trajectories) -> Array:
    x, y, yaw = jnp.moveaxis(trajectory.poses[..., _HORIZONS, :, :], -2, 0)
    return body_points(ROBOT, x, y, yaw, _HORIZONS)


def _stuck(trajectory: Trajectories) -> Array:
    """Each robot's stuck steps and wholly stuck decisions, four decisions at a time."""
    stuck = trajectory.stuck.swapaxes(-1, -2).astype(jnp.float32)
    both = jnp.stack([stuck, jnp.where(stuck == ROBOT.steps_per_decision, stuck, 0)], axis=-1)
    return both.reshape(*stuck.shape[:-1], -1, 8)


def _readings(trajectory: Trajectories) -> Array:
    """Each decision's travel, turning, stuck steps and stall, scaled to about 1 at most."""
    x, y, yaw = jnp.moveaxis(jnp.diff(trajectory.poses, axis=-3), -2, 0)
    values = [
        300 * jnp.hypot(x, y),
        10 * jnp.abs(jnp.sin(yaw)),
        trajectory.stuck / ROBOT.steps_per_decision,
    ]
    return jnp.stack([*values, 2.0 * _stalled(trajectory.stuck)], axis=-1)


def _stalled(stuck: Array) -> Array:
    """The published stall rule, as nearly as each decision's count of stuck steps gives it."""
    rules = PUBLISHED_3D.stall

    def follow(last: tuple[Array, Array], count: Array) -> tuple[Any, Array]:
        stalled, both = last[0], last[1] + count
        begins = (count == ROBOT.steps_per_decision) & (both >= rules.onset)
        stalled = begins | (stalled & (both > rules.window - rules.free_needed))
        return (stalled, count), stalled

    counts = jnp.moveaxis(stuck, -2, 0)
    _, stalled = jax.lax.scan(follow, (counts[0] < 0, 0 * counts[0]), counts)
    return jnp.moveaxis(stalled, 0, -2)
