"""The graph network that infers each joint's primitive, and the information that it finds.

Every batch has one shape, whatever the bodies and however many, so it compiles once.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.random import Generator

from jaxcoevo.aliases import PyTree
from jaxcoevo.morphology.graphs import FEATURES, JOINTS, Samples
from jaxcoevo.morphology.kinds import PRIMITIVES

BATCH = 128
_WIDTH, _LAYERS = 192, 3
_OPTIMISER = optax.adam(1e-3)


class Classifier(nn.Module):
    """Maps features [..., 9, features] and links [..., 9, 9] to logits [..., 9, 4]."""

    @nn.compact
    def __call__(self, features: Array, links: Array) -> Array:
        # Flat, since a CPU multiplies one large matrix faster than many small ones.
        shape = features.shape[:-1]
        for _ in range(_LAYERS):
            neighbours = links.astype(features.dtype) @ features
            both = jnp.concatenate([features, neighbours], axis=-1)
            features = nn.relu(nn.Dense(_WIDTH)(both.reshape(-1, both.shape[-1]))).reshape(
                *shape, -1
            )
        return nn.Dense(PRIMITIVES)(features)


class Learner(NamedTuple):
    params: PyTree
    optimiser: PyTree


@jax.jit
def new_learner(key: Array) -> Learner:
    params = Classifier().init(
        key, jnp.zeros((JOINTS, FEATURES), jnp.float32), jnp.zeros((JOINTS, JOINTS), bool)
    )
    return Learner(params, _OPTIMISER.init(params))


def train(rng: Generator, learner: Learner, samples: Samples, epochs: int) -> Learner:
    """Minimise the cross-entropy over all joints."""
    learner = jax.device_put(learner)
    for _ in range(epochs):
        for batch in _batches(rng, samples, rng.permutation(samples.size)):
            learner = train_step(learner, *batch)
    return jax.device_get(learner)


def information(rng: Generator, learner: Learner, samples: Samples) -> np.ndarray:
    """Return ln 4 + the mean of ln q for each body, [bodies], in nats.

    It bounds from below the mutual information of a joint's primitive and the terminal state, but
    for what the classifier has learnt by heart.
    """
    params, batches = (
        jax.device_put(learner.params),
        _batches(rng, samples, np.arange(samples.size)),
    )
    logs = np.concatenate([log_chances(params, *batch) for batch in batches])[: samples.size]
    mean = logs.reshape(samples.chosen.shape).mean(axis=1).sum(axis=1) / samples.graphs.real.sum(
        axis=1
    )
    return np.log(PRIMITIVES) + mean


def _batches(rng: Generator, samples: Samples, order: np.ndarray) -> Iterator[tuple[Any, ...]]:
    for first in range(0, len(order), BATCH):
        places = first + np.arange(BATCH)
        *batch, real = samples.batch(rng, order[places % len(order)])
        yield *batch, real & (places < len(order))[:, None]


@jax.jit
def log_chances(params: PyTree, features: Array, links: Array, labels: Array, real: Array) -> Array:
    """ln q of each joint's true primitive, [batch, joints]; 0 for padding."""
    logits: Any = Classifier().apply(params, features, links)
    return -optax.softmax_cross_entropy_with_integer_labels(logits, labels) * real


@jax.jit
def train_step(learner: Learner, *batch: Array) -> Learner:
    slopes = jax.grad(lambda params: -log_chances(params, *batch).sum() / batch[-1].sum())(
        learner.params
    )
    changes, optimiser = _OPTIMISER.update(slopes, learner.optimiser)
    return Learner(optax.apply_updates(learner.params, changes), optimiser)
