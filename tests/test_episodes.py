import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY, arena, assert_identical, homing_pair, pose

from jaxcoevo import forage
from jaxcoevo.evolve import Trial
from jaxcoevo.forage.env import make_env

GRID = forage.make_task("grid")
OPEN = arena()
OBSTACLES = forage.load_arena()
KEYS = forage.episode_keys(0, 40)
# In `grid`, at 15 mm a move, A enters the food's radius on its 5th move and B on its 10th.
HEADING_HOME = pose((0, 0.45, np.pi / 2), (0.22, 0.6, np.pi))


def outcome_of(task, steps, pair=None):
    starts = jax.tree.map(lambda leaf: leaf[None], HEADING_HOME)
    outcome = forage.rollout(task, pair or homing_pair(), OPEN, KEYS[:1], steps, starts)
    return jax.tree.map(lambda leaf: leaf[0], outcome)


def test_an_episode_ends_when_both_arrive_and_pays_each_component():
    outcome = outcome_of(GRID.change(instincts={"recruit_probability": 1.0}), 100)
    assert outcome.arrival.tolist() == [4, 9] and outcome.steps == 10
    assert outcome.success(9).tolist() == [True, False]
    expected = {
        "navigation": 150_000 * 0.015 * (4 + 9),
        "stall": 0,
        "social": -2500 + 4 * 750,  # A arrives silent, then signals until B is in
        "terminal": 3_000_000 + 10_000 * 495,
    }
    assert vars(outcome.fitness) == pytest.approx(expected, rel=1e-4)


def test_a_budget_counts_single_physics_steps():
    task = forage.make_task("planar")
    first = int(outcome_of(task, 1000).arrival[0])
    assert first == pytest.approx(0.07 / 0.1575 * 240, abs=10)
    short, enough = outcome_of(task, first), outcome_of(task, first + 1)
    assert (short.arrival[0], short.steps, short.fitness.terminal) == (-1, first, -60_000)
    assert enough.arrival.tolist() == [first, -1]


def test_a_non_finite_network_ends_the_episode_and_fails_it():
    pair = homing_pair()
    pair["w_gru"][1, 0, 0] = np.nan
    outcome = outcome_of(GRID, 100, pair)
    assert not outcome.finite and outcome.steps == 1 and not outcome.success(100).any()


def test_step_is_traced_once_and_leaves_a_finished_episode_alone():
    chex.clear_trace_counter()
    step = jax.jit(chex.assert_max_traces(forage.Task.step, n=1))
    episode = jax.jit(GRID.reset)(KEY, OPEN, 2, HEADING_HOME)
    louder = GRID.change(senses={"signal_length": 2.0})
    forward = jnp.zeros(2, jnp.int32)
    done = step(louder, step(GRID, episode, forward), forward)
    assert done.done and done.outcome.steps == 2
    chex.assert_trees_all_equal(step(GRID, done, forward), done)


def test_swapping_bodies_changes_only_who_moves_first():
    task = forage.make_task("grid", {"grid": {"take_turns": True}})

    @jax.vmap
    def moves(swapped):
        episode = task.reset(KEY, OPEN, 9, pose((0, 0, 0), (0.1, 0, np.pi)), swapped)
        return task.step(episode, jnp.zeros(2, jnp.int32)).pose.x

    found = jax.jit(moves)(jnp.array([False, True]))
    np.testing.assert_allclose(found, [[0.015, 0.1], [0, 0.085]], atol=1e-6)


def test_under_the_default_rules_the_roles_do_not_differ(pair):
    task = forage.make_task(
        "grid",
        {"instincts": {"recruit_probability": 1, "assist_probability": 0, "assist_growth": 0}},
    )
    starts = jax.jit(jax.vmap(lambda key: task.reset(key, OBSTACLES, 1).pose))(KEYS)
    plain = forage.rollout(task, pair, OBSTACLES, KEYS, 60, starts)
    pair, starts = {k: v[::-1] for k, v in pair.items()}, jax.tree.map(lambda x: x[:, ::-1], starts)
    swapped = forage.rollout(task, pair, OBSTACLES, KEYS, 60, starts)
    np.testing.assert_array_equal(plain.stalled_steps, swapped.stalled_steps[:, ::-1])
    np.testing.assert_allclose(plain.fitness.total, swapped.fitness.total, rtol=1e-5)


def test_the_tiled_rollout_plays_the_same_episodes_as_step():
    tiled = forage.rollout(GRID, homing_pair(), OBSTACLES, KEYS, 80)
    trajectory = jax.vmap(lambda key: forage.record(GRID, homing_pair(), OBSTACLES, key, 80))(KEYS)
    assert 0 < (tiled.arrival >= 0).mean() < 1
    np.testing.assert_array_equal(tiled.arrival, trajectory.outcome.arrival)
    np.testing.assert_array_equal(tiled.stalled_steps, trajectory.outcome.stalled_steps)
    np.testing.assert_allclose(tiled.fitness.total, trajectory.outcome.fitness.total, atol=2)
    assert trajectory.pose.x.shape == (40, 81, 2)


