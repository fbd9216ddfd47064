"""Learn a `Task`'s senses from its own methods, and refuse one whose shapes are wrong."""

import difflib
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import suggest
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.making.checks import attempt, require_free, require_shape
from jaxcoevo.robots.making.state import TaskState, typed
from jaxcoevo.robots.specs import ObservationSpec, Sense

_KIT = "jaxcoevo.robots.making.tasks"
_OPTIONAL = ("measure", "mark", "ends", "arrange", "place", "begin", "update", "wheels")
_HEARD = ("heard", "heard_sin", "heard_cos", "heard_strength", "heard_content")


def inspected(task: Any) -> Any:
    """Check the shapes that a `Task` returns, and find its specs. Nothing is compiled."""
    count, name = task.num_agents, type(task).__name__
    _refuse_misspelt(type(task))

    def call(method: Callable[..., PyTree], *args: PyTree) -> PyTree:
        def ordered(*args: PyTree) -> PyTree:
            found = method(*args)
            return OrderedDict(found) if method in named and type(found) is dict else found

        return attempt(f"{name}.{method.__name__}", jax.eval_shape, ordered, *args)

    def floats(*shape: int) -> Any:
        return jax.ShapeDtypeStruct((count, *shape), jnp.float32)

    named, key = (task.sense, task.measure, task.mark), jax.eval_shape(jax.random.key, 0)
    if not isinstance(scene := call(task.arrange, key), Layout):
        raise InputError(f"{name}.arrange should return an arena, such as self.layout")
    if not isinstance(start := call(task.place, key, scene), Pose):
        raise InputError(f"{name}.place should return a Pose")
    for part in (start.x, start.y, start.yaw):
        require_shape(f"{name}.place", part, (count,))
    action, own = floats(len(task.action_spec.names)), call(task.begin, key, scene)
    pose, zero = Pose(*[floats()] * 3), jax.eval_shape(jnp.int32, 0)
    state = TaskState(scene, pose, floats(task.robot.rays), action, zero, key, own)
    kinds = [jax.eval_shape(typed, each) for each in (own, call(task.update, state, state))]
    if kinds[0] != kinds[1]:
        first, later = (jax.tree.map(lambda leaf: f"{leaf.dtype}{[*leaf.shape]}", k) for k in kinds)
        raise InputError(
            f"{name}.update should return the shapes and types that begin does: "
            f"{first!s:.100}, and not {later!s:.100}"
        )
    require_shape(f"{name}.reward", call(task.reward, state, state), (count,), ())
    require_shape(f"{name}.ends", call(task.ends, state), ())
    if len(sides := jax.tree.leaves(call(task.wheels, state, action))) != 2:
        raise InputError(f"{name}.wheels should return two arrays, the left and the right")
    for side in sides:
        require_shape(f"{name}.wheels", side, (count,), ())

    senses, measures, marks = found = [call(method, state) for method in named]
    allowed: list[list[tuple[Any, ...]]] = [[(count, ...)], [(count,), ()], [(count,)]]
    for method, values, shapes in zip(named, found, allowed, strict=True):
        if not isinstance(values, Mapping):
            raise InputError(f"{name}.{method.__name__} should return a dictionary of arrays")
        for label, value in values.items():
            require_shape(f"{name}.{method.__name__}: {label}", value, *shapes)
    for listed, known in (("heard", senses), ("objectives", measures)):
        for label in {*getattr(task, listed)} - known.keys():
            raise InputError(f"{name}.{listed} names {label!r}; {suggest(label, known)}")
    sizes = {label: value.size // count for label, value in senses.items()}
    heard = dict(zip(_HEARD, (1, 1, 1, 1, task.channel.size), strict=True)) if task.delay else {}
    for label in sizes.keys() & heard.keys():
        raise InputError(f"{name}: the name {label!r} is the kit's own; choose another")
    require_free(name, [*measures, *(f"final_{label}" for label in measures)], marks)
    spec = [
        Sense(label, size, -np.inf, np.inf, label in (*heard, *task.heard))
        for label, size in (sizes | heard).items()
        if size
    ]
    if not spec:
        raise InputError(f"{name}.sense should return at least one sense")
    return task.replace(observation_spec=ObservationSpec((*spec,)), situations=(*marks,))


def _refuse_misspelt(kind: type) -> None:
    """A method whose name is nearly one of the kit's would silently do nothing."""
    written = {label for own in kind.__mro__[:-2] if own.__module__ != _KIT for label in vars(own)}
    for label in written - {*_OPTIONAL}:
        meant = difflib.get_close_matches(label, {*_OPTIONAL} - written, 1, 0.85)
        if meant and callable(getattr(kind, label, None)) and not label.startswith("_"):
            raise InputError(
                f"{kind.__name__}.{label} is never called; name it {meant[0]}, or _{label}"
            )
