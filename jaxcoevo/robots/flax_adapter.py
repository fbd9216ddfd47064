"""Any Flax module of a user's, Linen or NNX, as a robot's controller."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array
from jax.flatten_util import ravel_pytree
lazy from flax import nnx  # only for an NNX module, since it cannot be imported with every JAX

from jaxcoevo.aliases import PyTree, Values
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.robots.controllers import Shapes, Weights

type FlaxModule = nn.Module | nnx.Module
type _Draw = Callable[[Array], Weights]
type _Call = Callable[..., PyTree]


@dataclasses.dataclass(frozen=True)
class FlaxAdapter:
    """A user's module in a `Controller`'s place: its weights and its memory made flat."""

    module: FlaxModule
    draw: _Draw = dataclasses.field(compare=False)
    run: _Call = dataclasses.field(compare=False)
    carry: PyTree = dataclasses.field(compare=False)  # at an episode's start

    @functools.cached_property
    def shapes(self) -> Shapes:
        drawn = jax.eval_shape(self.draw, jax.random.key(0))
        return {name: weights.shape for name, weights in drawn.items()}

    def initial_memory(self) -> Array:
        return jnp.float32(ravel_pytree(self.carry)[0])

    def init(self, key: Array, *example: PyTree) -> Values:
        return {"params": self.draw(key)}

    def apply(
        self, variables: Values, memory: Array, inputs: Array, *extras: PyTree
    ) -> tuple[Array, Array]:
        first, unravel = ravel_pytree(self.carry)
        # A GPU's default, reduced precision can flip the argmax.
        with jax.default_matmul_precision("highest"):
            carry, logits = self.run(
                variables["params"], unravel(memory.astype(first.dtype)), inputs
            )
        return ravel_pytree(carry)[0], logits


def adapt(module: Any, input_size: int, output_size: int) -> FlaxAdapter:
    """Check that a module fits these sizes, and wrap it."""
    # Whoever made an NNX module has imported NNX.
    is_nnx = "flax.nnx" in sys.modules and isinstance(module, nnx.Module)
    if not (is_nnx or isinstance(module, nn.Module)):
        raise InputError(f"controller: should be a name or a Flax module (got {module!r:.60})")
    inputs, key = jnp.zeros(input_size, jnp.float32), jax.random.key(0)
    try:
        carry = _first_carry(module, input_size)
        example = (inputs,) if carry is None else (carry, inputs)
        draw, call = _linen(module, example) if isinstance(module, nn.Module) else _nnx(module)

        def run(weights: Weights, memory: PyTree, inputs: Array) -> tuple[PyTree, Array]:
            return (
                (memory, call(weights, inputs)) if carry is None else call(weights, memory, inputs)
            )

        adapter = FlaxAdapter(module, draw, run, jnp.zeros(1) if carry is None else carry)
        memory = adapter.initial_memory()
        after, logits = jax.eval_shape(lambda: adapter.apply(adapter.init(key), memory, inputs))
        fits = (after.shape, logits.shape) == (memory.shape, (output_size,))
        fault = None if fits else f"it gave logits {logits.shape} and a memory of {after.size}"
    except Exception as error:  # whatever the user's code raises
        fault = one_line(error)
    if fault:
        raise InputError(
            f"controller: should map inputs [{input_size}] to logits [{output_size}] or, if it has "
            f"initial_memory(), (memory, inputs) to (memory, logits); {fault}"
        )
    return adapter


def _first_carry(module: FlaxModule, input_size: int) -> PyTree:
    if hasattr(module, "initial_memory"):
        return module.initial_memory()
    if isinstance(module, nn.RNNCellBase):
        return module.initialize_carry(jax.random.key(0), (input_size,))
    return None


def _linen(module: nn.Module, example: tuple[PyTree, ...]) -> tuple[_Draw, _Call]:
    # Other collections, such as batch statistics, keep their first values.
    fixed = dict(module.init(jax.random.key(0), *example))

    def draw(key: Array) -> Weights:
        return flatten_dict(module.init(key, *example).get("params", {}), sep=".")

    def call(weights: Weights, *args: PyTree) -> PyTree:
        return module.apply(fixed | {"params": unflatten_dict(weights, sep=".")}, *args)

    return draw, call


def _nnx(module: nnx.Module) -> tuple[_Draw, _Call]:
    graph, params, *rest = nnx.split(module, nnx.Param, ...)
    leaves, tree = jax.tree.flatten(params)
    names = [".".join(map(str, path)) for path in nnx.to_flat_state(params).paths]

    def call(weights: Weights, *args: PyTree) -> PyTree:
        filled = jax.tree.unflatten(tree, [weights[name] for name in names])
        return nnx.merge(graph, filled, *rest, copy=True)(*args)

    return lambda key: dict(zip(names, leaves, strict=True)), call
