"""Turn a run's settings into the algorithm that the loop runs, for genomes of any domain."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import suggest
from jaxcoevo.runs.settings import GA, OURS, AlgorithmSettings, PopulationSettings, plain_name

# evosax is slow to import, and starts JAX's back end.
lazy from jaxcoevo.evolve.algorithms import ALGORITHMS, Search, make_algorithm, population_of
lazy from jaxcoevo.evolve.ga import ElitistGA

Blank = Callable[[], Any]  # returns a genome; it keys a cache, so define it at module level


def make_search(settings: PopulationSettings, blank: Blank, own: Any = None) -> tuple[Any, Any]:
    """Return the algorithm and its params. `own` is a user's evosax object, which is used as is."""
    if own is not None:
        return _adopt(own, blank), _with_params(own.default_params, settings.algorithm)
    if settings.algorithm.name == GA:
        return _ga(settings.population, blank), settings.ga.params(settings.population)
    chosen = tuple(settings.algorithm.model_dump(exclude={"params"}).items())
    search, params = _named(chosen, settings.population, blank)
    return search, _with_params(params, settings.algorithm)


def settings_of(own: Any) -> dict[str, Any]:
    """The settings that a user's evosax object stands for."""
    if not all(hasattr(own, name) for name in ("ask", "tell", "population_size")):
        raise InputError(
            f"algorithm: should be a name, a table or an evosax object (got {own!r:.40})"
        )
    name = f"{type(own).__module__}.{type(own).__qualname__}"
    return {"algorithm": {"name": name}, "population": population_of(own)}


# These are cached since an algorithm keys JAX's compiled programs, which runs then share.
@functools.cache
def _ga(population: int, blank: Blank) -> Any:
    return ElitistGA(population, blank())


@functools.cache
def _named(chosen: tuple[tuple[str, Any], ...], population: int, blank: Blank) -> tuple[Any, Any]:
    options = dict(chosen)
    given, known = options.pop("name"), {plain_name(name): name for name in ALGORITHMS}
    if (name := known.get(plain_name(given))) is None:
        raise InputError(f"unknown algorithm {given!r}; {suggest(given, [*OURS, *ALGORITHMS])}")
    try:
        algorithm, params = make_algorithm(name, population, blank(), **options)
    except (AssertionError, ValueError) as error:  # how evosax refuses a size
        raise InputError(f"{name} cannot use a population of {population}: {error}") from None
    if (search := Search(algorithm)).population_size != population:
        raise InputError(f"{name} needs an even population, not {population}")
    return search, params


def _adopt(own: Any, blank: Blank) -> Any:
    if (shapes := jax.tree.map(np.shape, blank())) != jax.tree.map(np.shape, own.solution):
        raise InputError(f"the algorithm's solution should be a genome of the shapes {shapes}")
    return Search(own)


def _with_params(params: Any, settings: AlgorithmSettings) -> Any:
    numbers = [key for key, value in vars(params).items() if np.shape(value) == ()]
    numbers = [key for key in numbers if not isinstance(getattr(params, key), dict)]
    for key in settings.params.keys() - numbers:
        hint = suggest(key, numbers) if numbers else "it has none"
        raise InputError(f"unknown key 'algorithm.params.{key}'; {hint}")
    return params.replace(**settings.params)
