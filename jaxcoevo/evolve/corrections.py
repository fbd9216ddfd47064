"""Subclasses of evosax's algorithms whose first mutations are not of the size that they are given.

In each of these, `std` is the root mean square of the change to a gene, as in the others.
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from evosax import algorithms
from evosax.algorithms.distribution_based import random_search
from flax import struct
from jax import Array

from jaxcoevo.aliases import Genome, PyTree

_SLIGHT = 1e-3  # of `std`; iAMaLGaM divides by its covariance, so that cannot start at 0


class _XNES(algorithms.xNES):
    """evosax scales both the step size and the shape by `std`, which squares it."""

    def _init(self, key: Array, params: PyTree) -> PyTree:
        return super()._init(key, params).replace(B=jnp.eye(self.num_dims))


class _ForEachGene:
    """evosax takes `std` for the length of the whole mutation."""

    def __init__(self, *, std_schedule: optax.Schedule, **options: Any) -> None:
        genes = sum(leaf.size for leaf in jax.tree.leaves(options["solution"]))
        options["std_schedule"] = lambda generation: genes**0.5 * std_schedule(generation)
        super().__init__(**options)


class _ASEBO(_ForEachGene, algorithms.ASEBO):
    pass


class _GuidedES(_ForEachGene, algorithms.GuidedES):
    """It is guided by its last step. With no guide, half of every mutation would go to one gene."""

    def _ask(self, key: Array, state: PyTree, params: PyTree) -> PyTree:
        guided = (jnp.abs(state.grad) > 0).any()
        return super()._ask(key, state, params.replace(alpha=jnp.where(guided, params.alpha, 1.0)))

    def _tell(
        self, key: Array, population: Genome, fitness: Array, state: PyTree, params: PyTree
    ) -> PyTree:
        told = super()._tell(key, population, fitness, state, params)
        return told.replace(grad=state.mean - told.mean)


class _Narrow:
    """evosax adds `std` to a covariance that starts at 1."""

    def _init(self, key: Array, params: PyTree) -> PyTree:
        state = super()._init(key, params)  # type: ignore[misc]
        return state.replace(C=(_SLIGHT * state.std) ** 2 * state.C)


class _FullAMaLGaM(_Narrow, algorithms.iAMaLGaM_Full):
    pass


class _UnivariateAMaLGaM(_Narrow, algorithms.iAMaLGaM_Univariate):
    """It adds variances, as the full one does. evosax adds deviations, so the spread runs away."""

    def _ask(self, key: Array, state: PyTree, params: PyTree) -> PyTree:
        added = state.replace(std=0.0, C=state.std**2 + state.C)
        return super()._ask(key, added, params)[0], state


@struct.dataclass
class _Centred(random_search.State):
    centre: Array


class _RandomSearch(algorithms.RandomSearch):
    """It samples about where it began. evosax's samples about 0."""

    def init(self, key: Array, mean: Genome, params: PyTree) -> PyTree:
        state = super().init(key, mean, params)
        return _Centred(**vars(state), centre=state.mean)

    def _ask(self, key: Array, state: PyTree, params: PyTree) -> PyTree:
        population, state = super()._ask(key, state, params)
        return state.centre + population, state


CORRECTED: dict[str, type] = {
    "xNES": _XNES,
    "ASEBO": _ASEBO,
    "GuidedES": _GuidedES,
    "iAMaLGaM_Full": _FullAMaLGaM,
    "iAMaLGaM_Univariate": _UnivariateAMaLGaM,
    "RandomSearch": _RandomSearch,
}
