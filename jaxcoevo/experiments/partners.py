"""Two robots as two populations, each scored with a changing set of the other's members."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxcoevo.evolve import Partners, Scorer, Scores, TrainerParams, TrainingSet, Trial, recombine
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.runs.settings.evolution import PopulationSettings


def make_partners(settings: PopulationSettings) -> tuple[Partners, TrainerParams]:
    """Return the algorithm and its params. Each population breeds as the GA's does."""
    size, count = settings.population, settings.partners
    ga = settings.ga.params(size)
    side = TrainingSet(size, count, max(ga.parents, count), recombine)
    return Partners(side), TrainerParams(ga.elites, ga.parents, variation=ga)


@dataclasses.dataclass(frozen=True)
class PartnerScorer:
    """Scores each half of a pair with its company. Without any, it scores the pairs themselves."""

    score: Scorer

    def __call__(self, pairs: Weights, trial: Trial) -> Scores:
        if trial.company is None:
            return self.score(pairs, trial)
        scores = self.score(_matched(pairs, trial.company), trial)
        return _pooled(scores, jax.tree.leaves(pairs)[0].shape[1])


@jax.jit
def _matched(pairs: Weights, company: Weights) -> Weights:
    """Return, for each seed, members × 2 × partners pairs."""

    def match(own: jax.Array, chosen: jax.Array) -> jax.Array:
        # Both become [seeds, members, partners, robot, ...].
        own, chosen = jnp.broadcast_arrays(own[:, :, None], chosen.swapaxes(1, 2)[:, None])
        sides = (
            own.at[:, :, :, 1].set(chosen[:, :, :, 1]),
            own.at[:, :, :, 0].set(chosen[:, :, :, 0]),
        )
        return jax.lax.collapse(jnp.stack(sides, axis=2), 1, 4)

    return jax.tree.map(match, pairs, company)


def _pooled(scores: Scores, members: int) -> Scores:
    def split(leaf: jax.Array) -> jax.Array:
        return leaf.reshape(len(leaf), members, 2, -1)

    return Scores(
        fitness=split(scores.fitness).mean(axis=(2, 3)),
        non_finite=split(scores.non_finite).sum(axis=(2, 3)),
        metrics={name: split(values).mean(axis=(2, 3)) for name, values in scores.metrics.items()},
        objectives=split(jnp.where(scores.non_finite > 0, jnp.nan, scores.fitness)),
    )
