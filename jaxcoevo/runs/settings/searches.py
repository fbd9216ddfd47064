"""Turn a run's settings into the algorithm that the loop runs, for genomes of any domain."""

import functools
from collections.abc import Callable
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxcoevo.aliases import Genome, PyTree, Table
from jaxcoevo.errors import InputError
from jaxcoevo.evolve.loop import Algorithm
from jaxcoevo.inputs import suggest
from jaxcoevo.runs.hardware.memory import size_of
from jaxcoevo.runs.settings.evolution import (
    GA,
    OURS,
    SHAPINGS,
    AlgorithmSettings,
    PopulationSettings,
    plain_name,
)
from jaxcoevo.runs.settings.unread import Unread, unread_if

# evosax is slow to import, and starts JAX's back end.
lazy from jaxcoevo.evolve.algorithms import (
    ALGORITHMS,
    NATURAL,
    Evosax,
    Search,
    arguments_of,
    make_algorithm,
    population_of,
)
lazy from jaxcoevo.evolve.ga import ElitistGA

_SMALL_STATE = 2**24  # bytes; below it, no algorithm's work takes much memory

Blank = Callable[[], Genome]  # returns a genome; it keys a cache, so define it at module level


def make_search(
    settings: PopulationSettings, blank: Blank, custom: Evosax = None
) -> tuple[Algorithm, PyTree]:
    """Return the algorithm and its params. `custom` is a user's evosax object."""
    if custom is not None:
        return _adopt(custom, blank), _with_params(custom.default_params, settings.algorithm)
    if settings.algorithm.name == GA:
        return _ga(settings.population, blank), settings.ga.params(settings.population)
    chosen = tuple(settings.algorithm.model_dump(exclude={"params"}).items())
    search, params = _named(chosen, settings.population, blank)
    return search, _with_params(params, settings.algorithm)


def unread_by_algorithm(
    settings: PopulationSettings, blank: Blank, custom: Evosax, has_start: bool
) -> Unread:
    """The keys of `PopulationSettings` that a run does not read."""
    name = "your algorithm" if custom is not None else settings.algorithm.name
    targeting, _ = SHAPINGS.get(name, (False, False))
    mutation, ranks = ("mutation_probability", "mutation_std"), ("elites", "parents")
    unread = (
        unread_if(name != "partners", f"{name} has no partners", "partners")
        | unread_if(name not in SHAPINGS, f"{name} is not NSGA-II", "nsga2")
        | unread_if(not targeting, f"{name} has no goals", "nsga2", "goals", "averaging", "raising")
        | unread_if(name in SHAPINGS, f"{name} selects by tournament", "ga", *ranks)
        | unread_if(not settings.ga.mutation_probability, "nothing mutates", "ga", "mutation_std")
        | unread_if(has_start, "the run starts from a checkpoint", "ga", "initial_std")
        | unread_if(not has_start, "the run starts from no checkpoint", "ga", "checkpoint_std")
    )
    if name in OURS:
        keys = AlgorithmSettings.model_fields.keys() - {"name"}
        reason = f"{name} is not one of evosax's, and its mutations are set under ga"
        return unread | unread_if(True, reason, "algorithm", *keys)
    search, params = cast("tuple[Search, PyTree]", make_search(settings, blank, custom))
    centred = f"{name} is centred on the checkpoint itself"
    unread |= unread_if(has_start and search.initial_members == 1, centred, "ga", "checkpoint_std")
    if custom is None:
        unread |= _unread_by_evosax(settings.algorithm, search, params)
    takes = "params" if "algorithm.std" in unread else "std"
    reason = f"{name} takes algorithm.{takes}" if custom is None else f"{name} has its own settings"
    return unread | unread_if(True, reason, "ga", *mutation, *ranks)


def _unread_by_evosax(settings: AlgorithmSettings, search: Search, params: PyTree) -> Unread:
    name = _evosax_name(settings.name)
    taken, read = arguments_of(name), _params_read(search, params) if settings.params else None
    scheduled, stepped = "std_schedule" in taken, "optimizer" in taken
    starts = hasattr(params, "std_init") and "std_init" not in settings.params
    sized = scheduled or starts or "sampling_fn" in taken
    adam = stepped and name not in NATURAL
    idle = [key for key in settings.params if key not in (read or ())]
    return (
        unread_if(not sized, f"{name} has only algorithm.params", "algorithm.std")
        | unread_if(not stepped, f"{name} has no optimiser", "algorithm.learning_rate")
        | unread_if(not adam, f"{name} does not use Adam", "algorithm.weight_decay")
        | unread_if(not (scheduled or stepped), f"{name} has no schedule", "algorithm.half_life")
        | unread_if(idle, f"{name} never reads it", "algorithm.params", *idle)
    )


