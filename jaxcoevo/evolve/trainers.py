"""Co-evolution against a training set that changes every generation (Funes, 2001).

Points are [members, trainers], each from 0 to 1: what a member won against a trainer, or with it.
"""

import dataclasses
from typing import cast

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.aliases import Genome, PyTree
from jaxcoevo.arrays import join, select, take
from jaxcoevo.evolve.loop import Scores, Selection, Vary


def shared_fitness(points: Array) -> Array:
    """Each trainer is worth 1, which is shared among those who score against it.

    >>> shared_fitness(jnp.array([[1.0, 1.0, 0.0], [1.0, 0.0, 0.0]])).tolist()
    [1.5, 0.5]
    """
    losses = points.sum(axis=0)
    return (points / jnp.where(losses > 0, losses, 1)).sum(axis=1)


def choose_trainers(points: Array, count: int) -> Array:
    """Return the indices of `count` members, each adding most to what those before it can beat.

    A trainer is worth less to the next for every chosen member that scores against it. Ties go to
    the lower index, so pass the members in order of fitness.

    >>> choose_trainers(jnp.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0.5]]), 2).tolist()
    [0, 2]
    """

    def pick(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        covered, taken = carry
        best = jnp.where(taken, -1, (points / (1 + covered)).sum(axis=1)).argmax()
        return (covered + points[best], taken.at[best].set(True)), best

    first = jnp.zeros(points.shape[1], points.dtype), jnp.zeros(len(points), bool)
    return jax.lax.scan(pick, first, length=count)[1]


class TrainerParams(struct.PyTreeNode):
    """All are traced."""

    elites: ArrayLike  # the best members, which survive
    parents: ArrayLike  # the best members, from which both parents of a child are drawn
    variation: PyTree = None  # handed to `vary`
    fixed: Genome = None  # trainers that never change, leaves [fixed, ...]


class Company(struct.PyTreeNode):
    """Whom a generation meets."""

    trainers: Genome  # leaves [trainers, ...], the fixed ones first
    # [members, trainers], from the last generation; NaN for a pair that did not meet in it.
    # Where games are deterministic, only those need playing.
    known: Array


class TrainerState(struct.PyTreeNode):
    population: Genome  # leaves [members, ...], best first
    fitness: Array  # [members], shared fitness, negated as evosax has it
    company: Company
    serial: Array  # [members], a number that only the same genome has had
    trainer_serial: Array  # [trainers]; negative for those that never were members
    born: Array  # how many genomes there have been; 0 until the first generation is scored


@dataclasses.dataclass(frozen=True)
class TrainingSet(Selection):
    """It takes `Scores.objectives` as the points against `Trial.company`'s trainers.

    `init` takes the first population, followed by the first `changing` trainers. Later ones are
    chosen among the `candidates` fittest members.
    """

    population_size: int
    changing: int
    candidates: int
    vary: Vary

    def init(
        self, key: Array, population: Genome, fitness: Array, params: TrainerParams
    ) -> TrainerState:
        size = self.population_size
        trainers = take(population, slice(size, size + self.changing))
        trainers = trainers if params.fixed is None else join(params.fixed, trainers)
        count = len(jax.tree.leaves(trainers)[0])
        return TrainerState(
            population=take(population, slice(size)),
            fitness=fitness,
            company=Company(trainers, jnp.full((size, count), jnp.nan, jnp.float32)),
            serial=jnp.arange(size, dtype=jnp.int32),
            trainer_serial=-1 - jnp.arange(count, dtype=jnp.int32),
            born=jnp.int32(0),
        )

    def ask(
        self, key: Array, state: TrainerState, params: TrainerParams
    ) -> tuple[Genome, TrainerState]:
        size, (key_parents, key_vary) = self.population_size, jax.random.split(key)
        first, second = jax.random.randint(key_parents, (2, size), 0, params.parents)
        children = jax.vmap(self.vary, (0, 0, 0, None))(
            jax.random.split(key_vary, size),
            take(state.population, first),
            take(state.population, second),
            params.variation,
        )
        place = jnp.arange(size, dtype=jnp.int32)
        kept = (place < params.elites) | (state.born == 0)
        company = state.company.replace(
            known=jnp.where(kept[:, None], state.company.known, jnp.nan)
        )
        state = state.replace(
            company=company, serial=jnp.where(kept, state.serial, state.born + place)
        )
        return jax.vmap(select)(kept, state.population, children), state

    def company(self, state: TrainerState) -> Company:
        return state.company

    def tell(
        self,
        key: Array,
        population: Genome,
        scores: Scores,
        state: TrainerState,
        params: TrainerParams,
    ) -> tuple[TrainerState, dict[str, Array]]:
        sound, given = jnp.isfinite(scores.fitness), scores.objectives
        points = jnp.where(sound[:, None], jnp.asarray(given, jnp.float32), 0.0)
        fitness = jnp.where(sound, shared_fitness(points), -jnp.inf)
        order = jnp.argsort(-fitness)
        population, points, serial = take((population, points, state.serial), order)

        chosen = choose_trainers(points[: self.candidates], self.changing)
        fixed = slice(len(state.trainer_serial) - self.changing)
        trainers, trainer_serial = join(
            take((state.company.trainers, state.trainer_serial), fixed),
            take((population, serial), chosen),
        )
        same = trainer_serial[:, None] == state.trainer_serial
        known = jnp.where(same.any(axis=1), points[:, same.argmax(axis=1)], jnp.nan)
        born = state.born + self.population_size
        following = TrainerState(
            population, -fitness[order], Company(trainers, known), serial, trainer_serial, born
        )
        return following, {"new_trainers": (~same.any(axis=1)).sum()}


@dataclasses.dataclass(frozen=True)
class Partners(Selection):
    """Two populations that work together, each scored with a changing set of the other's members.

    A genome's leaves are [2, ...], a half from each population. `Trial.company` has each
    population's chosen members, leaves [2, partners, ...]. `Scores.objectives` is
    [members, 2, partners]: each half's fitness with the other population's chosen ones.
    """

    side: TrainingSet

    @property
    def population_size(self) -> int:
        return self.side.population_size

    def init(
        self, key: Array, population: Genome, fitness: Array, params: TrainerParams
    ) -> PartnerState:
        initial = join(population, take(population, slice(self.side.changing)))
        sides = jax.vmap(self.side.init, (None, 1, None, None))(key, initial, fitness, params)
        return PartnerState(sides, population, fitness)

    def ask(
        self, key: Array, state: PartnerState, params: TrainerParams
    ) -> tuple[Genome, PartnerState]:
        ask = jax.vmap(self.side.ask, (0, 0, None), (1, 0))
        genomes, sides = ask(jax.random.split(key), state.sides, params)
        return genomes, state.replace(sides=sides)

    def company(self, state: PartnerState) -> Genome:
        return state.sides.company.trainers

    def tell(
        self,
        key: Array,
        population: Genome,
        scores: Scores,
        state: PartnerState,
        params: TrainerParams,
    ) -> tuple[PartnerState, dict[str, Array]]:
        def tell(
            members: Genome, earned: Array, side: TrainerState
        ) -> tuple[TrainerState, dict[str, Array]]:
            # Fitness has no scale, so the points with a partner are the share of rivals outdone.
            sound = jnp.isfinite(earned).all(axis=1)
            points = (
                jax.scipy.stats.rankdata(jnp.where(sound[:, None], earned, -jnp.inf), axis=0) - 1
            ) / (len(earned) - 1)
            own = scores.replace(fitness=jnp.where(sound, 0.0, -jnp.inf), objectives=points)
            return self.side.tell(key, members, own, side, params)

        sides, metrics = jax.vmap(tell, (1, 1, 0))(
            population, cast(Array, scores.objectives), state.sides
        )
        pairs = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), sides.population)
        return PartnerState(sides, pairs, sides.fitness.mean(axis=0)), jax.tree.map(
            jnp.sum, metrics
        )


class PartnerState(struct.PyTreeNode):
    sides: TrainerState  # leaves [2, ...]
    population: Genome  # pairs of equal rank, the candidates for champion
    fitness: Array