@pytest.mark.slow
def test_results_do_not_depend_on_the_devices_or_the_other_episodes(pair):
    task, keys = forage.make_task("planar"), forage.episode_keys(0, 600)
    alone = forage.rollout(task, pair, OBSTACLES, keys[:300], 900)
    spread = forage.rollout(task, pair, OBSTACLES, keys, 900, devices=jax.devices())
    assert_identical(alone, jax.tree.map(lambda leaf: leaf[:300], spread))


def test_an_episode_does_not_depend_on_what_its_lane_played_before():
    budgets = 20 + 7 * np.arange(40) % 61
    at_once = forage.rollout(GRID, homing_pair(), OBSTACLES, KEYS, budgets)
    queued = forage.rollout(GRID, homing_pair(), OBSTACLES, KEYS, budgets, tile=16)
    assert len(set(queued.steps.tolist())) > 20
    chex.assert_trees_all_close(queued, at_once, rtol=1e-5, atol=1)
    np.testing.assert_array_equal(queued.arrival, at_once.arrival)


def test_a_sweep_over_a_rule_is_a_vmap_inside_one_trace():
    chex.clear_trace_counter()

    @jax.jit
    @chex.assert_max_traces(n=1)
    def sweep(strides):
        def one(stride):
            return outcome_of(GRID.change(grid={"stride": stride}), 100).arrival[0]

        return jax.vmap(one)(strides)

    assert sweep(jnp.array([0.015, 0.03])).tolist() == [4, 2]
    assert sweep(jnp.array([0.008, 0.05])).tolist() == [8, 1]


@pytest.mark.parametrize("shared", [True, False])
def test_scoring_shares_episodes_when_asked_and_counts_non_finite_ones(shared):
    task = forage.make_task("grid", {"training": {"episodes": 6, "shared_episodes": shared}})
    pairs = {name: np.tile(w, (1, 3) + (1,) * w.ndim) for name, w in homing_pair().items()}
    pairs["b_out"][0, 2] = np.inf
    score = forage.make_scorer(task, [OPEN, OBSTACLES])
    scores = score(pairs, Trial(KEYS[:1], jnp.int32(0), jnp.array(True)))
    assert (scores.fitness[0, 0] == scores.fitness[0, 1]) == shared
    assert scores.non_finite.tolist() == [[0, 0, 6]]
    parts = sum(scores.metrics[name] for name in ("navigation", "stall", "social", "terminal"))
    np.testing.assert_allclose(parts, scores.fitness, rtol=1e-5)


def test_a_lane_forgets_its_last_episodes_memory(pair):
    remembering = pair | {"w_res": 0 * pair["w_res"], "w_out": 5 * pair["w_out"]}
    at_once, queued = (
        forage.rollout(GRID, remembering, OBSTACLES, KEYS, 20, tile=tile) for tile in (None, 16)
    )
    assert np.isclose(queued.fitness.total, at_once.fitness.total, atol=1).mean() > 0.9


def test_the_rewards_add_up_to_the_fitness_and_a_finished_episode_earns_none():
    env, forward = make_env(GRID, OPEN), jnp.zeros(2, jnp.int32)
    state, step, rewards = env.reset(KEY, 100, HEADING_HOME), jax.jit(env.step), []
    for _ in range(12):
        state, reward = step(state, forward)
        rewards.append(reward)
    assert state.terminated and np.all(rewards[:10]) and not np.any(rewards[10:])
    np.testing.assert_allclose(
        np.sum(rewards, axis=0), [state.outcome.fitness.total] * 2, rtol=1e-6
    )


@pytest.mark.parametrize("floored", [True, False])
def test_scoring_tells_the_robots_apart_and_floors_fitness_when_asked(floored):
    task = forage.make_task("grid", {"training": {"episodes": 6, "floor_fitness": floored}})
    pairs = {name: np.tile(w, (1, 3) + (1,) * w.ndim) for name, w in homing_pair().items()}
    pairs["b_out"][0, 0, 1, forage.Action.LEFT] = pairs["b_out"][0, 1, :, forage.Action.LEFT] = 100
    scores = forage.make_scorer(task, [OPEN, OPEN])(
        pairs, Trial(KEYS[:1], jnp.int32(0), jnp.array(False))
    )
    # In the first pair B only spins, and in the second both do.
    assert scores.metrics["success_a"][0, :2].tolist() == [1, 0]
    assert scores.metrics["success_b"][0, :2].tolist() == [0, 0]
    assert scores.metrics["terminal"][0, 1] == -60_000
    assert scores.fitness[0, 1] == np.float32(0.1) if floored else scores.fitness[0, 1] < -50_000


@pytest.mark.parametrize("swapping", [True, False])
def test_training_swaps_the_bodies_in_a_third_of_each_arenas_episodes(swapping):
    task = forage.make_task("grid", {"training": {"swap_bodies": swapping}})
    scorer = forage.make_scorer(task, [arena(food=(x, 0.5)) for x in (-0.5, 0.0, 0.5)])
    trial = Trial(None, jnp.int32(0), jnp.array(True))
    begin = jax.vmap(lambda scorer, index: scorer.begin(KEY, index, 1, trial).setting, (None, 0))
    settings = jax.jit(begin)(scorer, jnp.arange(27))
    assert settings.scene.food_x.tolist() == [-0.5, 0, 0.5] * 9
    assert settings.swapped.reshape(9, 3).sum(axis=0).tolist() == [3 * swapping] * 3
