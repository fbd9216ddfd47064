"""A user's own controller, fitness, arena and world; the baselines; the adapters."""

import functools
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import arena, check_round_trip, homing_pair, results

from jaxcoevo import InputError, forage
from jaxcoevo.cli import main
from jaxcoevo.forage.adapters.jaxmarl import ForageMultiAgentEnv
from jaxcoevo.forage.adapters.pettingzoo import ForageParallelEnv
from jaxcoevo.forage.checkpoint import Origin
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.forage.worlds.grid import GridWorld


class Remembering(nn.Module):
    squash: object = nn.tanh

    def initial_memory(self):
        return jnp.zeros(3), jnp.zeros(3)

    @nn.compact
    def __call__(self, memory, inputs):
        memory, hidden = nn.LSTMCell(3)(memory, inputs)
        return memory, nn.Dense(5)(jnp.concatenate([self.squash(hidden), inputs]))


class Sliding(GridWorld):
    """Every move is made twice."""

    name: ClassVar[str] = "sliding"

    def step(self, key, rules, scene, bodies, action):
        return super().step(
            key, rules, scene, super().step(key, rules, scene, bodies, action)[0], action
        )


def nearness(episode):
    return -episode.setting.scene.food_distance(episode.pose).sum()


@pytest.mark.slow
def test_a_run_with_everything_its_own_learns_resumes_and_loads(tmp_path):
    open_floor = arena()
    own = {"controller": Remembering(), "world": Sliding(), "fitness": nearness}
    settings = own | {"arenas": [open_floor], "rules": {"training": {"episodes": 8}}}
    forage.evolve(tmp_path / "parts", generations=5, **settings)
    run = forage.evolve(
        tmp_path / "parts", generations=30, **settings | {"controller": Remembering()}
    )
    assert results(run.folder) == results(
        forage.evolve(tmp_path / "whole", generations=30, **settings).folder
    )
    assert -3 < run.metrics.mean_fitness[:3].mean() < run.metrics.mean_fitness[-3:].mean() - 0.3

    for change, message in (
        ({"controller": Remembering(nn.relu)}, "made with the controller Remembering"),
        ({"fitness": lambda episode: 2 * nearness(episode)}, "made with the fitness nearness"),
        ({"fitness": functools.wraps(nearness)(lambda e: -nearness(e))}, "the fitness nearness"),
        ({"fitness": None}, "made with the fitness nearness"),
        ({"arenas": [arena(food=(0, 0))]}, "arenas"),
    ):
        with pytest.raises(InputError, match=message):
            forage.evolve(run.folder, generations=31, **settings | change)

    given = {"controller": Remembering(), "world": Sliding(), "arena": open_floor}
    for missing in given:
        with pytest.raises(InputError, match="pass it"):
            forage.evaluate(run.folder, **given | {missing: None})
    with pytest.raises(InputError, match="are for the controller"):
        forage.evaluate(run.folder, **given | {"controller": Remembering(nn.relu)})
    assert main(["export", str(run.folder), "--out", str(tmp_path / "no.json")]) == 2
    result = forage.evaluate(run.folder, episodes=200, **given)
    assert result.conditions["world"] == "sliding" and max(result.success[500]) > 0.3


@pytest.mark.parametrize(
    "module",
    [
        nn.Sequential([nn.Dense(4), nn.BatchNorm(use_running_average=True), nn.Dense(5)]),
        nn.GRUCell(5),
        forage.GRUController(hidden_size=3),
    ],
    ids=["batch norm", "cell", "small GRU"],
)
def test_any_flax_module_thinks_with_the_weights_that_a_file_gives_back(module, tmp_path):
    check_round_trip(module, tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"controller": nn.Dense(3)}, r"gave logits \(3,\)"),
        ({"controller": print}, "a name or a Flax module"),
        ({"world": object()}, "it has no name"),
        ({"fitness": lambda episode: episode.pose.x, "world": "grid"}, "not return one number"),
        ({"fitness": lambda episode: episode.poze, "world": "grid"}, "AttributeError"),
    ],
)
def test_objects_that_cannot_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        plan_run(settings)


