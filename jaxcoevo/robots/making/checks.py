"""The conformance test of an `Env`. Each fault is one line that its author can act on."""

import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from types import EllipsisType

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import take
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.robots.env import Env, State, made
from jaxcoevo.robots.specs import Discrete

_NEEDED = (
    *("engine", "robot", "num_agents", "observation_spec", "action_spec", "objectives"),
    *("episode_steps", "reset", "step"),
)
# The columns that tables of results have beside a task's own.
_LABELS = {"run", "seed", "generation", "rank"}
_COLUMNS = _LABELS | {
    *("reward", "reward_error", "steps", "episode_steps", "non_finite", "non_finite_episodes"),
    *("fitness", "best_fitness", "mean_fitness"),
}
_EPISODES, _DECISIONS = 8, 40
_LIBRARIES = tuple(str(Path(file).parents[up]) for file, up in ((jax.__file__, 1), (__file__, 2)))


def attempt(what: str, function: Callable[..., PyTree], *args: PyTree) -> PyTree:
    """Call into a user's code. If that fails, say at which of their lines."""
    try:
        return function(*args)
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
        where = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
        is_branch = isinstance(error, jax.errors.TracerBoolConversionError)
        cause = "an `if` cannot test an array under jit; use jnp.where" if is_branch else None
        raise InputError(f"{what} failed{where}: {cause or one_line(error)}") from error


def require_shape(what: str, value: PyTree, *shapes: tuple[int | EllipsisType, ...]) -> None:
    """`value` must be an array of one of `shapes`. One that ends in `...` may have more axes."""
    found = getattr(value, "shape", None)
    for shape in shapes:
        if found == shape or (found and shape[-1:] == (...,) and found[0] == shape[0]):
            return
    wanted = " or ".join(f"the shape {shape}".replace("Ellipsis", "...") for shape in shapes)
    got = "is not an array" if found is None else f"has the shape {found}"
    raise InputError(f"{what} {got}, and should have {wanted}")


def require_free(name: str, metrics: Collection[str], marks: Collection[str]) -> None:
    """A task's own names must not hide another column."""
    twice = {label for label in metrics if [*metrics].count(label) > 1}
    for label in sorted(_COLUMNS & {*metrics} | _LABELS & {*marks} | twice):
        raise InputError(f"{name}: the name {label!r} is the kit's own; choose another")


def check_shapes(env: Env) -> None:
    """Refuse an `Env` whose shapes or types are wrong. It is traced, and nothing is compiled."""
    name = type(env).__name__
    for member in _NEEDED:
        _require(hasattr(env, member), f"{name} has no {member}; robots.Env lists what it needs")
    _require(jax.tree.leaves(env) != [env], f"{name} should be a flax.struct.PyTreeNode")
    count, key = env.num_agents, jax.eval_shape(jax.random.key, 0)
    action = jax.eval_shape(lambda key: _random_action(env, key), key)
    state = attempt(f"{name}.reset", jax.eval_shape, env.reset, key, env.episode_steps)
    stepped = attempt(f"{name}.step", jax.eval_shape, env.step, state, action)
    is_pair = isinstance(stepped, tuple) and len(stepped) == 2
    _require(is_pair, f"{name}.step should return the next state and the rewards")
    require_shape(f"{name}.step's reward", stepped[1], (count,))
    same = len({*map(jax.tree.structure, (state, stepped[0]))}) == 1
    _require(same, f"{name}.step should return a state with the fields that reset gives")
    for (path, old), new in zip(
        jax.tree.leaves_with_path(state), jax.tree.leaves(stepped[0]), strict=True
    ):
        _require(
            (old.shape, old.dtype) == (new.shape, new.dtype),
            f"{name}'s state{jax.tree_util.keystr(path)} is {old.dtype}{[*old.shape]} after reset "
            f"and {new.dtype}{[*new.shape]} after step; they should be alike",
        )
    parts = attempt(f"{name}'s state", jax.eval_shape, _parts, state)
    shapes = {"inputs": (count, env.observation_spec.size), "action": action.shape}
    for label, value in parts.items():
        is_each = label.startswith(("pose", "marks", "outcome.returns"))
        require_shape(f"{name}'s state.{label}", value, shapes.get(label, (count,) * is_each))
    named = jax.eval_shape(lambda state: (state.outcome.metrics, state.marks), state)
    require_free(name, *named)
    for label in env.objectives:
        _require(f"outcome.metrics[{label!r}]" in parts, f"the objective {label} is not a metric")


