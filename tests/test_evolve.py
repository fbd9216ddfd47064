"""The GA and the loop, on a domain with no robots in it."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY, assert_identical
from sphere import GA, closeness_to_one, initial_population

from jaxcoevo import evolve
from jaxcoevo.evolve import GAParams
from jaxcoevo.evolve.ga import ElitistGA
from jaxcoevo.runs.hardware.tiles import map_tiles


def start(seeds):
    seeds = jnp.array(seeds)
    return evolve.initial_state(GA, GAParams(), seeds, jax.vmap(initial_population)(seeds))


def children(params, fitness=None):
    """Member k of the parents has every gene equal to k, and by default ranks k-th."""
    ga = ElitistGA(400, jnp.zeros(200))
    population = jnp.arange(400.0)[:, None] * jnp.ones(200)
    state = ga.init(KEY, population, jnp.zeros(400), params)
    first, state = ga.ask(KEY, state, params)
    np.testing.assert_array_equal(first, population)
    state, _ = ga.tell(KEY, first, population[:, 0] if fitness is None else fitness, state, params)
    return np.asarray(ga.ask(KEY, state, params)[0])


def test_elites_survive_and_children_mix_two_of_the_best():
    population = children(GAParams(mutation_probability=0.0))
    np.testing.assert_array_equal(population[:10], np.arange(10)[:, None] * np.ones(200))
    assert set(np.unique(population[10:])) == set(range(25))
    assert max(len(np.unique(child)) for child in population) == 2
    mixed = population[np.ptp(population, axis=1) > 0]
    assert (mixed == mixed.max(axis=1, keepdims=True)).mean() == pytest.approx(0.5, abs=0.01)


def test_a_fifth_of_the_children_are_mutated_on_every_gene():
    population = children(GAParams(parents=1))[10:]
    mutated = (population != 0).all(axis=1)
    assert (population[~mutated] == 0).all()
    assert mutated.mean() == pytest.approx(0.2, abs=0.06)
    assert population[mutated].std() == pytest.approx(0.12, rel=0.03)


def test_non_finite_fitness_ranks_worst():
    fitness = jnp.arange(400.0).at[:2].set(jnp.array([jnp.nan, -jnp.inf]))
    assert children(GAParams(), fitness)[:3, 0].tolist() == [2, 3, 4]


def test_a_population_from_a_checkpoint_keeps_it_as_member_0():
    population = evolve.scatter(KEY, jnp.ones(500), 8, 0.03, keep_centre=True)
    assert (population[0] == 1).all() and population[1:].std() == pytest.approx(0.03, rel=0.05)


def test_the_loop_improves_under_jit_and_vmap_with_one_trace():
    chex.clear_trace_counter()

    @jax.jit
    @chex.assert_max_traces(n=1)
    def sweep(stds):
        def run(std):
            params = GAParams(mutation_std=std)
            return evolve.run_generations(GA, params, closeness_to_one, start([0, 1]), 200)[1]

        return jax.vmap(run)(stds)["best_fitness"]

    sweep(jnp.array([0.3, 0.4]))
    best = sweep(jnp.array([0.0, 0.12]))
    assert (np.diff(best, axis=1) >= 0).all()
    assert best[1, -1].min() > -0.5 > best[0, -1].max()


def test_a_member_with_a_non_finite_episode_is_counted_and_never_wins():
    ranked = np.sort(closeness_to_one(initial_population(0), None).fitness)

    def flawed(genomes, trial):
        scores = closeness_to_one(genomes, trial)
        return scores.replace(non_finite=2 * (scores.fitness > ranked[-2:].mean()))

    state, metrics = evolve.next_generation(GA, GAParams(), flawed, start([0]))
    assert metrics["non_finite_episodes"] == 2
    assert metrics["best_fitness"] == pytest.approx(ranked[-2])
    assert evolve.choose_champions(GA, flawed, state, 2)[1] == pytest.approx(ranked[-2])


def test_champions_are_chosen_on_fresh_episodes():
    def lucky(genomes, trial):
        scores = closeness_to_one(genomes, trial)
        return scores.replace(fitness=scores.fitness + 100 * trial.training * (jnp.arange(32) == 5))

    state, _ = evolve.next_generation(GA, GAParams(), lucky, start([0]))
    first = initial_population(0)["x"]
    truly_best = closeness_to_one(initial_population(0), None).fitness.argmax()
    assert truly_best != 5
    np.testing.assert_allclose(evolve.choose_champions(GA, lucky, state, 0)[0]["x"][0], first[5])
    champion, _ = evolve.choose_champions(GA, lucky, state, 2)
    np.testing.assert_allclose(champion["x"][0], first[truly_best])


def shifted(shift, items, real):
    return {"value": items + shift, "tile": jnp.full(len(items), real.sum())}


@pytest.mark.parametrize("devices", [0, 1, 2])
def test_tiles_keep_order_and_mark_their_padding(devices):
    result = map_tiles(shifted, 100, jnp.arange(11), 4, jax.devices()[:devices])
    assert result["value"].tolist() == list(range(100, 111))
    assert result["tile"].tolist() == [4] * 8 + [3] * 3


def test_a_seed_does_not_depend_on_its_neighbours():
    run = jax.jit(
        lambda state: evolve.run_generations(GA, GAParams(), closeness_to_one, state, 9)[0]
    )
    among, alone = run(start([3, 4, 5])), run(start([4]))
    assert_identical(among.search.population[1], alone.search.population[0])
