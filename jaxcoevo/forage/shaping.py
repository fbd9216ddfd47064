"""NSGA-II and its shapings for pairs, over the four components of fitness."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.evolve import NSGA2, NSGA2Params, recombine
from jaxcoevo.forage.controller import BEARING, INPUTS, SIGNAL, Pair
from jaxcoevo.forage.episode import Task
from jaxcoevo.forage.fitness import COMPONENTS
from jaxcoevo.forage.rules import NetworkRules
from jaxcoevo.runs.settings import SHAPINGS, PopulationSettings

_PROBES = 10


@dataclasses.dataclass(frozen=True)
class _Behaviour:
    """A genome's leanings, [brains, 10, 5], on ten random inputs in a row."""

    controller: Any
    rules: NetworkRules

    def __call__(self, key: Array, genome: Pair) -> Array:
        least = jnp.zeros(INPUTS).at[jnp.array([BEARING, SIGNAL])].set(-1)
        probes = jax.random.uniform(key, (_PROBES, INPUTS), jnp.float32, least)

        def respond(brain: Any) -> Array:
            def think(memory: Array, inputs: Array) -> tuple[Array, Array]:
                memory, logits = self.controller.apply(
                    {"params": brain}, memory, inputs, self.rules
                )
                # Raw logits would reward weights for merely growing.
                return jnp.float32(memory), jax.nn.softmax(logits)

            return jax.lax.scan(think, self.controller.initial_memory(), probes)[1]

        return jax.vmap(respond)(genome)


def make_shaping(settings: PopulationSettings, task: Task) -> tuple[NSGA2, NSGA2Params]:
    """Return the algorithm that `settings` name, and its params. Children are made as in the GA."""
    targeting, diversifying = SHAPINGS[settings.algorithm.name]
    behave = _Behaviour(task.controller, task.rules.network) if diversifying else None
    params = settings.nsga2.params(targeting, diversifying)
    algorithm = NSGA2(settings.population, COMPONENTS, recombine, behave)
    return algorithm, params.replace(variation=settings.ga.params(settings.population))
