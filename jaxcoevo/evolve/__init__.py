"""Evolution over pytree genomes and their scores, for any domain. The GA is in `ga`."""

from jaxcoevo.evolve.keys import Purpose, stream
from jaxcoevo.evolve.loop import (
    EvolutionState,
    Scorer,
    Scores,
    Trial,
    choose_champions,
    initial_state,
    next_generation,
    run_generations,
)
from jaxcoevo.evolve.operators import GAParams, scatter

__all__ = [
    "EvolutionState",
    "GAParams",
    "Purpose",
    "Scorer",
    "Scores",
    "Trial",
    "choose_champions",
    "initial_state",
    "next_generation",
    "run_generations",
    "scatter",
    "stream",
]
