"""What a domain hands over to be run."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxcoevo.arrays import take
from jaxcoevo.evolve import EvolutionState, Scorer, choose_champions, initial_state, next_generation


class Ending(NamedTuple):
    """What a run leaves, besides its metrics."""

    champions: list[str]  # each seed's, as a file's text
    fitness: np.ndarray  # [seeds]
    tables: Mapping[str, pd.DataFrame]  # by file name; each has a column `seed`


class Process(Protocol):
    """Generations of some seeds. A state is a pytree of arrays with a field `generation`."""

    def blank(self, seeds: list[int]) -> Any:
        """A first state's shapes and types, found without computing it."""

    def start(self, seeds: list[int]) -> Any: ...

    def advance(self, state: Any) -> tuple[Any, dict[str, Any]]:
        """Return the next state and its generation's metrics, each [seeds]."""

    def finish(self, state: Any) -> Ending: ...


@dataclasses.dataclass(frozen=True)
class Job:
    """A process, and what its run folder records."""

    domain: str
    label: str
    config: dict[str, Any]  # all that decides the results: first_seed, seeds, generations and more
    process: Process
    tile: int | None = None
    # The values of keys that an older folder's config lacks.
    implied: dict[str, Any] = dataclasses.field(default_factory=dict)
    founder: str | None = None  # the checkpoint that all seeds start from, as a file's text
    may_change: Collection[str] = ()  # keys of the config, besides seeds and generations
    working_bytes: int = 0  # what a generation needs beyond its copies of the state

    @property
    def seeds(self) -> list[int]:
        first = self.config["first_seed"]
        return list(range(first, first + self.config["seeds"]))


@dataclasses.dataclass(frozen=True)
class Evolution:
    """The loop of `jaxcoevo.evolve`, as a `Process`."""

    make_search: Callable[[], tuple[Any, Any]]  # the algorithm and its params; it may compile
    score: Scorer
    found: Callable[[jax.Array], Any]  # each seed's first population, from seeds [seeds]
    serialise: Callable[[Any, int], str]  # a champion and its seed, as a file's text
    champion_rounds: int = 0
    measure: Callable[[EvolutionState], dict[str, Any]] = lambda state: {}  # more metrics
    tabulate: Callable[[EvolutionState], dict[str, pd.DataFrame]] = lambda state: {}

    @functools.cached_property
    def search(self) -> tuple[Any, Any]:
        return self.make_search()

    def blank(self, seeds: list[int]) -> EvolutionState:
        return jax.eval_shape(functools.partial(self._first, self.search, seeds))

    def start(self, seeds: list[int]) -> EvolutionState:
        return self._first(self.search, seeds)

    def advance(self, state: EvolutionState) -> tuple[EvolutionState, dict[str, Any]]:
        state, metrics = next_generation(*self.search, self.score, state)
        return state, jax.device_get(metrics) | self.measure(state)

    def finish(self, state: EvolutionState) -> Ending:
        genomes, fitness = jax.device_get(
            choose_champions(self.search[0], self.score, state, self.champion_rounds)
        )
        texts = [self.serialise(take(genomes, i), s) for i, s in enumerate(state.seeds.tolist())]
        return Ending(texts, fitness, self.tabulate(state))

    def _first(self, search: tuple[Any, Any], seeds: list[int]) -> EvolutionState:
        array = jnp.array(seeds, jnp.int32)
        return initial_state(*search, array, self.found(array))
