"""Search for an engine's constants."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms import CMA_ES
from jax import Array
from numpy.typing import ArrayLike

from jaxcoevo.aliases import Table
from jaxcoevo.inputs import set_in
from jaxcoevo.robots.robot import Robot
from jaxcoevo.runs.progress import progress_bar

_FIRST_STEP = 0.7  # its length, in the constants' logarithms
_PRIOR_WEIGHT = 1e-3  # holds a constant that the motion says little about


def fit_constants(
    name: str,
    fields: Table,
    losses: Callable[[list[Table], int], np.ndarray],
    generations: int,
    population: int,
    first_step: float = _FIRST_STEP,
) -> tuple[Table, tuple[float, float]]:
    """Return the `fields` as JSON values, and the loss before and after. One that is 0 stays so.

    `losses` scores candidates on the random draws of a seed.
    """
    leaves, structure = jax.tree.flatten(fields)
    start, free = np.array(leaves, float), np.flatnonzero(leaves)

    def constants(change: np.ndarray) -> Table:
        values = start.copy()
        values[free] *= np.exp(change)
        return jax.tree.unflatten(structure, [float(f"{value:.3g}") for value in values])

    def score(changes: ArrayLike, seed: int) -> np.ndarray:
        return np.nan_to_num(losses([*map(constants, np.asarray(changes))], seed), nan=np.inf)

    unchanged = jnp.zeros(len(free))
    search = CMA_ES(population, unchanged)
    params = search.default_params.replace(std_init=first_step / len(free) ** 0.5)
    state, means = search.init(jax.random.key(0), unchanged, params), []
    with progress_bar(f"Calibrating {name}", generations, "gen", True) as bar:
        for generation in range(generations):
            changes, state = search.ask(jax.random.key(generation), state, params)
            scores = score(changes, generation) + _PRIOR_WEIGHT * jnp.sum(changes**2, axis=1)
            state, _ = search.tell(jax.random.key(0), changes, scores, state, params)
            means.append(np.asarray(state.mean))
            bar.update()
    # The last third is averaged, since each generation's mean follows its own sample's noise.
    best = np.mean(means[-max(1, generations // 3) :], axis=0)
    # On fresh draws, and in a generation's shape so that nothing is compiled again.
    pairs = np.resize([0 * best, best], (population, len(best)))
    both = np.mean([score(pairs, generations + draw) for draw in range(4)], axis=0)
    values = {
        key: set_in(vars(value)) if dataclasses.is_dataclass(value) else value
        for key, value in constants(best).items()
    }
    return values, (float(both[0]), float(both[1]))


def body_points(robot: Robot, x: Array, y: Array, yaw: Array, horizons: np.ndarray) -> Array:
    """The centre and the nose, from [..., horizons, robots], in millimetres per decision or so."""
    nose = robot.hull_radius * jnp.cos(yaw), robot.hull_radius * jnp.sin(yaw)
    return jnp.stack([x, y, *nose], axis=-1) * 1000 / horizons[:, None, None] ** 0.85
