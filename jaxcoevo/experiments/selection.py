"""Who plays with whom, and whose reward selects a genome."""

import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.evolve import Scores, Trial
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.env import roles_of
from jaxcoevo.robots.scoring import RETURNS, PopulationScorer

_UNUSED = 2**31 - 1  # no set of episodes has this number


@dataclasses.dataclass(frozen=True)
class TeamScorer:
    """Trains with teams that are drawn from the population, or selects on a robot's own reward.

    Champions are chosen and scored as whole teams, of clones if their genomes have one brain.
    """

    score: PopulationScorer
    is_drawn: bool
    is_individual: bool

    def __call__(self, genomes: Weights, trial: Trial) -> Scores:
        count, is_training = self.score.env.num_agents, trial.episode_sets is None
        score = self.score.replace(by_robot=True)
        if self.is_drawn and is_training:
            teams, places = _draw(genomes, trial.keys, count)
            score = score.replace(team=score.team.replace(roles=tuple(range(count))))
            return _to_members(score(teams, trial), places, self.is_individual)
        scores = score(genomes, trial)
        returns = scores.metrics.pop(RETURNS)
        if not (self.is_individual and is_training):
            return scores
        if trial.company is None:
            # One robot at random is among the best as often as its clones are.
            return _selected_on(scores, _any_one(returns, trial.keys))
        # `PartnerScorer` has listed each member's games in its first role, and then in its second.
        partners, roles = jax.tree.leaves(trial.company)[0].shape[2], np.array(roles_of(score.env))
        plays = (np.arange(returns.shape[1]) // partners % 2)[:, None] == roles
        return _selected_on(scores, returns.mean(axis=-1, where=plays))


@partial(jax.jit, static_argnames="count")
def _draw(genomes: Weights, keys: Array, count: int) -> tuple[Weights, Array]:
    """Deal each population into teams. Also return each member's place among their robots."""

    def deal(genomes: Weights, key: Array) -> tuple[Weights, Array]:
        order = jax.random.permutation(
            jax.random.fold_in(key, _UNUSED), len(jax.tree.leaves(genomes)[0])
        )
        teams = jax.tree.map(lambda leaf: leaf[order.reshape(-1, count), 0], genomes)
        return teams, jnp.argsort(order)

    return jax.vmap(deal)(genomes, keys)


@partial(jax.jit, static_argnames="is_individual")
def _to_members(scores: Scores, places: Array, is_individual: bool) -> Scores:
    returns, seeds = scores.metrics.pop(RETURNS), jnp.arange(len(places))[:, None]
    teams, robots = jnp.divmod(places, returns.shape[-1])
    scores = jax.tree.map(lambda leaf: leaf[seeds, teams], scores)
    return _selected_on(scores, returns[seeds, teams, robots]) if is_individual else scores


@jax.jit
def _any_one(returns: Array, keys: Array) -> Array:
    def pick(returns: Array, key: Array) -> Array:
        # Another for each member, or a whole generation would be judged from one start.
        keys = jax.random.split(jax.random.fold_in(key, _UNUSED), len(returns))
        return jax.vmap(jax.random.choice)(keys, returns)

    return jax.vmap(pick)(returns, keys)


def _selected_on(scores: Scores, fitness: Array) -> Scores:
    return scores.replace(fitness=fitness, objectives=fitness[..., None])
