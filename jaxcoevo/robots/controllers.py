"""Networks of any size that drive one robot."""

import dataclasses
from collections.abc import Callable
from typing import Protocol, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree, Values
from jaxcoevo.arrays.lanes import alone, materialise
from jaxcoevo.arrays.trigonometry import tanh

HIDDEN_SIZE = 16
ROLE = "role"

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
        return alone(
            jax.tree.reduce(jnp.add, list(map(jnp.multiply, values, weights, strict=True)))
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
        return cast(Array, np.zeros(1, np.float32))  # NumPy's, so that asking compiles nothing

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
        # Short sums, each in a kernel of its own, let a CPU overlap those of several robots.
        given, recurrent = dot(inputs, w_gru[:-size]) + b_gru, w_gru[-size:]

        def layer(values: Array, columns: slice) -> Array:
            return dot(values, recurrent[:, columns]) + given[columns]

        update, reset = jnp.split(0.5 + 0.5 * alone(tanh(0.5 * layer(memory, slice(2 * size)))), 2)
        candidate = tanh(layer(materialise(reset * memory), slice(2 * size, None)))
        memory = alone((1 - update) * memory + update * candidate)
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


class Perceptron(Controller):
    """The inputs wired straight to the outputs, as in much of evolutionary robotics."""

    inputs: int
    outputs: int

    @property
    def shapes(self) -> Shapes:
        return {"w": (self.inputs, self.outputs), "b": (self.outputs,)}

    @nn.compact
    def __call__(self, memory: Array, inputs: Array, *extras: PyTree) -> tuple[Array, Array]:
        weights, bias = self.weights()
        return memory, dot(inputs, weights) + bias


@dataclasses.dataclass(frozen=True)
class ByRole:
    """Another network for each role, as one. Its one brain holds the weights of them all.

    Each robot computes all of them, and keeps the one that `ROLE` among its weights names.
    """

    networks: tuple[Network, ...]

    @property
    def shapes(self) -> Shapes:
        return {
            f"{role}:{name}": shape
            for role, network in enumerate(self.networks)
            for name, shape in network.shapes.items()
        }

    def initial_memory(self) -> Array:
        return jnp.concatenate([network.initial_memory() for network in self.networks])

    def init(self, key: Array, *example: PyTree) -> Values:
        keys = jax.random.split(key, len(self.shapes))
        drawn = map(jax.random.normal, keys, self.shapes.values(), strict=True)
        return {"params": {name: 0.5 * each for name, each in zip(self.shapes, drawn, strict=True)}}

    def apply(self, variables: Values, memory: Array, *given: PyTree) -> tuple[Array, Array]:
        """With no role named, the outputs are summed, which shows what all of them do."""
        weights, memories, outputs = variables["params"], [], jnp.float32(0)
        for role, network in enumerate(self.networks):
            own = {name: weights[f"{role}:{name}"] for name in network.shapes}
            kept, memory = jnp.split(memory, [len(network.initial_memory())])
            after, found = network.apply({"params": own}, kept, *given)
            is_own = weights.get(ROLE, role) == role
            memories.append(jnp.where(is_own, after, kept))
            outputs += jnp.where(is_own, found, 0)
        return jnp.concatenate(memories), outputs
