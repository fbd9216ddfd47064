"""evosax's algorithms in the GA's place, and the other ways to shape training."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from evosax.algorithms import Open_ES
from evosax.algorithms.distribution_based import distribution_based_algorithms
from helpers import KEY, assert_identical, homing_pair

from jaxcoevo import InputError, evolve, forage
from jaxcoevo.evolve.corrections import CORRECTED
from jaxcoevo.forage.commands.variation import shifting
from jaxcoevo.forage.scene import sample_scene
from jaxcoevo.runs.settings.evolution import PopulationSettings
from jaxcoevo.runs.settings.searches import make_search

SMALL = {"world": "grid", "generations": 25, "shared_brain": True}


def blank():
    return {"x": np.zeros((2, 3), np.float32), "y": np.zeros(4, np.float32)}


@pytest.mark.slow
def test_a_named_algorithm_resumes_exactly_and_an_object_does_as_it_does(tmp_path):
    named = SMALL | {"population": 16, "algorithm": "Open_ES"}
    forage.evolve(tmp_path / "named", **named | {"generations": 10})
    run = forage.evolve(tmp_path / "named", **named)
    assert run.metrics.navigation.iloc[-5:].mean() > run.metrics.navigation.iloc[:5].mean() + 10_000
    brain = {name: weights[:1] for name, weights in forage.blank_pair().items()}
    own = Open_ES(
        16,
        brain,
        optimizer=optax.adamw(0.03, weight_decay=0),
        std_schedule=optax.constant_schedule(0.1),
    )
    forage.evolve(tmp_path / "own", algorithm=own, **SMALL)
    ours, theirs = (forage.load_checkpoint(tmp_path / name) for name in ("named", "own"))
    assert_identical(ours.pair, theirs.pair)
    assert_identical(*ours.pair["w_gru"])
    assert ours.origin.ancestry == []
    with pytest.raises(InputError, match=r"algorithm\.std = 0\.1, not 0\.2"):
        forage.evolve(tmp_path / "named", **named | {"algorithm": {"name": "Open_ES", "std": 0.2}})
    with pytest.raises(InputError, match="solution should be"):
        forage.evolve(tmp_path / "wrong", algorithm=own, world="grid")


def test_a_shifting_arena_moves_everything_and_keeps_the_food_in_the_open():
    plain = forage.load_arena("u_shape")
    draw = jax.vmap(lambda key: sample_scene(key, shifting(plain, 0.6), forage.make_rules().arena))
    scenes = draw(jax.random.split(KEY, 200))
    assert 0.55 < np.abs(scenes.obstacles.x - plain.obstacles.x).max() <= 0.6
    assert scenes.food_x.std() > 0.2 and np.abs(scenes.food_y).max() < 0.7
    distance = scenes.obstacles.squared_distance(scenes.food_x[:, None], scenes.food_y[:, None])
    assert distance.min() >= 0.05**2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"randomise": {"friction": [0.3, 0.1]}}, "least, most"),
        ({"randomise": {"friction": [0.1, 0.3]}, "world": "grid"}, "needs physics"),
        ({"algorithm": "Open_SE"}, "unknown algorithm"),
        ({"algorithm": "Open_ES", "population": 7}, "population of 7"),
        ({"algorithm": {"name": "PSO", "params": {"inertia": 1.0}}}, "inertia_coeff"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        forage.evolve(tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_randomised_friction_lies_between_its_ends():
    task = forage.make_task(rules={"training": {"episodes": 128, "decisions": 100}})
    pairs = jax.tree.map(lambda leaf: leaf[None, None], homing_pair())
    trial = evolve.Trial(KEY[None], jnp.int32(0), jnp.array(False))
    low, mixed, high = (
        forage.make_scorer(task, [forage.load_arena()], friction=ends)(pairs, trial).metrics[
            "navigation"
        ]
        for ends in ((0.0, 0.0), (0.0, 0.5), (0.5, 0.5))
    )
    assert low > mixed > high


def test_a_curriculum_changes_the_arenas_and_champions_are_chosen_on_the_last():
    task = forage.make_task("grid", {"training": {"episodes": 16}})
    wall = {"pos": [0, 0.3], "size": [1.5, 0.02]}
    clear, barred = (
        forage.load_arena({"rectangles": r, "food_pos": [0, 0.6]}) for r in ([], [wall])
    )
    score = forage.make_scorer(task, [barred], curriculum=[(2, [clear]), (3, [clear, barred])])
    pairs = jax.tree.map(lambda leaf: leaf[None, None], homing_pair())
    first, second, mixed, last, chosen = (
        score(pairs, evolve.Trial(KEY[None], jnp.int32(at), jnp.array(training))).metrics[
            "success_a"
        ]
        for at, training in ((0, True), (1, True), (2, True), (5, True), (0, False))
    )
    assert first == second > mixed > last == chosen


@pytest.mark.slow
def test_shaped_nsga2_improves_the_robots_on_their_four_components(tmp_path):
    metrics = forage.evolve(tmp_path, population=8, algorithm="TUG+diversity", **SMALL).metrics
    assert metrics.navigation[-5:].mean() > metrics.navigation[:3].mean() + 10_000
    assert metrics.goal_stall.notna().all() and not metrics.filter(like="active_").to_numpy().all()


def large_blank():
    return {"x": np.zeros(300, np.float32)}


@pytest.mark.parametrize(
    "name",
    [
        name if name in CORRECTED else pytest.param(name, marks=pytest.mark.slow)
        for name in distribution_based_algorithms
        if name != "GradientlessDescent"  # it has radii of its own, and refuses `std`
    ],
)
def test_the_first_samples_lie_std_from_the_founder(name):
    settings = PopulationSettings(population=16, algorithm={"name": name, "std": 0.01})
    search, params = make_search(settings, large_blank)
    initial = {"x": jnp.full((16, 300), 3.0)}
    first, _ = jax.jit(
        lambda: search.ask(KEY, search.init(KEY, initial, jnp.zeros(16), params), params)
    )()
    assert np.sqrt(np.mean((first["x"] - 3) ** 2)) == pytest.approx(0.01, rel=0.15)
    assert np.abs(first["x"] - 3).max() < 0.06


@pytest.mark.parametrize("name", ["DES", "DiscoveredES"])
def test_des_takes_plain_steps_under_either_name(name):
    search, _ = make_search(PopulationSettings(algorithm={"name": name}), blank)
    optimiser, slope = search.algorithm.optimizer, jnp.array([0.5, -2.0])
    np.testing.assert_array_equal(optimiser.update(slope, optimiser.init(slope), slope)[0], -slope)


@pytest.mark.slow
def test_an_algorithm_whose_work_does_not_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "3000")
    with pytest.raises(InputError, match="GB of memory"):
        forage.evolve(tmp_path / "run", world="grid", algorithm="EvoTF_ES")
