"""Judge a body by training a controller for each task, with `brax.training`'s PPO on MJX.

The networks, the loss and the observations' statistics are Brax's. The loop is ours, because
`ppo.train` would compile the physics again for every task and once more to evaluate.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import optax
from jax.typing import ArrayLike

from jaxcoevo.aliases import PyTree

from jaxcoevo.mjx import mjx, mjx_step  # isort: skip (before Brax, which would import it aloud)

from brax.training.acme import running_statistics
from brax.training.agents.ppo import losses, networks
from brax.training.types import Transition
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.evolve import Purpose, stream
from jaxcoevo.morphology.body import Body
from jaxcoevo.morphology.kinds import Kind
from jaxcoevo.morphology.model import make_spec
from jaxcoevo.morphology.settings import PPOSettings
from jaxcoevo.morphology.tasks import GOALS, draw_goal, episode_return, reward

# 1,024 steps are gathered for each update, and a minibatch has 128.
_COPIES, _UNROLL, _MINIBATCHES = 16, 64, 8
_DISCOUNT, _CLIP, _REWARD_SCALE, _LONGEST_GRADIENT = 0.99, 0.2, 0.1, 0.5
_JOSTLE = 0.05  # the spread of the velocities at an episode's start
_WILD_SPEED = 1e3


class Evaluation(NamedTuple):
    returns: dict[str, float]  # each task's mean over 16 fresh episodes, without exploration
    qpos: np.ndarray  # [steps, coordinates], an episode of the first task
    unstable: int  # episodes that blew up, and were ended there
    steps: int  # simulated


class _Copy(NamedTuple):
    """One of the episodes that run side by side."""

    qpos: Array
    qvel: Array
    warm_start: Array
    readings: Array
    goal: Array
    age: Array


class _Agent(NamedTuple):
    params: PyTree
    statistics: PyTree
    optimiser: PyTree


class _Scene(NamedTuple):
    model: mjx.Model
    blank: mjx.Data  # the model's data at rest


def evaluate_body(body: Body, seed: int = 0, settings: PPOSettings | None = None) -> Evaluation:
    """Train and test a controller for each of the body's tasks, on flat ground."""
    settings, kind, scene = settings or PPOSettings(), body.kind, _scene(body)
    goals = np.array(list(GOALS[kind.name].values()), np.float32)
    gather = functools.partial(_gather, kind, settings.hidden_size, scene, goals)
    agents, copies = _begin(kind, settings, scene, goals, stream(seed, Purpose.INITIAL))
    # Staggered, or every copy would be at the same stage of its episode in each update.
    ages = np.arange(_COPIES, dtype=np.int32) * kind.task_steps // _COPIES
    copies = copies._replace(age=copies.age + ages)
    updates, unstable = -(-settings.steps // (_COPIES * _UNROLL)), 0
    for update in range(updates):
        key = stream(seed, Purpose.TRAIN, update)
        copies, data, notes = gather(agents, copies, key, True)
        agents = _learn(settings, agents, data, stream(seed, Purpose.TELL, update))
        unstable += int(notes["unstable"].sum())

    _, copies = _begin(kind, settings, scene, goals, stream(seed, Purpose.TEST))
    parts, rounds = [], -(-kind.task_steps // _UNROLL)
    for part in range(rounds):
        key = stream(seed, Purpose.TEST, 1 + part)
        copies, data, notes = gather(agents, copies, key, False)
        parts.append(
            jax.device_get((data.reward, data.discount == 0, notes["unstable"], notes["qpos"]))
        )
    rewards, done, wild, qpos = (
        np.concatenate(each, axis=2)[:, :, : kind.task_steps] for each in zip(*parts, strict=True)
    )
    returns = episode_return(jnp.asarray(rewards), jnp.asarray(done)).mean(axis=1).tolist()
    steps = (updates + rounds) * len(goals) * _COPIES * _UNROLL
    trajectory = qpos[0, 0, : 1 + done[0, 0].argmax()]
    return Evaluation(
        dict(zip(GOALS[kind.name], returns, strict=True)),
        trajectory,
        unstable + int(wild.sum()),
        steps,
    )


def _scene(body: Body) -> _Scene:
    model = make_spec(body).compile()
    model.opt.iterations, model.opt.ls_iterations = 4, 6  # a batch pays for its slowest member
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    blank = mjx.make_data(model)
    return _Scene(
        mjx.put_model(model),
        blank.replace(sensordata=jnp.asarray(data.sensordata, blank.qpos.dtype)),
    )


def _reset(kind: Kind, scene: _Scene, task: Array, key: Array) -> _Copy:
    blank, (key_goal, key_speed) = scene.blank, jax.random.split(key)
    qvel = _JOSTLE * jax.random.normal(key_speed, blank.qvel.shape, blank.qvel.dtype)
    return _Copy(
        blank.qpos,
        qvel,
        blank.qacc_warmstart,
        blank.sensordata,
        draw_goal(key_goal, kind, task),
        jnp.int32(0),
    )


def _observe(kind: Kind, copy: _Copy) -> Array:
    if kind.is_arm:
        return jnp.concatenate([copy.qpos, copy.qvel, copy.readings, copy.goal]).astype(jnp.float32)
    # A walker is not told how far it has gone.
    return jnp.concatenate([copy.qpos[1 + kind.axes[1] :], copy.qvel]).astype(jnp.float32)


def _networks(width: int, inputs: int, motors: int) -> Any:
    sizes = [width] * 2
    normalise = functools.partial(running_statistics.normalize, max_abs_value=10.0)
    return networks.make_ppo_networks(inputs, motors, normalise, sizes, sizes)


def _optimiser(settings: PPOSettings) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(_LONGEST_GRADIENT), optax.adam(settings.learning_rate)
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def _begin(kind: Kind, settings: PPOSettings, scene: _Scene, goals: Array, key: Array) -> Any:
    """Return an agent for each task, and its copies."""

    def begin(task: Array, key: Array) -> tuple[_Agent, _Copy]:
        keys = jax.random.split(key, 2 + _COPIES)
        copies = jax.vmap(functools.partial(_reset, kind, scene, task))(keys[2:])
        seen = jax.vmap(functools.partial(_observe, kind))(copies)[0]
        nets = _networks(settings.hidden_size, len(seen), scene.model.nu)
        params = losses.PPONetworkParams(
            nets.policy_network.init(keys[0]), nets.value_network.init(keys[1])
        )
        return _Agent(
            params, running_statistics.init_state(seen), _optimiser(settings).init(params)
        ), copies

    return jax.vmap(begin)(goals, jax.random.split(key, len(goals)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _gather(
    kind: Kind,
    width: int,
    scene: _Scene,
    goals: Array,
    agents: _Agent,
    copies: _Copy,
    key: Array,
    explores: ArrayLike,
) -> tuple[_Copy, Transition, dict[str, Array]]:
    """Play every copy on for a while. Leaves are [tasks, copies, steps, ...]."""

    def step(task: Array, agent: _Agent, copy: _Copy, key: Array) -> tuple[_Copy, Any]:
        seen, (key_action, key_reset) = _observe(kind, copy), jax.random.split(key)
        policy = functools.partial(
            networks.make_inference_fn(_networks(width, len(seen), scene.model.nu)),
            (agent.statistics, agent.params.policy),
        )
        (drawn, extras), (likeliest, _) = (policy(sure)(seen, key_action) for sure in (False, True))
        action = jnp.where(explores, drawn, likeliest).astype(copy.qpos.dtype)
        data = scene.blank.replace(
            qpos=copy.qpos, qvel=copy.qvel, qacc_warmstart=copy.warm_start, ctrl=action
        )
        data = mjx_step(scene.model, data)
        moved = _Copy(
            data.qpos, data.qvel, data.qacc_warmstart, data.sensordata, copy.goal, copy.age + 1
        )

        earned, solved = reward(kind, copy.goal, data.sensordata)
        unstable = ~(jnp.abs(data.qvel).max() < _WILD_SPEED)
        cut = ((moved.age >= kind.task_steps) | unstable) & ~solved
        following = select(solved | cut, _reset(kind, scene, task, key_reset), moved)
        extras = {"policy_extras": extras, "state_extras": {"truncation": jnp.float32(cut)}}
        earned, goes_on = jnp.float32(jnp.where(unstable, 0, earned)), jnp.float32(~(solved | cut))
        transition = Transition(seen, action, earned, goes_on, _observe(kind, following), extras)
        return following, (transition, {"unstable": unstable, "qpos": copy.qpos})

    def play(task: Array, agent: _Agent, copy: _Copy, keys: Array) -> Any:
        copy, (data, notes) = jax.lax.scan(functools.partial(step, task, agent), copy, keys)
        return copy, data, notes

    keys = jax.random.split(key, (len(goals), _COPIES, _UNROLL))
    return jax.vmap(jax.vmap(play, (None, None, 0, 0)))(goals, agents, copies, keys)


@functools.partial(jax.jit, static_argnums=0)
def _learn(settings: PPOSettings, agents: _Agent, data: Transition, key: Array) -> _Agent:
    loss = functools.partial(
        losses.compute_ppo_loss,
        ppo_network=_networks(
            settings.hidden_size, data.observation.shape[-1], data.action.shape[-1]
        ),
        entropy_cost=settings.entropy,
        discounting=_DISCOUNT,
        reward_scaling=_REWARD_SCALE,
        clipping_epsilon=_CLIP,
    )

    def learn(task: tuple[_Agent, Transition, Array]) -> _Agent:
        agent, data, key = task

        def descend(agent: _Agent, batch: tuple[Array, Array]) -> tuple[_Agent, None]:
            part = jax.tree.map(lambda leaf: leaf[batch[0]], data)
            slopes, _ = jax.grad(loss, has_aux=True)(agent.params, agent.statistics, part, batch[1])
            changes, optimiser = _optimiser(settings).update(slopes, agent.optimiser)
            return agent._replace(
                params=optax.apply_updates(agent.params, changes), optimiser=optimiser
            ), None

        key_order, key_entropy = jax.random.split(key)
        copies = jnp.tile(jnp.arange(_COPIES), (settings.epochs, 1))
        order = jax.random.permutation(key_order, copies, 1, independent=True).reshape(
            -1, _COPIES // _MINIBATCHES
        )
        agent, _ = jax.lax.scan(descend, agent, (order, jax.random.split(key_entropy, len(order))))
        # Afterwards, so that the loss sees the policy that gathered the data.
        return agent._replace(
            statistics=running_statistics.update(agent.statistics, data.observation)
        )

    return jax.lax.map(learn, (agents, data, jax.random.split(key, len(data.reward))))
