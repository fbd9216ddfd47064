"""NSGA-II as (μ + μ), alone or shaped by goals, by behavioural diversity, or by both."""

import dataclasses
from collections.abc import Callable
from typing import cast

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.aliases import Genome, PyTree
from jaxcoevo.arrays import join, select, take
from jaxcoevo.evolve.diversity import diversity
from jaxcoevo.evolve.goals import Goals, first_goals, update_goals
from jaxcoevo.evolve.loop import Scores, Selection, Vary
from jaxcoevo.evolve.pareto import crowding, fronts, places

_WORST = -1e30  # finite, so that the gaps between the worst are numbers


class NSGA2Params(struct.PyTreeNode):
    """All are traced, so the methods share one compiled program."""

    variation: PyTree = None  # handed to `vary`
    targeting: bool = False  # Targeting Unachieved Goals
    diversifying: bool = False  # diversity as one more objective; it needs `behave`
    pool_crowding: bool = False  # measure crowding within the whole pool, and not each front
    minimum: ArrayLike = float(
        "nan"
    )  # each objective's least score; where NaN, generation 0's least
    goals: ArrayLike = float("nan")  # the first; where NaN, the minimum
    averaging: float = 0.3  # the newest generation's weight in the average that must pass a goal
    raising: float = 0.3  # the share of the way to the best score by which goals rise


class NSGA2State(struct.PyTreeNode):
    """The last pool of parents and children, best first. Its first half are the next parents."""

    population: Genome  # leaves [2 μ, ...]
    objectives: Array  # [2 μ, objectives], higher is better; very low if not finite
    fitness: Array  # [2 μ], the scorer's single number, negated as evosax has it
    standing: Array  # [μ], each parent's place in a tournament
    goals: Goals
    begun: Array


@dataclasses.dataclass(frozen=True)
class NSGA2(Selection):
    """It maximises `Scores.objectives`. `ask` returns the parents, to score again, and children.

    `behave` maps a key, which the whole pool shares, and a genome to a vector of its outputs.
    """

    population_size: int
    objectives: tuple[str, ...]  # their names
    vary: Vary
    behave: Callable[[Array, Genome], Array] | None = None

    def init(
        self, key: Array, population: Genome, fitness: Array, params: NSGA2Params
    ) -> NSGA2State:
        size, zero = self.population_size, jnp.zeros(len(self.objectives), jnp.float32)
        return NSGA2State(
            population=join(population, population),
            objectives=jnp.tile(zero, (2 * size, 1)),
            fitness=jnp.tile(fitness, 2),
            standing=jnp.zeros(size, jnp.int32),
            goals=first_goals(zero, zero),
            begun=jnp.array(False),
        )

    def ask(self, key: Array, state: NSGA2State, params: NSGA2Params) -> tuple[Genome, NSGA2State]:
        size, (key_rivals, key_vary) = self.population_size, jax.random.split(key)
        parents = take(state.population, slice(size))
        one, other = jax.random.randint(key_rivals, (2, 2, size), 0, size)
        first, second = jnp.where(state.standing[one] <= state.standing[other], one, other)
        children = jax.vmap(self.vary, (0, 0, 0, None))(
            jax.random.split(key_vary, size),
            take(parents, first),
            take(parents, second),
            params.variation,
        )
        return join(parents, children), state

    def tell(
        self, key: Array, population: Genome, scores: Scores, state: NSGA2State, params: NSGA2Params
    ) -> tuple[NSGA2State, dict[str, Array]]:
        size, (key_luck, key_probes) = self.population_size, jax.random.split(key)
        given = cast(Array, scores.objectives)
        sound = jnp.isfinite(scores.fitness) & jnp.isfinite(given).all(axis=1)
        objectives = jnp.where(sound[:, None], given, _WORST).astype(jnp.float32)
        spread = self._diversity(key_probes, population, params)
        values = (
            jnp.column_stack([objectives, jnp.where(sound, spread, _WORST)])
            if self.behave
            else objectives
        )
        # Ties go to chance, or clones of the parents would never let a neutral change in.
        luck = jax.random.randint(key_luck, (), 0, 2 * size, jnp.int32)

        def rank(values: Array, goals: Goals) -> Array:
            active = goals.active | jnp.logical_not(params.targeting)
            active = jnp.append(active, params.diversifying) if self.behave else active
            front = fronts(values, active)
            group = jnp.where(params.pool_crowding, 0, front)
            turns = (jnp.arange(len(values), dtype=jnp.int32) + luck) % len(values)
            return places(front, -crowding(values, group, active), turns)

        goals = select(state.begun, state.goals, _begin(objectives, sound, params))
        place = rank(values, goals)
        order = jnp.zeros_like(place).at[place].set(jnp.arange(2 * size, dtype=place.dtype))
        kept, counted = objectives[order[:size]], sound[order[:size], None]
        mean, best = kept.mean(axis=0, where=counted), kept.max(axis=0)
        updated = update_goals(goals, mean, best, params.averaging, params.raising)
        goals = select(params.targeting & counted.any(), updated, goals)
        # The parents' order stands, unless the objectives may have changed or their pool matters.
        standing = jax.lax.cond(
            params.targeting | params.pool_crowding,
            lambda: rank(values[order[:size]], goals),
            lambda: jnp.arange(size, dtype=jnp.int32),
        )
        state = NSGA2State(
            population=take(population, order),
            objectives=objectives[order],
            fitness=-scores.fitness[order].astype(jnp.float32),
            standing=standing,
            goals=goals,
            begun=jnp.array(True),
        )
        columns = {"parents": mean, "best": jnp.where(counted.any(), best, jnp.nan)}
        columns["goal"] = jnp.where(params.targeting, goals.goal, jnp.nan)
        columns["active"] = goals.active.astype(jnp.int32)
        return state, {
            f"{kind}_{name}": column[index]
            for kind, column in columns.items()
            for index, name in enumerate(self.objectives)
        }

    def _diversity(self, key: Array, population: Genome, params: NSGA2Params) -> Array:
        behave, none = self.behave, jnp.zeros(2 * self.population_size, jnp.float32)
        if behave is None:
            return none

        def measure() -> Array:
            behaviour = jax.vmap(behave, (None, 0))(key, population)
            return diversity(behaviour.reshape(len(none), -1).astype(jnp.float32))

        return jax.lax.cond(params.diversifying, measure, lambda: none)


def _begin(objectives: Array, sound: Array, params: NSGA2Params) -> Goals:
    least = jnp.where(sound.any(), objectives.min(axis=0, where=sound[:, None], initial=jnp.inf), 0)
    minimum, goals = (jnp.asarray(each, jnp.float32) for each in (params.minimum, params.goals))
    minimum = jnp.where(jnp.isnan(minimum), least, minimum)
    return first_goals(jnp.where(jnp.isnan(goals), minimum, goals), minimum)
