"""Any task through PettingZoo, JaxMARL and Brax."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY

from jaxcoevo import robots
from jaxcoevo.experiments.adapters.jaxmarl import JaxMARLAdapter
from jaxcoevo.experiments.adapters.pettingzoo import PettingZooAdapter
from jaxcoevo.forage.adapters.pettingzoo import ForageParallelEnv


class Homing(robots.Task):
    def sense(self, state):
        return {"home": robots.range_and_bearing(state.pose, 0, 0)}

    def reward(self, before, state):
        return jnp.hypot(before.pose.x, before.pose.y) - jnp.hypot(state.pose.x, state.pose.y)


ENV = Homing.make(count=2, decisions=32)


def test_pettingzoo_has_a_state_for_a_central_critic():
    env = PettingZooAdapter(ENV)
    seen, _ = env.reset(seed=1)
    state = env.state()
    assert env.state_space.contains(state)
    np.testing.assert_array_equal(state.reshape(2, -1)[:, 4:], [*seen.values()])
    np.testing.assert_allclose(np.hypot(*state.reshape(2, -1)[:, :2].T), state[4::7], rtol=1e-5)


@pytest.mark.slow
def test_foragings_own_rewards_differ_and_sum_to_the_pairs():
    rewards = []
    for own in (False, True):
        env = ForageParallelEnv(world="grid", steps=4, reward_scale=1, own_rewards=own)
        env.reset(seed=0)
        rewards.append([[*env.step({"robot_a": 0, "robot_b": 3})[1].values()] for _ in range(4)])
    pair, own = np.array(rewards)
    np.testing.assert_allclose(own.sum(axis=1), pair[:, 0], rtol=1e-5)
    assert (own[:, 0] != own[:, 1]).all()


def test_jaxmarl_keeps_the_last_observation_across_its_reset():
    env = JaxMARLAdapter(ENV, steps=15)
    first, state = env.reset(KEY)
    still = dict.fromkeys(env.agents, jnp.zeros(2))
    seen, state, _, dones, info = env.step(jax.random.key(1), state, still)
    assert dones["__all__"] and info["truncated"].all() and state.outcome.steps == 0
    np.testing.assert_allclose(state.last_obs["robot_b"], first["robot_b"], atol=1e-5)
    assert not np.allclose(seen["robot_b"], first["robot_b"], atol=0.01)


def test_jaxmarl_takes_a_function_and_keeps_to_its_spaces():
    env = JaxMARLAdapter(lambda: ENV, steps=15)
    assert np.isfinite(env.observation_space("robot_a").sample(KEY)).all()
    wild = dict.fromkeys(env.agents, jnp.float32([50, -0.5]))
    state = jax.jit(lambda: env.step_env(KEY, env.reset(KEY)[1], wild)[1])()
    assert state.action.tolist() == [[1, -0.5]] * 2


@pytest.mark.slow
def test_brax_wraps_it_and_marks_the_time_limit():
    from brax.envs.wrappers import training

    from jaxcoevo.experiments.adapters.brax import BraxAdapter

    env = BraxAdapter(ENV, steps=45)
    wrapped = training.wrap(env, env.episode_length)

    def step(state, _):
        state = wrapped.step(state, jnp.ones((5, env.action_size)))
        return state, (state.done, state.info["truncation"], state.reward)

    first = jax.jit(wrapped.reset)(jax.random.split(jax.random.PRNGKey(0), 5))
    done, truncated, reward = jax.lax.scan(step, first, length=7)[1]
    assert first.obs.shape == (5, env.observation_size) == (5, 6) and reward.all()
    assert done[:, 0].tolist() == truncated[:, 4].tolist() == [0, 0, 1, 0, 0, 1, 0]


@pytest.mark.slow
def test_braxs_ppo_learns_through_it():
    from brax.training.agents.ppo import train

    from jaxcoevo.experiments.adapters.brax import BraxAdapter, mend_brax

    mend_brax()
    env, scores = BraxAdapter(ENV, reward_scale=10), []
    train.train(
        env,
        num_timesteps=150_000,
        episode_length=env.episode_length,
        num_envs=256,
        batch_size=64,
        num_minibatches=4,
        unroll_length=8,
        learning_rate=3e-3,
        num_evals=2,
        max_devices_per_host=1,
        progress_fn=lambda _, found: scores.append(float(found["eval/episode_reward"])),
    )
    # Driving straight home from the start would earn 3.
    assert abs(scores[0]) < 0.3 and scores[-1] > 1.5
