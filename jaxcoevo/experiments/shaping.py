"""NSGA-II and its shapings for teams, over a task's objectives."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.evolve import NSGA2, NSGA2Params, recombine
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import Env
from jaxcoevo.robots.specs import Discrete, ObservationSpec
from jaxcoevo.robots.teams import Team
from jaxcoevo.runs.settings.evolution import SHAPINGS, PopulationSettings

_PROBES = 10


@dataclasses.dataclass(frozen=True)
class _Behaviour:
    """A genome's leanings, [brains, 10, outputs], on ten random inputs in a row."""

    team: Team
    spec: ObservationSpec

    def __call__(self, key: Array, genome: Weights) -> Array:
        bounds = self.spec.bounds.clip(-1, 1)
        probes = jax.random.uniform(key, (_PROBES, self.spec.size), jnp.float32, *bounds)
        # Raw outputs would reward weights for merely growing.
        squash = jax.nn.softmax if isinstance(self.team.action_spec, Discrete) else jnp.tanh

        def respond(brain: Weights) -> Array:
            think = functools.partial(self.team.outputs, brain)
            return squash(jax.lax.scan(think, self.team.controller.initial_memory(), probes)[1])

        return jax.vmap(respond)(genome)


def make_shaping(settings: PopulationSettings, env: Env, team: Team) -> tuple[NSGA2, NSGA2Params]:
    """Return the algorithm that `settings` name, and its params. Children are made as in the GA."""
    targeting, diversifying = SHAPINGS[settings.algorithm.name]
    behave = _Behaviour(team, env.observation_spec) if diversifying else None
    params = settings.nsga2.params(targeting, diversifying)
    algorithm = NSGA2(settings.population, env.objectives or ("fitness",), recombine, behave)
    return algorithm, params.replace(variation=settings.ga.params(settings.population))
