"""Names for a user's own objects, which a file cannot hold.

A run knows them again by their fingerprints. A checkpoint knows its controller by what it returns
for fixed inputs, so that weights outlive a tidying of its code. Runs of format 2 knew all so.
"""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxcoevo.errors import InputError, one_line
from jaxcoevo.forage.controller import INPUTS
from jaxcoevo.forage.episode import Task
from jaxcoevo.forage.rules import DEFAULT
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.worlds import make_world
from jaxcoevo.inputs import are_alike, digest_of
from jaxcoevo.runs.fingerprints import fingerprint

OBJECT_KEYS = ("own", "sources")  # of a run's config, which `check_same_objects` compares

_PROBES = 16


def fingerprints(objects: Mapping[str, Any]) -> dict[str, str]:
    """Of a world, a controller, a fitness or an algorithm, by those keys."""
    physical = [
        make_world(name) for name in ("planar", "mjx") if _extends(objects.get("world"), name)
    ]
    return {
        key: fingerprint(getattr(value, "module", value), physical)
        for key, value in objects.items()
    }


def check_same_objects(stored: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Refuse to resume the run whose config is `stored` with other objects."""
    was, names = stored.get("own", {}), now.get("own", {})
    for key in was | names | stored.get("sources", {}):
        if stored.get("sources"):
            is_same = stored["sources"].get(key) == now.get("sources", {}).get(key)
        else:
            is_same = are_alike(was.get(key), names.get(key))
        if not is_same:
            usual = "of your own" if key == "algorithm" else "that ships"
            old, new = (each[key].split()[0] if key in each else usual for each in (was, names))
            fault = "whose code or values have changed" if old == new else f"not the {key} {new}"
            raise InputError(
                f"was made with the {key} {old}, {fault}; pass the same to resume "
                "it, or choose a new folder"
            )


def _extends(world: Any, name: str) -> bool:
    return any(vars(kind).get("name") == name for kind in type(world).__mro__)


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
