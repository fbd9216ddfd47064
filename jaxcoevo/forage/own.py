"""Names for a user's own objects, which a file cannot hold.

A run records them, and so can tell whether it is given the same objects again. Code is known by
what it returns for fixed inputs, since its text and its compiled form change without its meaning.
"""

import zlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcoevo.errors import InputError, one_line
from jaxcoevo.forage.controller import INPUTS
from jaxcoevo.forage.episode import Task
from jaxcoevo.forage.rules import DEFAULT
from jaxcoevo.forage.scene import Arena
from jaxcoevo.inputs import digest_of

_PROBES = 16


def name_world(world: Any) -> str:
    return f"{type(world).__qualname__} #{digest_of(jax.tree.leaves(world))[:8]}"


def name_controller(controller: Any) -> str:
    def logits(probe: dict[str, Any]) -> Any:
        memory, variables = controller.initial_memory(), {"params": probe["weights"]}
        for _ in range(2):  # the second shows what the memory does
            memory, result = controller.apply(variables, memory, probe["inputs"], DEFAULT.network)
        return result

    shapes = {name: np.zeros(shape, np.float32) for name, shape in controller.shapes.items()}
    values = _probe(logits, {"weights": shapes, "inputs": np.zeros(INPUTS, np.float32)})
    return f"{type(getattr(controller, 'module', controller)).__qualname__} ~{_summed(values)}"


def name_fitness(fitness: Callable[[Any], Any], task: Task, arena: Arena) -> str:
    """It also checks that `fitness` maps an episode to a number."""
    episode = jax.eval_shape(task.reset, jax.random.key(0), arena, 1)
    try:
        values = _probe(fitness, episode.replace(setting=episode.setting.replace(key=None)))
        fault = None if np.shape(values) == (_PROBES,) else "it did not return one number"
    except Exception as error:  # whatever the user's code raises
        fault = one_line(error)
    if fault:
        raise InputError(f"fitness: should map a finished episode to a number, under jit; {fault}")
    return f"{getattr(fitness, '__name__', type(fitness).__name__)} ~{_summed(values)}"


def _probe(function: Callable[[Any], Any], example: Any) -> Any:
    def fill(path: Any, leaf: Any) -> np.ndarray:
        # Seeded by its own name, so that a field added later changes no other.
        random = np.random.RandomState(zlib.crc32(jax.tree_util.keystr(path).encode()))
        values = random.uniform(-0.5, 1, (_PROBES, *leaf.shape))
        if leaf.dtype == bool:
            return values > 0
        return (values if leaf.dtype.kind == "f" else np.int32(500 * values)).astype(leaf.dtype)

    return jax.jit(jax.vmap(function))(jax.tree.map_with_path(fill, example))


def _summed(values: Any) -> str:
    """One number that feels every value and its sign, and in which none cancels another."""
    values = np.nan_to_num(np.ravel(values).astype(float), posinf=0, neginf=0)
    weights = np.random.RandomState(0).uniform(0, 1, len(values))
    return f"{(2 * np.abs(values) + weights * values).sum():.7g}"