def check_task(env: Env | Callable[[], Env]) -> None:
    """Play a task at random, and raise an `AssertionError` that names the first rule it breaks."""
    try:
        check_shapes(env := made(env))
        _check_play(env)
    except InputError as error:
        raise AssertionError(str(error)) from error.__cause__


def _parts(state: State) -> dict[str, Array]:
    pose, outcome = state.pose, state.outcome
    _ = state.scene.floor
    return {
        **{f"pose.{name}": getattr(pose, name) for name in ("x", "y", "yaw")},
        **{name: getattr(state, name) for name in ("inputs", "action", "done", "terminated")},
        **{f"outcome.{name}": getattr(outcome, name) for name in ("steps", "finite", "returns")},
        **{f"marks[{name!r}]": value for name, value in state.marks.items()},
        **{f"outcome.metrics[{name!r}]": value for name, value in outcome.metrics.items()},
    }


def _random_action(env: Env, key: Array) -> Array:
    size = len(env.action_spec.names)
    if isinstance(env.action_spec, Discrete):
        return jax.random.randint(key, (env.num_agents,), 0, size, jnp.int32)
    return jax.random.uniform(key, (env.num_agents, size), jnp.float32, -1, 1)


def _check_play(env: Env) -> None:
    each, keys = env.engine.steps_per_decision, jax.random.split(jax.random.key(0), _EPISODES)

    def play(env: Env, key: Array, steps: Array) -> PyTree:
        def decide(state: State, key: Array) -> tuple[State, PyTree]:
            after, reward = env.step(state, _random_action(env, key))
            return after, _parts(after) | {"reward": reward}

        first = env.reset(key, steps)
        parts = jax.lax.scan(decide, first, jax.random.split(key, _DECISIONS + 2))[1]
        return _parts(first), parts, first.scene

    # The last repeats the first, and the one before it has no time at all.
    keys, budgets = keys.at[-1].set(keys[0]), np.full(_EPISODES, _DECISIONS * each, np.int32)
    budgets[-2] = 0

    def play_all(env: Env) -> PyTree:
        return jax.lax.map(lambda given: play(env, *given), (keys, budgets), batch_size=batch)

    batch = _EPISODES if env.engine.pure else None
    first, played, scenes = jax.device_get(attempt("playing it", jax.jit(play_all), env))
    _require(first["done"][-2], "an episode of 0 steps should be done at once")
    _require(not first["done"][:-2].all(), "an episode should not be done before it begins")
    starts = first["pose.x"], first["pose.y"]
    _require(np.isfinite(starts).all(), "a robot found no room to start, or its start is NaN")
    for index in range(_EPISODES):
        scene, x, y = take(scenes, index), starts[0][index], starts[1][index]
        is_clear = not scene.obstacles.contains(x[:, None], y[:, None]).any()
        is_inside = scene.floor.contains(x, y).all()
        _require(is_clear and is_inside, "robots should start within the walls, outside obstacles")
    seen = np.concatenate([first["inputs"][:, None], played["inputs"]], axis=1)
    for sense in env.observation_spec.senses:
        values = seen[..., env.observation_spec[sense.name]]
        _require(
            np.isfinite(values).all(), f"the sense {sense.name} should never be NaN or infinite"
        )
        _require(
            sense.low - 1e-4 <= values.min() and values.max() <= sense.high + 1e-4,
            f"the sense {sense.name} should stay from {sense.low:g} to {sense.high:g}",
        )
    for label, values in played.items():
        _require(np.isfinite(values).all(), f"{label} should never be NaN or infinite")
        is_same = np.allclose(values[0], values[-1], 1e-3, 1e-3)
        _require(is_same, f"the same key and actions should give the same {label}")
    _require(played["done"][:, _DECISIONS - 1].all(), "an episode should be done after its steps")
    over = np.column_stack([first["done"], played["done"][:, :-1]])
    _require(not played["reward"][over].any(), "an episode that is done should earn nothing")
    for label in first:
        values = np.concatenate([first[label][:, None], played[label]], axis=1)
        is_kept = np.array_equal(values[:, :-1][over], values[:, 1:][over])
        _require(is_kept, f"an episode that is done should keep its {label}")
    rewards = played["reward"]
    _require(
        np.allclose(
            rewards.sum(1), played["outcome.returns"][:, -1], 1e-3, 1e-4 * abs(rewards).max()
        ),
        "outcome.returns should be the sum of each robot's rewards",
    )


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise InputError(rule)
