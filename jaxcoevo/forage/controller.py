"""The paper's controller: a GRU with a direct path from the senses to the actions."""

import enum
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.arrays.lanes import stored
from jaxcoevo.errors import InputError
from jaxcoevo.forage.geometry import RAYS
from jaxcoevo.forage.rules import NetworkRules

BEARING, ODOUR, SIGNAL = RAYS, RAYS + 1, RAYS + 2  # the inputs after the rays
INPUTS = RAYS + 3
HIDDEN_SIZE = 16
NO_CHOICE = -1  # what a network with a non-finite output chooses

_FILTER_THRESHOLD = 0.05
_FILTER_PENALTY = 30.0
_BEACON_BONUS = 20.0
_SMALL_MATRIX = 64  # rows
_READ_OUTS = {"w_out", "b_out", "w_res", "w2", "b2"}  # a GRU's and an MLP's

# Both robots' parameters: each leaf is [2, ...], A then B.
Pair = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]


class Action(enum.IntEnum):
    FORWARD = 0
    LEFT = 1
    RIGHT = 2
    REVERSE = 3
    SIGNAL = 4  # also drives forward


def dot(values: Array, weights: Array) -> Array:
    """A vector times a matrix, at full precision."""
    if jax.default_backend() == "cpu" and len(values) <= _SMALL_MATRIX:
        # For matrices this small, a sum that XLA can fuse is up to twice as fast as its product.
        total = jax.tree.reduce(jnp.add, list(map(jnp.multiply, values, weights, strict=True)))
        # A conditional makes it a kernel of its own. With `stored`, `grid` is 12% slower.
        return jax.lax.cond(stored(jnp.array(True)), lambda: total, lambda: jnp.zeros_like(total))
    # A GPU's default, reduced precision can flip the argmax.
    return jnp.dot(values, weights, precision=jax.lax.Precision.HIGHEST)


class Controller(nn.Module):
    """A network whose call maps memory, inputs [11] and the rules to memory and logits [5]."""

    @property
    def shapes(self) -> Shapes:
        """Of one robot's parameters."""
        raise NotImplementedError

    def initial_memory(self) -> Array:
        return jnp.zeros(1, jnp.float32)

    def weights(self) -> list[Array]:
        normal = nn.initializers.normal(0.5, jnp.float32)
        return [self.param(name, normal, shape) for name, shape in self.shapes.items()]


class GRUController(Controller):
    """One robot's network, with parameters named and shaped as in the authors' checkpoints.

    Flax's own GRU cells apply the reset gate after the matrix product. This one applies it before.
    """

    hidden_size: int = HIDDEN_SIZE

    @property
    def shapes(self) -> Shapes:
        size, actions = self.hidden_size, len(Action)
        return {
            "w_gru": (INPUTS + size, 3 * size),
            "b_gru": (3 * size,),
            "w_out": (size, actions),
            "b_out": (actions,),
            "w_res": (INPUTS, actions),
        }

    def initial_memory(self) -> Array:
        return jnp.zeros(self.hidden_size, jnp.float32)

    @nn.compact
    def __call__(self, memory: Array, inputs: Array, rules: NetworkRules) -> tuple[Array, Array]:
        """Map memory [hidden] and inputs [11] to the next memory and the logits [5]."""
        size = self.hidden_size
        w_gru, b_gru, w_out, b_out, w_res = self.weights()

        def layer(recurrent: Array, columns: slice) -> Array:
            return dot(jnp.concatenate([inputs, recurrent]), w_gru[:, columns]) + b_gru[columns]

        # The logistic function by way of tanh, which XLA computes faster on a CPU.
        gates = 0.5 + 0.5 * jnp.tanh(0.5 * layer(memory, slice(2 * size)))
        update, reset = jnp.split(gates, 2)
        candidate = jnp.tanh(layer(reset * memory, slice(2 * size, None)))
        memory = (1 - update) * memory + update * candidate

        boost = jnp.where(jnp.arange(INPUTS) == SIGNAL, rules.social_boost, 1.0)
        gain = jnp.where(_near_wall(inputs, rules), rules.wall_gain, rules.gain)
        return memory, dot(memory, w_out) + b_out + gain * dot(inputs, boost[:, None] * w_res)


def choose(logits: Array, inputs: Array, rules: NetworkRules) -> Array:
    """One robot's choice: the argmax after the social filter and the beacon, or `NO_CHOICE`."""
    hears = jnp.abs(inputs[SIGNAL]) > _FILTER_THRESHOLD
    filtered = rules.social_filter & _near_wall(inputs, rules) & hears
    beckons = rules.beacon & (inputs[ODOUR] > rules.beacon_odour)
    scores = list(logits)
    scores[Action.FORWARD] -= _FILTER_PENALTY * filtered
    scores[Action.SIGNAL] += _BEACON_BONUS * beckons
    # Written out, because a reduction over five values does not vectorise across episodes.
    choice, best = jnp.int32(0), scores[0]
    for action, score in enumerate(scores[1:], start=1):
        choice, best = jnp.where(score > best, action, choice), jnp.maximum(score, best)
    return jnp.where(jnp.isfinite(sum(scores)), choice, NO_CHOICE)


def is_turn(action: Array) -> Array:
    return (action == Action.LEFT) | (action == Action.RIGHT)


def blank_pair(controller: Any = None) -> Pair:
    """A pair whose weights are all 0, for the paper's controller unless another is given."""
    shapes = (controller or GRUController()).shapes
    return {name: np.zeros((2, *shape), np.float32) for name, shape in shapes.items()}


def as_pair(genome: Pair) -> Pair:
    """Return a genome's two brains. One whose leaves are [1, ...] gives its one to both robots."""
    return jax.tree.map(lambda leaf: leaf.repeat(2 // len(leaf), axis=0), genome)


def can_swap_turns(pair: Pair) -> bool:
    return bool(pair.keys() & _READ_OUTS)


def swap_turns(pair: Pair) -> Pair:
    """Exchange the networks' *left* and *right*, which carries a published 2D pair into 3D."""
    order = [Action.FORWARD, Action.RIGHT, Action.LEFT, Action.REVERSE, Action.SIGNAL]
    if not can_swap_turns(pair):
        raise InputError("only a GRU's or an MLP's turns can be swapped")
    return pair | {name: pair[name][..., order] for name in pair.keys() & _READ_OUTS}


def _near_wall(inputs: Array, rules: NetworkRules) -> Array:
    return jax.tree.reduce(jnp.logical_or, [inputs[ray] > rules.near_wall for ray in range(RAYS)])
