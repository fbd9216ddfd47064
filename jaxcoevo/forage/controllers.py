"""Controllers besides the paper's GRU: an MLP, two baselines, and any Flax module of a user's."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array
from jax.flatten_util import ravel_pytree
lazy from flax import nnx  # only for an NNX module, since it cannot be imported with every JAX

from jaxcoevo.errors import InputError, one_line
from jaxcoevo.forage.controller import (
    BEARING,
    HIDDEN_SIZE,
    INPUTS,
    Action,
    Controller,
    GRUController,
    Pair,
    Shapes,
    dot,
)
from jaxcoevo.forage.rules import NetworkRules
from jaxcoevo.forage.worlds.robot import THROTTLES
from jaxcoevo.inputs import suggest


class MLPController(Controller):
    """One hidden layer of ReLUs and no memory, with parameters named as in the authors' files."""

    hidden_size: int = HIDDEN_SIZE

    @property
    def shapes(self) -> Shapes:
        size, actions = self.hidden_size, len(Action)
        return {"w1": (INPUTS, size), "b1": (size,), "w2": (size, actions), "b2": (actions,)}

    @nn.compact
    def __call__(self, memory: Array, inputs: Array, rules: NetworkRules) -> tuple[Array, Array]:
        w1, b1, w2, b2 = self.weights()
        return memory, dot(nn.relu(dot(inputs, w1) + b1), w2) + b2


class BraitenbergController(Controller):
    """Senses drive two wheels directly, and it takes the move nearest to theirs. It is mute."""

    @property
    def shapes(self) -> Shapes:
        return {"w_wheels": (INPUTS, 2), "b_wheels": (2,)}

    @nn.compact
    def __call__(self, memory: Array, inputs: Array, rules: NetworkRules) -> tuple[Array, Array]:
        weights, bias = self.weights()
        moves = np.float32(THROTTLES / np.linalg.norm(THROTTLES, axis=1, keepdims=True))
        logits = dot(dot(inputs, weights) + bias, jnp.asarray(moves.T))
        return memory, jnp.where(jnp.arange(len(Action)) == Action.SIGNAL, -1e6, logits)


class RandomController(Controller):
    """Every action is equally likely. Its dice are a hash of all that it has seen."""

    @property
    def shapes(self) -> Shapes:
        return {}

    def __call__(self, memory: Array, inputs: Array, rules: NetworkRules) -> tuple[Array, Array]:
        seen = jax.lax.bitcast_convert_type(jnp.float32(inputs[BEARING]), jnp.uint32)
        key = jax.random.fold_in(jax.random.key(jnp.int32(memory[0])), seen)
        state = jax.random.key_data(key)[0] >> 8  # a 32-bit float holds 24 bits exactly
        return jnp.float32(state)[None], jax.nn.one_hot(state % len(Action), len(Action))


def braitenberg_pair() -> Pair:
    """Two vehicles that steer towards the food and away from what is near. Nothing is evolved."""
    leftwards = np.zeros(INPUTS, np.float32)
    leftwards[[0, 1, 2, 6, 7, BEARING]] = -6, -6, -1, 1, 4, 4
    brain = {"w_wheels": np.outer(leftwards, np.array([-1, 1], "f4")), "b_wheels": np.ones(2, "f4")}
    return {name: np.stack([weights] * 2) for name, weights in brain.items()}


_NAMED: dict[str, Callable[[int], Controller]] = {
    "gru": GRUController,
    "mlp": MLPController,
    "braitenberg": lambda _: BraitenbergController(),
    "random": lambda _: RandomController(),
}


def make_controller(choice: Any = "gru", hidden_size: int = HIDDEN_SIZE) -> Any:
    """Return a controller for `Task`, from a name or a Flax module."""
    if isinstance(choice, str):
        if choice not in _NAMED:
            raise InputError(f"unknown controller {choice!r}; {suggest(choice, _NAMED)}")
        return _NAMED[choice](hidden_size)
    return choice if isinstance(choice, Controller | Adopted) else _adopt(choice)


def name_of(controller: Any) -> dict[str, Any] | None:
    """The settings that stand for one of our controllers, or None for any other."""
    size = getattr(controller, "hidden_size", HIDDEN_SIZE)
    names = [name for name, make in _NAMED.items() if make(size) == controller]
    return {"controller": names[0], "hidden_size": size} if names else None


