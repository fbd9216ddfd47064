"""The test that every world must pass, ours or a user's."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import take
from jaxcoevo.arrays.trigonometry import wrap
from jaxcoevo.forage.arenas import load_arena
from jaxcoevo.forage.episode import Episode, Task, make_task
from jaxcoevo.forage.robot import RAYS, Action
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.worlds.base import World
from jaxcoevo.robots.geometry import Pose

_EPISODES, _DECISIONS, _HELD = 16, 240, 8
_BOX = {"pos": [0.3, 0.0], "size": [0.1, 0.4]}
_ARENA = {"rectangles": [_BOX], "food_pos": [-0.5, -0.5]}


def check_world(world: World, seed: int = 0) -> None:
    """Raise an `AssertionError` that names the first rule of the interface that `world` breaks.

    It plays set and random moves under `jit`, `vmap` and `scan`, under the default rules.
    """
    task, arena = make_task(world), load_arena(_ARENA)
    _require(1 <= world.steps_per_decision <= 31, "steps_per_decision is from 1 to 31")
    _require(not jax.tree_util.all_leaves([world]), "it is a pytree")
    _check_shapes(task, arena)

    # A holds each action in turn, in the open; then it faces the box; the last two are twins.
    random = np.random.default_rng(seed)
    actions = random.choice(len(Action), (_EPISODES, _DECISIONS // _HELD, 2)).repeat(_HELD, axis=1)
    actions[: len(Action), :, 0] = np.arange(len(Action))[:, None]
    actions[len(Action), :, 0] = Action.FORWARD
    x, y = np.tile([[-0.2, -0.5]], (_EPISODES, 1)), np.tile([[0.0, -0.5]], (_EPISODES, 1))
    x[len(Action), 0] = 0.16
    x[len(Action) + 1 :, 1], y[len(Action) + 1 :, 1] = -0.2, 0.3
    yaw = np.where(np.arange(_EPISODES)[:, None] > len(Action), random.uniform(-3, 3, x.shape), 0)
    order = np.minimum(np.arange(_EPISODES), _EPISODES - 2)
    keys = jax.random.split(jax.random.key(seed), _EPISODES)
    given = take((keys, Pose(*map(jnp.asarray, (x, y, yaw))), actions), order)
    pose, rays, arrival = jax.device_get(_play(task, arena, *given))

    _require(np.isfinite([pose.x, pose.y, pose.yaw]).all(), "poses are finite")
    _require(np.allclose([pose.x[:, 0], pose.y[:, 0]], [x, y], atol=1e-3), "reset keeps the start")
    _require(((rays >= 0) & (rays <= 1)).all(), "proximities are from 0 to 1")
    _require(
        (pose.x[-1] == pose.x[-2]).all(), "one key gives one episode, wherever it is in a batch"
    )
    advance = pose.x[:, _HELD, 0] - pose.x[:, 0, 0]
    turn = wrap(jnp.diff(pose.yaw[:, : _HELD + 1, 0])).sum(axis=1)
    _require(min(advance[Action.FORWARD], advance[Action.SIGNAL]) > 0, "forward and signal advance")
    _require(advance[Action.REVERSE] < 0, "reverse goes backwards")
    _require(turn[Action.LEFT] > 0 > turn[Action.RIGHT], "left raises the yaw, and right lowers it")
    facing = rays[len(Action), 0, 0]
    _require(facing[0] > facing[RAYS // 2], "ray 0 faces forward and sees obstacles")
    _require(arena.floor.contains(pose.x, pose.y).all(), "bodies stay inside the walls")
    _require(
        not arena.obstacles.contains(pose.x[..., None], pose.y[..., None]).any(),
        "bodies stay out of obstacles",
    )
    _require((arrival[: len(Action), 1] == 0).all(), "at_food has a bit set for a body at the food")
    _require(arrival[Action.FORWARD, 0] < 0, "at_food is 0 for a body that is elsewhere")
    parked = np.hypot(pose.x[: len(Action), :, 1] + 0.5, pose.y[: len(Action), :, 1] + 0.5)
    _require(parked[:, :_HELD].max() < 0.01, "a body at the food is not driven")


def _check_shapes(task: Task, arena: Arena) -> None:
    def once(key: jax.Array) -> PyTree:
        episode = task.reset(key, arena, 1)
        given = key, task.rules, episode.setting.scene, episode.bodies
        return episode.bodies, task.world.step(*given, episode.action), task.world.observe(*given)

    before, (after, motion), (pose, rays) = jax.eval_shape(once, jax.random.key(0))
    kinds = [jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype), each) for each in (before, after)]
    _require(kinds[0] == kinds[1], "step keeps the shapes and types of the bodies")
    _require({leaf.shape for leaf in jax.tree.leaves((motion, pose))} == {(2,)}, "leaves are [2]")
    _require(rays.shape == (2, RAYS), f"proximities are [2, {RAYS}]")
    _require(motion.at_food.dtype == motion.stuck.dtype == jnp.uint32, "masks are uint32")
    _require(motion.steps == task.world.steps_per_decision, "a Motion has steps_per_decision steps")


@jax.jit
def _play(task: Task, arena: Arena, *episodes: PyTree) -> tuple[Pose, jax.Array, jax.Array]:
    """Return poses and rays, [episodes, decisions, 2, ...], and arrivals, [episodes, 2]."""
    silent = dict.fromkeys(["recruit_probability", "assist_probability", "assist_growth"], 0.0)
    task = task.change(instincts=silent)

    def play(key: jax.Array, start: Pose, actions: jax.Array) -> PyTree:
        def decide(episode: Episode, action: jax.Array) -> PyTree:
            return task.step(episode, action), (episode.pose, episode.inputs[:, :RAYS])

        last, seen = jax.lax.scan(decide, task.reset(key, arena, 10**6, start), actions)
        return *seen, last.outcome.arrival

    return jax.vmap(play)(*episodes)


def _require(holds: ArrayLike, rule: str) -> None:
    if not holds:
        raise AssertionError(f"the world breaks this rule: {rule}")