def _params_read(search: Search, params: PyTree) -> set[str]:
    """Those on which the traced generations depend. evosax's `Params` have fields to spare."""

    def generations(params: PyTree, initial: Genome, fitness: jax.Array) -> PyTree:
        def generation(state: PyTree, _: None) -> tuple[PyTree, Genome]:
            asked, state = search.ask(key, state, params)
            return search.tell(key, asked, fitness, state, params)[0], asked

        key = jax.random.key(0)
        return jax.lax.scan(generation, search.init(key, initial, fitness, params), length=2)[1]

    program = jax.make_jaxpr(generations)(params, *_blank_generation(search)).jaxpr
    _, used = dce_jaxpr(program, [True] * len(program.outvars))
    paths = [path for path, _ in jax.tree.leaves_with_path(params)]
    return {path[0].name for path, is_used in zip(paths, used, strict=False) if is_used}


def working_bytes(search: PyTree, params: PyTree) -> int:
    """What one seed's evosax algorithm needs beyond its state, by the compiler's own account."""

    def generation(key: jax.Array, state: PyTree, params: PyTree, fitness: jax.Array) -> PyTree:
        asked, state = search.ask(key, state, params)
        return search.tell(key, asked, fitness, state, params)[0]

    key, (initial, fitness) = jax.random.key(0), _blank_generation(search)
    state = jax.eval_shape(search.init, key, initial, fitness, params)
    if size_of(state) < _SMALL_STATE:
        return 0
    program = jax.jit(generation).lower(key, state, params, fitness).compile()
    return getattr(program.memory_analysis(), "temp_size_in_bytes", 0)


def _blank_generation(search: Search) -> tuple[Genome, PyTree]:
    """The shapes of a population and of its fitness."""

    def each(leaf: PyTree) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((search.population_size, *np.shape(leaf)), jnp.float32)

    return jax.tree.map(each, search.algorithm.solution), each(0.0)


def settings_of(custom: Evosax) -> Table:
    """The settings that a user's evosax object stands for."""
    if not all(hasattr(custom, name) for name in ("ask", "tell", "population_size")):
        raise InputError(
            f"algorithm: should be a name, a table or an evosax object (got {custom!r:.40})"
        )
    name = f"{type(custom).__module__}.{type(custom).__qualname__}"
    return {"algorithm": {"name": name}, "population": population_of(custom)}


# These are cached since an algorithm keys JAX's compiled programs, which runs then share.
@functools.cache
def _ga(population: int, blank: Blank) -> Algorithm:
    return ElitistGA(population, blank())


@functools.cache
def _named(
    chosen: tuple[tuple[str, Any], ...], population: int, blank: Blank
) -> tuple[Algorithm, PyTree]:
    options = dict(chosen)
    name = _evosax_name(options.pop("name"))
    try:
        algorithm, params = make_algorithm(name, population, blank(), **options)
    except (AssertionError, ValueError) as error:  # how evosax refuses a size
        raise InputError(f"{name} cannot use a population of {population}: {error}") from None
    if (search := Search(algorithm)).population_size != population:
        raise InputError(f"{name} needs an even population, not {population}")
    return search, params


def _evosax_name(given: str) -> str:
    if (name := {plain_name(name): name for name in ALGORITHMS}.get(plain_name(given))) is None:
        raise InputError(f"unknown algorithm {given!r}; {suggest(given, [*OURS, *ALGORITHMS])}")
    return name


def _adopt(custom: Evosax, blank: Blank) -> Algorithm:
    if (shapes := jax.tree.map(np.shape, blank())) != jax.tree.map(np.shape, custom.solution):
        raise InputError(f"the algorithm's solution should be a genome of the shapes {shapes}")
    return Search(custom)


def _with_params(params: PyTree, settings: AlgorithmSettings) -> PyTree:
    numbers = [key for key, value in vars(params).items() if np.shape(value) == ()]
    numbers = [key for key in numbers if not isinstance(getattr(params, key), dict)]
    for key in settings.params.keys() - numbers:
        hint = suggest(key, numbers) if numbers else "it has none"
        raise InputError(f"unknown key 'algorithm.params.{key}'; {hint}")
    return params.replace(**settings.params)
