"""Networks of any size that drive one robot."""

from collections.abc import Callable
from typing import Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.aliases import PyTree, Values
from jaxcoevo.arrays.lanes import materialise

HIDDEN_SIZE = 16

_SMALL_MATRIX = 64  # rows

# A controller's parameters by name. In a team's genome each has a leading axis of brains.
type Weights = dict[str, PyTree]
type Shapes = dict[str, tuple[int, ...]]


class Network(Protocol):
    """What drives a robot: a `Controller`, or a user's module in a `FlaxAdapter`."""

    @property
    def shapes(self) -> Shapes: ...

    def initial_memory(self) -> Array: ...

    @property
    def init(self) -> Callable[..., Values]:
        """Maps a key, and what `apply` takes after its variables, to variables."""

    @property
    def apply(self) -> Callable[..., PyTree]:
        """Maps variables, memory, inputs and the task's extras to memory and outputs."""


def dot(values: Array, weights: Array) -> Array:
    """A vector times a matrix, at full precision."""
    if jax.default_backend() == "cpu" and len(values) <= _SMALL_MATRIX:
        # For matrices this small, a sum that XLA can fuse is up to twice as fast as its product.
        total = jax.tree.reduce(jnp.add, list(map(jnp.multiply, values, weights, strict=True)))
        # A conditional makes it a kernel of its own. With `materialise`, `grid` is 12% slower.
        return jax.lax.cond(
            materialise(jnp.array(True)), lambda: total, lambda: jnp.zeros_like(total)
        )
    # A GPU's default, reduced precision can flip the argmax.
    return jnp.dot(values, weights, precision=jax.lax.Precision.HIGHEST)


class Controller(nn.Module):
    """A network whose call maps memory and inputs to the next memory and the outputs."""

    @property
    def shapes(self) -> Shapes:
        """Of one robot's parameters."""
        raise NotImplementedError

    def initial_memory(self) -> Array:
        return jnp.zeros(1, jnp.float32)

    def weights(self) -> list[Array]:
        normal = nn.initializers.normal(0.5, jnp.float32)
        return [self.param(name, normal, shape) for name, shape in self.shapes.items()]


class GRU(Controller):
    """A gated recurrent unit, with a direct path from the inputs to the outputs.

    Flax's own GRU cells apply the reset gate after the matrix product. This one applies it before.
    """

    hidden_size: int
    inputs: int
    outputs: int

    @property
    def shapes(self) -> Shapes:
        size = self.hidden_size
        return {
            "w_gru": (self.inputs + size, 3 * size),
            "b_gru": (3 * size,),
            "w_out": (size, self.outputs),
            "b_out": (self.outputs,),
            "w_res": (self.inputs, self.outputs),
        }

    def initial_memory(self) -> Array:
        return jnp.zeros(self.hidden_size, jnp.float32)

    @nn.compact
    def __call__(self, memory: Array, inputs: Array, *extras: PyTree) -> tuple[Array, Array]:
        size = self.hidden_size
        w_gru, b_gru, w_out, b_out, w_res = self.weights()

        def layer(recurrent: Array, columns: slice) -> Array:
            return dot(jnp.concatenate([inputs, recurrent]), w_gru[:, columns]) + b_gru[columns]

        # The logistic function by way of tanh, which XLA computes faster on a CPU.
        gates = 0.5 + 0.5 * jnp.tanh(0.5 * layer(memory, slice(2 * size)))
        update, reset = jnp.split(gates, 2)
        candidate = jnp.tanh(layer(reset * memory, slice(2 * size, None)))
        memory = (1 - update) * memory + update * candidate
        return memory, dot(memory, w_out) + b_out + self.direct(inputs, w_res, *extras)

    def direct(self, inputs: Array, weights: Array, *extras: PyTree) -> Array:
        """What the inputs add to the outputs by themselves."""
        return dot(inputs, weights)


class MLP(Controller):
    """One hidden layer of ReLUs, and no memory."""

    hidden_size: int
    inputs: int
    outputs: int

    @property
    def shapes(self) -> Shapes:
        size, outputs = self.hidden_size, self.outputs
        return {"w1": (self.inputs, size), "b1": (size,), "w2": (size, outputs), "b2": (outputs,)}

    @nn.compact
    def __call__(self, memory: Array, inputs: Array, *extras: PyTree) -> tuple[Array, Array]:
        w1, b1, w2, b2 = self.weights()
        return memory, dot(nn.relu(dot(inputs, w1) + b1), w2) + b2
