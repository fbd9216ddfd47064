"""Fit a world's constants to PyBullet's motion in the scripted manoeuvres.

Contact is chaotic, so no constants reproduce one run. The loss is an energy score: a world does
best by drawing its motion from PyBullet's distribution, and gains nothing from any one draw.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import CMA_ES
from jax import Array

from jaxcoevo.aliases import Table
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.rules import PUBLISHED_3D
from jaxcoevo.forage.worlds import make_world
from jaxcoevo.forage.worlds.calibration import fitted
from jaxcoevo.runs.progress import progress_bar
from validation import manoeuvres
from validation.tracks import Tracks, Trajectories, replay

_HORIZONS = np.array([1, 2, 4, 8, 20])  # decisions after PyBullet's state
_KINDS_OF_ACTION = (0, 1, 1, 2, 0)  # forward, turning and reverse
_STUCK_WEIGHT = 0.03
_MEANS_WEIGHT = 6.0
_FIRST_STEP = 0.7  # its length, in the constants' logarithms
_PRIOR_WEIGHT = 1e-3  # holds a constant that the motion says little about


def calibrate(
    name: str, tracks: Mapping[str, Tracks], generations: int, population: int, windows: int
) -> tuple[Table, tuple[float, float]]:
    """Return the constants as JSON values, and the loss before and after.

    `tracks` has each surface's manoeuvres. A generation draws `windows` stretches from each family.
    """
    start, structure = jax.tree.flatten(fitted(name))
    stretches = {surface: runs.windows(int(_HORIZONS[-1])) for surface, runs in tracks.items()}

    def constants(change: Any) -> Table:
        values = [float(f"{value:.3g}") for value in start * np.exp(change)]
        return jax.tree.unflatten(structure, values)

    def losses(changes: np.ndarray, seed: int) -> np.ndarray:
        rng, total = np.random.default_rng(seed), np.zeros(len(changes))
        candidates = [constants(change) for change in changes]
        for surface, everything in stretches.items():
            each = len(everything.states) // len(manoeuvres.FAMILIES)
            firsts = each * np.arange(len(manoeuvres.FAMILIES))[:, None]
            chosen = everything.take((firsts + rng.integers(0, each, windows)).ravel())
            world: Any = make_world(name, surface)
            worlds = [world.replace(**candidate) for candidate in candidates]
            ours = replay(worlds, manoeuvres.scene(), chosen, 2, seed)
            total += jax.vmap(_loss, (0, None, None))(ours, chosen.trajectory, chosen.actions)
        return np.nan_to_num(total, nan=np.inf)

    unchanged = jnp.zeros(len(start))
    search = CMA_ES(population, unchanged)
    params = search.default_params.replace(std_init=_FIRST_STEP / len(start) ** 0.5)
    state, means = search.init(jax.random.key(0), unchanged, params), []
    with progress_bar(f"Calibrating {name}", generations, "gen", True) as bar:
        for generation in range(generations):
            changes, state = search.ask(jax.random.key(generation), state, params)
            scores = losses(np.asarray(changes), generation)
            prior = _PRIOR_WEIGHT * jnp.sum(changes**2, axis=1)
            state, _ = search.tell(jax.random.key(0), changes, scores + prior, state, params)
            means.append(np.asarray(state.mean))
            bar.update()
    # The last third is averaged, since each generation's mean follows its own sample's noise.
    best = np.mean(means[-max(1, generations // 3) :], axis=0)
    # On fresh draws, and in a generation's shape so that nothing is compiled again.
    pairs = np.resize([0 * best, best], (population, len(best)))
    both = np.mean([losses(pairs, generations + draw) for draw in range(4)], axis=0)
    values = {
        key: dataclasses.asdict(value) if dataclasses.is_dataclass(value) else value  # type: ignore[arg-type]
        for key, value in constants(best).items()
    }
    return values, (float(both[0]), float(both[1]))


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
    """Where the centre and the nose are at each horizon, in millimetres per decision or so."""
    x, y, yaw = jnp.moveaxis(trajectory.poses[..., _HORIZONS, :, :], -2, 0)
    points = jnp.stack(
        [x, y, ROBOT.hull_radius * jnp.cos(yaw), ROBOT.hull_radius * jnp.sin(yaw)], axis=-1
    )
    return points * 1000 / _HORIZONS[:, None, None] ** 0.85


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
