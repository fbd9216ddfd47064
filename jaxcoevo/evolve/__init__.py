"""Evolution over pytree genomes and their scores, for any domain."""

from jaxcoevo.evolve.ga import ElitistGA, GAParams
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

__all__ = [
    "ElitistGA",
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
    "stream",
]