def test_the_conformance_test_passes_a_sound_world_and_names_a_fault():
    class Mirrored(GridWorld):
        def step(self, key, rules, *rest):
            return super().step(key, rules.change(grid={"left_turn_degrees": -20.0}), *rest)

    class Blind(GridWorld):
        def observe(self, key, rules, scene, bodies):
            return bodies, jnp.zeros((2, 7))

    forage.check_world(forage.make_task("planar").world, seed=1)
    with pytest.raises(AssertionError, match="left raises the yaw"):
        forage.check_world(Mirrored())
    with pytest.raises(AssertionError, match=r"proximities are \[2, 8\]"):
        forage.check_world(Blind())


def test_the_random_baseline_is_uniform_and_the_braitenberg_one_steers():
    task = forage.make_task(controller="random")

    def decide(memory, _):
        return task.think({}, memory, jnp.ones((2, 11)) * jnp.array([[0.1], [0.2]]))

    choices = np.asarray(jax.lax.scan(decide, task.initial_memory(), length=2000)[1])
    assert np.bincount(choices.ravel()) / 4000 == pytest.approx(0.2, abs=0.03)
    assert (choices[:, 0] == choices[:, 1]).mean() == pytest.approx(0.2, abs=0.04)

    vehicle = forage.load_checkpoint("braitenberg")
    task = forage.make_task(controller=vehicle.network())
    senses = np.eye(11, dtype=np.float32)
    for inputs, expected in (
        ([0 * senses[0], 0.5 * senses[8]], ["FORWARD", "LEFT"]),
        ([0.8 * senses[1], 0.8 * senses[7]], ["RIGHT", "LEFT"]),
    ):
        choice = task.think(vehicle.pair, task.initial_memory(), np.stack(inputs))[1]
        assert [forage.Action(int(each)).name for each in choice] == expected


def test_pettingzoos_own_tests_pass_and_rewards_sum_to_the_fitness_of_evaluate():
    from pettingzoo.test import parallel_api_test

    env = ForageParallelEnv(world="grid", steps=300, reward_scale=1)
    parallel_api_test(env)
    checkpoint = forage.Checkpoint(homing_pair(), Origin(world="grid", rules="default"))
    expected = forage.evaluate(checkpoint, steps=300, episodes=4, seed=3).outcome
    task = forage.make_task("grid")
    think = jax.jit(task.think)
    for episode in range(4):
        (seen, _), total = env.reset(seed=None if episode else 3), 0
        while env.agents:
            _, choice = think(checkpoint.pair, task.initial_memory(), np.stack([*seen.values()]))
            seen, rewards, ended, cut, _ = env.step(dict(zip(env.agents, choice, strict=True)))
            total += rewards["robot_a"]
        assert total == pytest.approx(expected.fitness.total[episode], rel=1e-4)
        assert ended["robot_b"] == (expected.arrival[episode] >= 0).all() != cut["robot_b"]
    with pytest.raises(InputError, match="call reset"):
        env.step({})


def test_jaxmarl_wraps_batches_and_resets_it():
    from jaxmarl.wrappers.baselines import LogWrapper

    env = LogWrapper(ForageMultiAgentEnv(world="grid", steps=5))

    def play(key):
        def step(state, key):
            actions = {agent: env.action_space(agent).sample(key) for agent in env.agents}
            seen, state, rewards, dones, info = env.step(key, state, actions)
            return state, (seen["robot_a"], rewards["robot_b"], dones["__all__"], info)

        return jax.lax.scan(step, env.reset(key)[1], jax.random.split(key, 12))[1]

    seen, rewards, done, info = jax.jit(jax.vmap(play))(jax.random.split(jax.random.PRNGKey(0), 3))
    assert seen.shape == (3, 12, 11) and np.flatnonzero(done[0]).tolist() == [4, 9]
    returns = info["returned_episode_returns"][:, 9, 1]
    np.testing.assert_allclose(returns, rewards[:, 5:10].sum(axis=1), rtol=1e-5)
