"""A user's own objects, which no file can hold.

A run knows them again by their fingerprints. Runs of format 2 knew them by their names.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.robots.catalogue import ControllerSet
from jaxcoevo.robots.env import Env, blank_state
from jaxcoevo.robots.scoring import FitnessFunction, Summed
from jaxcoevo.runs.settings.fingerprints import fingerprint
from jaxcoevo.runs.settings.probes import PROBES, are_alike, probe, summed
from jaxcoevo.runs.settings.searches import settings_of

OBJECT_KEYS = ("own", "sources")  # of a run's record: the names and the fingerprints

_PLAIN = (str, int, float, list, Mapping, type(None))


@dataclasses.dataclass(frozen=True)
class CustomObjects:
    """By key: `controller`, `algorithm`, `fitness`, and any that a task adds."""

    given: Table = dataclasses.field(default_factory=dict)
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    usual: Sequence[object] = ()  # objects of ours, whose values are no part of a fingerprint

    def plus(self, key: str, value: object, name: str) -> Self:
        return dataclasses.replace(
            self, given=self.given | {key: value}, names=self.names | {key: name}
        )

    def with_fitness_checked(self, env: Env) -> Self:
        if (fitness := self.given.get("fitness")) is None:
            return self
        return self.plus("fitness", fitness, _name_fitness(fitness, env))

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        return {
            key: fingerprint(getattr(value, "module", value), self.usual)
            for key, value in self.given.items()
            if key in self.names or key == "algorithm"
        }

    def check_stored(self, stored: Values) -> None:
        """Refuse to resume, with other objects, the run whose record is `stored`."""
        was, names = stored.get("own", {}), self.names
        for key in was | names | stored.get("sources", {}):
            if stored.get("sources"):
                is_same = stored["sources"].get(key) == self.sources.get(key)
            else:
                is_same = are_alike(was.get(key), names.get(key))
            if not is_same:
                usual = "of your own" if key == "algorithm" else "that ships"
                old, new = (each[key].split()[0] if key in each else usual for each in (was, names))
                fault = (
                    "whose code or values have changed" if old == new else f"not the {key} {new}"
                )
                raise InputError(
                    f"was made with the {key} {old}, {fault}; pass the same to resume "
                    "it, or choose a new folder"
                )


def is_object(value: object) -> bool:
    return not isinstance(value, _PLAIN)


def separate_objects(values: Values, controllers: ControllerSet) -> tuple[Table, CustomObjects]:
    """Return settings that have words in place of a user's objects, and those objects."""
    plain, names = dict(values), {}
    given = {
        key: plain.pop(key)
        for key in ("controller", "fitness", "algorithm")
        if is_object(plain.get(key))
    }
    if "fitness" in plain:
        raise InputError("fitness: should be a function; a config's rewards are rules.fitness")
    if "controller" in given:
        given["controller"] = controllers.make(given["controller"])
        plain |= controllers.describe(given["controller"])
        names = plain.pop("own", {})
    if "algorithm" in given:
        fixed = settings_of(given["algorithm"])
        if plain.get("population") not in (None, fixed["population"]):
            raise InputError(f"population is not the algorithm's own, {fixed['population']}")
        plain |= fixed
    return plain, CustomObjects(given, names)


def objects_of(record: Values) -> list[str]:
    """The keys for which a run was given objects."""
    has_algorithm = "." in record.get("algorithm", {}).get("name", "")
    return [*record.get("own", {}), *["algorithm"] * has_algorithm]


def _name_fitness(fitness: FitnessFunction, env: Env) -> str:
    """It also checks that `fitness` maps an episode, or a decision, to a number."""
    state = jax.tree.map(
        lambda leaf: None if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else leaf,
        blank_state(env),
    )
    if not isinstance(fitness, Summed):
        return _name_function(fitness, fitness, state, "a finished episode")
    if fitness.final:
        _name_function(fitness.final, fitness.final, state, "a finished episode")
    takes = "the states before and after a decision"
    return _name_function(fitness.reward, lambda two: fitness.reward(*two), (state, state), takes)


def _name_function(
    named: object, function: Callable[[PyTree], Array], example: PyTree, takes: str
) -> str:
    try:
        values = probe(function, example)
        fault = None if np.shape(values) == (PROBES,) else "it did not return one number"
    except Exception as error:  # whatever the user's code raises
        fault = one_line(error)
    if fault:
        raise InputError(f"fitness: should map {takes} to a number, under jit; {fault}")
    return f"{getattr(named, '__name__', type(named).__name__)} ~{summed(values)}"