@dataclasses.dataclass(frozen=True)
class Adopted:
    """A user's module in a `Controller`'s place: its weights and its memory made flat."""

    module: Any
    draw: Callable[[Array], dict[str, Any]] = dataclasses.field(compare=False)
    run: Callable[[dict[str, Any], Any, Array], tuple[Any, Array]] = dataclasses.field(
        compare=False
    )
    carry: Any = dataclasses.field(compare=False)  # at an episode's start

    @functools.cached_property
    def shapes(self) -> Shapes:
        drawn = jax.eval_shape(self.draw, jax.random.key(0))
        return {name: weights.shape for name, weights in drawn.items()}

    def initial_memory(self) -> Array:
        return jnp.float32(ravel_pytree(self.carry)[0])

    def init(self, key: Array, *example: Any) -> dict[str, Any]:
        return {"params": self.draw(key)}

    def apply(self, variables: Any, memory: Array, inputs: Array, rules: Any) -> tuple[Any, Array]:
        first, unravel = ravel_pytree(self.carry)
        # A GPU's default, reduced precision can flip the argmax.
        with jax.default_matmul_precision("highest"):
            carry, logits = self.run(
                variables["params"], unravel(memory.astype(first.dtype)), inputs
            )
        return ravel_pytree(carry)[0], logits


def _adopt(module: Any) -> Adopted:
    # Whoever made an NNX module has imported NNX.
    is_nnx = "flax.nnx" in sys.modules and isinstance(module, nnx.Module)
    if not (is_nnx or isinstance(module, nn.Module)):
        raise InputError(f"controller: should be a name or a Flax module (got {module!r:.60})")
    inputs, key = jnp.zeros(INPUTS, jnp.float32), jax.random.key(0)
    try:
        carry = _first_carry(module)
        example = (inputs,) if carry is None else (carry, inputs)
        draw, call = _nnx(module) if is_nnx else _linen(module, example)

        def run(weights: dict[str, Any], memory: Any, inputs: Array) -> tuple[Any, Array]:
            return (
                (memory, call(weights, inputs)) if carry is None else call(weights, memory, inputs)
            )

        adopted = Adopted(module, draw, run, jnp.zeros(1) if carry is None else carry)
        memory = adopted.initial_memory()
        after, logits = jax.eval_shape(
            lambda: adopted.apply(adopted.init(key), memory, inputs, None)
        )
        fits = (after.shape, logits.shape) == (memory.shape, (len(Action),))
        fault = None if fits else f"it gave logits {logits.shape} and a memory of {after.size}"
    except Exception as error:  # whatever the user's code raises
        fault = one_line(error)
    if fault:
        raise InputError(
            f"controller: should map inputs [{INPUTS}] to logits [{len(Action)}] or, if it has "
            f"initial_memory(), (memory, inputs) to (memory, logits); {fault}"
        )
    return adopted


def _first_carry(module: Any) -> Any:
    if hasattr(module, "initial_memory"):
        return module.initial_memory()
    if isinstance(module, nn.RNNCellBase):
        return module.initialize_carry(jax.random.key(0), (INPUTS,))
    return None


def _linen(module: nn.Module, example: tuple[Any, ...]) -> tuple[Any, Any]:
    # Other collections, such as batch statistics, keep their first values.
    fixed = dict(module.init(jax.random.key(0), *example))

    def draw(key: Array) -> dict[str, Any]:
        return flatten_dict(module.init(key, *example).get("params", {}), sep=".")

    def call(weights: dict[str, Any], *args: Any) -> Any:
        return module.apply(fixed | {"params": unflatten_dict(weights, sep=".")}, *args)

    return draw, call


def _nnx(module: Any) -> tuple[Any, Any]:
    graph, params, *rest = nnx.split(module, nnx.Param, ...)
    leaves, tree = jax.tree.flatten(params)
    names = [".".join(map(str, path)) for path in nnx.to_flat_state(params).paths]

    def call(weights: dict[str, Any], *args: Any) -> Any:
        filled = jax.tree.unflatten(tree, [weights[name] for name in names])
        return nnx.merge(graph, filled, *rest, copy=True)(*args)

    return lambda key: dict(zip(names, leaves, strict=True)), call
