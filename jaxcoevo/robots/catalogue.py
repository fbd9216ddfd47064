"""The controllers that a task offers by name, and names for those of a user's own."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import suggest
from jaxcoevo.robots.controllers import (
    GRU,
    HIDDEN_SIZE,
    MLP,
    ByRole,
    Controller,
    Network,
    Perceptron,
    Weights,
)
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.flax_adapter import FlaxAdapter, FlaxModule, adapt
from jaxcoevo.runs.settings.probes import are_alike, probe, summed

CUSTOM = "own"  # stands, in a file, for the name of a user's controller

# Several, as a tuple or as names with commas between, are one for each role.
type ControllerChoice = str | Network | FlaxModule | tuple[ControllerChoice, ...]


@dataclasses.dataclass(frozen=True)
class ControllerSet:
    """Makes controllers that fit a task's inputs and outputs."""

    inputs: int
    outputs: int
    named: Mapping[str, Callable[[int], Controller]]  # each is made from its hidden size
    extras: tuple[PyTree, ...] = ()  # an example of a `Team`'s

    def make(self, choice: ControllerChoice = "gru", hidden_size: int = HIDDEN_SIZE) -> Network:
        """Return a controller, from a name or a Flax module."""
        if isinstance(choice, str) and "," in choice:
            choice = (*map(str.strip, choice.split(",")),)
        if isinstance(choice, tuple):
            return ByRole((*(self.make(each, hidden_size) for each in choice),))
        if isinstance(choice, str):
            if choice not in self.named:
                raise InputError(f"unknown controller {choice!r}; {suggest(choice, self.named)}")
            return self.named[choice](hidden_size)
        if isinstance(choice, Controller | FlaxAdapter | ByRole):
            return choice
        return adapt(choice, self.inputs, self.outputs)

    def describe(self, controller: Network) -> Table:
        """The settings that stand for a controller in a file."""
        parts = controller.networks if isinstance(controller, ByRole) else (controller,)
        size = max(getattr(each, "hidden_size", 0) for each in parts) or HIDDEN_SIZE
        ours = {name: make(size) for name, make in self.named.items()}
        names = [name for each in parts for name, network in ours.items() if network == each]
        if len(names) == len(parts):
            return {"controller": ",".join(names), "hidden_size": size}
        return {"controller": CUSTOM, "own": {"controller": self.signature(controller)}}

    def signature(self, controller: Network) -> str:
        """A name from what it returns for fixed inputs, which outlives a tidying of its code."""

        def outputs(given: Values) -> Array:
            memory, variables = controller.initial_memory(), {"params": given["weights"]}
            for _ in range(2):  # the second shows what the memory does
                memory, result = controller.apply(variables, memory, given["inputs"], *self.extras)
            return result

        shapes = {name: np.zeros(shape, np.float32) for name, shape in controller.shapes.items()}
        values = probe(outputs, {"weights": shapes, "inputs": np.zeros(self.inputs, np.float32)})
        return f"{type(getattr(controller, 'module', controller)).__qualname__} ~{summed(values)}"

    def restore(
        self, described: Values, given: ControllerChoice | None, weights: Weights
    ) -> Network:
        """Return the controller that `describe` gave a file, or the `given` one, if it fits."""
        was = described.get("own", {}).get("controller")
        if given is None and described["controller"] == CUSTOM:
            raise InputError(
                f"these weights are for your own {was}; in Python, pass it again as controller="
            )
        size = described.get("hidden_size", HIDDEN_SIZE)
        network = self.make(described["controller"] if given is None else given, size)
        if network.shapes != {name: np.shape(each)[1:] for name, each in weights.items()}:
            raise InputError(
                f"the weights do not fit the controller, whose shapes are {network.shapes}"
            )
        if was and not are_alike(was, now := self.signature(network)):
            raise InputError(f"these weights are for the controller {was}, not {now}")
        return network


def controllers_for(env: Env) -> ControllerSet:
    """A GRU, an MLP and a perceptron of a task's sizes."""
    inputs, outputs = env.observation_spec.size, env.action_spec.outputs
    named: dict[str, Callable[[int], Controller]] = {
        "gru": lambda size: GRU(size, inputs, outputs),
        "mlp": lambda size: MLP(size, inputs, outputs),
        "perceptron": lambda size: Perceptron(inputs, outputs),
    }
    return ControllerSet(inputs, outputs, named)
