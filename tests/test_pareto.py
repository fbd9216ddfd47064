"""NSGA-II against pymoo, and its shapings on hand-built scores."""

import chex
import jax
import jax.numpy as jnp
import moocore
import numpy as np
import pytest
from helpers import KEY, assert_identical
from pymoo.algorithms.moo.nsga2 import NSGA2 as PymooNSGA2
from pymoo.operators.survival.rank_and_crowding.metrics import get_crowding_function
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from jaxcoevo import evolve
from jaxcoevo.evolve import NSGA2, NSGA2Params, Scores
from jaxcoevo.evolve.goals import first_goals, update_goals
from jaxcoevo.evolve.pareto import crowding, fronts


@jax.jit
def ours(objectives, active):
    front = fronts(objectives, active)
    return front, crowding(objectives, front, active), crowding(objectives, 0 * front, active)


@pytest.mark.parametrize("shape", [(2, 2), (33, 2), (100, 4), (1030, 2)])
@pytest.mark.parametrize("levels", [1, 3, 10, 10**6])  # few levels give ties and duplicates
def test_fronts_and_crowding_are_pymoos(shape, levels):
    distances = get_crowding_function("cd").do
    for seed in range(10 if shape[0] < 1000 else 1):
        random = np.random.default_rng(seed)
        objectives = random.integers(levels, size=shape).astype(np.float32)
        active = (random.random(shape[1]) < 0.7) | (np.arange(shape[1]) == 0)
        front, within, pooled = map(np.asarray, ours(objectives, active))
        scores = objectives[:, active]
        theirs, rank = NonDominatedSorting().do(-scores.astype(float), return_rank=True)
        np.testing.assert_array_equal(front, rank)
        # Among equal values the order decides who is at an end, so pymoo gets the same order.
        for members in map(np.sort, theirs):
            np.testing.assert_allclose(within[members], distances(scores[members]), rtol=1e-5)
        np.testing.assert_allclose(pooled, distances(scores), rtol=1e-5)


def cross_and_mutate(key, first, second, _):
    """Simulated binary crossover and polynomial mutation, with pymoo's default rates."""
    spread, crossed, swapped, mutated, size = jax.random.uniform(key, (5, len(first)))
    beta = jnp.where(spread < 0.5, 2 * spread, 0.5 / (1 - spread)) ** (1 / 16)
    mixed = (first + second + jnp.where(swapped < 0.5, beta, -beta) * (first - second)) / 2
    step = jnp.where(size < 0.5, (2 * size) ** (1 / 21) - 1, 1 - (2 - 2 * size) ** (1 / 21))
    child = jnp.where(crossed < 0.5, mixed, first) + (mutated < 1 / len(first)) * step
    return child.clip(0, 1)


@jax.jit
@chex.assert_max_traces(n=1)
def solve_zdt(number):
    def score(x, trial):
        first, g = x[..., 0], 1 + 9 * x[..., 1:].mean(axis=-1)
        root, ripple = 1 - jnp.sqrt(first / g), first / g * jnp.sin(10 * jnp.pi * first)
        second = g * jnp.stack([root, 1 - (first / g) ** 2, root - ripple])[number - 1]
        return Scores(-g, jnp.zeros(g.shape, int), {}, -jnp.stack([first, second], axis=-1))

    search, params = NSGA2(100, ("f1", "f2"), cross_and_mutate), NSGA2Params()
    state = evolve.initial_state(
        search, params, jnp.arange(3), jax.random.uniform(KEY, (3, 100, 30))
    )
    return -evolve.run_generations(search, params, score, state, 200)[0].search.objectives[:, :100]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_zdt_reaches_pymoos_hypervolume_within_two_percent(number):
    theirs = minimize(get_problem(f"zdt{number}"), PymooNSGA2(100), ("n_gen", 200), seed=1).F
    volumes = [moocore.hypervolume(front, ref=[1.1, 1.1]) for front in (theirs, *solve_zdt(number))]
    assert np.median(volumes[1:]) == pytest.approx(volumes[0], rel=0.02)


def test_an_objective_rests_while_achieved_and_goals_rise_when_all_are():
    goals, best = first_goals(jnp.array([2.0, 4.0]), jnp.zeros(2)), jnp.array([12.0, 24.0])
    history = []
    for mean in ([10, 5], [1, 5], [10, 5], [10, 10]):
        goals = update_goals(goals, jnp.array(mean), best, 0.3, 0.3)
        history.append(goals.active.tolist())
    # The first's mean slips in the second generation. The second's average needs all four.
    assert history == [[False, True], [True, True], [False, True], [True, True]]
    assert goals.goal.tolist() == pytest.approx([5, 10]) and not goals.average.any()


SEARCH = NSGA2(2, ("a", "b"), lambda key, first, second, _: first, lambda key, genome: genome[None])


@jax.jit
@chex.assert_max_traces(n=1)
def survivors(genomes, objectives, targeting, diversifying):
    """Of a pool of four, after it has been scored twice."""
    params = NSGA2Params(None, targeting, diversifying, goals=jnp.array([-9.0, 99.0]))
    state, scores = (
        SEARCH.init(KEY, genomes[:2], jnp.zeros(2), params),
        Scores(jnp.zeros(4), 0, {}, objectives),
    )
    for _ in range(2):
        state, _ = SEARCH.tell(KEY, genomes, scores, state, params)
    return state.population[:2].sort()


@pytest.mark.parametrize(
    ("targeting", "diversifying", "expected"),
    [(False, False, [0, 1]), (True, False, [1, 2]), (True, True, [1, 50])],
)
def test_goals_and_diversity_change_who_survives(targeting, diversifying, expected):
    objectives = jnp.array([[9.0, 1], [2, 8], [1, 7], [0, 0]])
    assert (
        survivors(jnp.array([0.0, 1, 2, 50]), objectives, targeting, diversifying).tolist()
        == expected
    )


def test_diversity_alone_saves_the_odd_one_out_but_never_a_non_finite_one():
    genomes, objectives = jnp.array([0.0, 1, 2, 50]), jnp.array([[9.0, 9], [2, 2], [1, 1], [0, 0]])
    assert survivors(genomes, objectives, False, True).tolist() == [0, 50]
    assert survivors(genomes, objectives.at[3, 0].set(jnp.nan), False, True).tolist() == [0, 1]


def test_tournaments_favour_the_better_placed_and_parents_are_asked_for_again():
    search = NSGA2(1000, ("a",), SEARCH.vary)
    state = search.init(KEY, jnp.arange(1000.0), jnp.zeros(1000), NSGA2Params())
    pool, _ = search.ask(KEY, state.replace(standing=jnp.arange(1000)), NSGA2Params())
    assert_identical(pool[:1000], np.arange(1000))
    assert pool[1000:].mean() == pytest.approx(1000 / 3, abs=25)  # the lesser of two draws
