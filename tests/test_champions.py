"""Champions are chosen on shared episodes, and their fitness is told from others."""

import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import sphere
from helpers import assert_identical, results

from jaxcoevo import InputError, evolve, forage
from jaxcoevo.cli import main
from jaxcoevo.evolve.champions import choose_fittest, score_afresh

SMALL = {"world": "grid", "population": 16, "generations": 25}


@jax.jit
def noisy(genomes, trial):
    """A genome's first gene, under noise that its episodes share and noise of its own."""
    merit, sets = genomes["x"][..., 0], trial.episode_sets
    sets = jnp.zeros(merit.shape, int) if sets is None else sets

    def luck(key, episodes, own):
        key = jax.random.fold_in(key, episodes)
        return 50 * jax.random.normal(key) + jax.random.normal(jax.random.fold_in(key, own))

    own = jax.lax.bitcast_convert_type(merit, jnp.uint32)
    lucks = jax.vmap(jax.vmap(luck, (None, 0, 0)))(trial.keys, sets, own)
    return evolve.Scores(merit + lucks, jnp.zeros(merit.shape, int), {})


def test_halving_finds_good_members_and_their_score_has_no_luck_in_it():
    seeds = jnp.arange(400)
    initial = jax.vmap(sphere.initial_population)(seeds)
    state = evolve.initial_state(sphere.GA, evolve.GAParams(), seeds, initial)
    champions, fitness = evolve.choose_champions(sphere.GA, noisy, state, rounds=5)
    merit, best = champions["x"][:, 0], initial["x"][..., 0].max(axis=1)
    assert merit.mean() > 0.8 * best.mean()
    assert abs((fitness - merit).mean()) < 3 * 50 / (32 * 400) ** 0.5
    fitness, error = score_afresh(noisy, champions, seeds, 32, 4)
    assert np.mean(abs(fitness - merit) < 1.96 * error) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize("seeds", [2, 3, 13])
def test_the_fittest_is_found_under_noise_that_dwarfs_the_differences(seeds):
    for winner in range(seeds):
        genes = np.random.default_rng(winner).uniform(0, 0.1, (seeds, 1)).astype(np.float32)
        genes[winner] += 0.6
        assert choose_fittest(noisy, {"x": genes}, 32, 4) == winner


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return forage.evolve(tmp_path_factory.mktemp("run"), seeds=8, **SMALL)


def test_over_eight_seeds_the_reported_fitness_and_the_pick_hold_up_afresh(run):
    def afresh(seed):
        pair = forage.load_checkpoint(run.folder, seed)
        conditions = {"steps": 200, "episodes": 3000, "seed": 99}
        arenas = "random_obstacles", "u_shape", "n_shape"
        outcomes = [forage.evaluate(pair, arena=each, **conditions).outcome for each in arenas]
        return np.mean([outcome.fitness.total for outcome in outcomes])

    fresh = np.array([afresh(seed) for seed in range(8)])
    assert (run.champions.fitness / fresh).mean() == pytest.approx(1, abs=0.1)
    assert (abs(run.champions.fitness - fresh) < 4 * run.champions.fitness_error).all()
    assert fresh[forage.load_checkpoint(run.folder).origin.seed] >= 0.9 * fresh.max()


def test_a_stopped_run_offers_the_champion_of_its_newest_generation(run, tmp_path, capsys):
    def stop(rows):
        if rows.generation[0] == 27:
            raise KeyboardInterrupt

    folder = shutil.copytree(run.folder, tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        forage.evolve(folder, generations=1000, callback=stop)
    assert main(["export", str(folder), "--out", str(tmp_path / "best.json")]) == 0
    offered = forage.load_checkpoint(tmp_path / "best.json")
    assert f"seed {offered.origin.seed} at generation 28" in capsys.readouterr().out
    assert results(folder)[1:] == results(run.folder)[1:]
    forage.evolve(folder, generations=28)
    assert forage.load_checkpoint(folder).to_json() == offered.to_json()


def test_a_lost_champion_is_read_and_written_again_from_the_checkpoint(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    (folder / "champions/seed_3.json").unlink()
    assert_identical(*(forage.load_checkpoint(each, 3).pair for each in (folder, run.folder)))
    forage.evolve(folder)
    assert results(folder) == results(run.folder)


def test_a_run_keeps_the_settings_that_it_is_not_given(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    assert main(["evolve", "--out", str(folder), "--world", "grid"]) == 0
    assert results(folder) == results(run.folder)
    assert main(["evolve", "--out", str(folder), "--generations", "26"]) == 0
    assert pd.read_csv(folder / "metrics.csv").shape[0] == 8 * 26
    with pytest.raises(InputError, match=r"population = 16, not 8;.* hidden_size = 16, not 4"):
        forage.evolve(folder, population=8, hidden_size=4, ga={"elites": 5, "parents": 8})


def test_an_export_does_not_take_the_place_of_a_runs_champion(run):
    with pytest.raises(InputError, match="belongs to a run"):
        forage.save_checkpoint(
            forage.load_checkpoint("champion"), run.folder / "champions/seed_0.json"
        )
