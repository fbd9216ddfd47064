"""Evolution over pytree genomes and their scores, for any domain. The GA is in `ga`."""

from jaxcoevo.evolve.champions import choose_champions
from jaxcoevo.evolve.keys import Purpose, stream
from jaxcoevo.evolve.loop import (
    EvolutionState,
    Scorer,
    Scores,
    Selection,
    Trial,
    initial_state,
    next_generation,
    run_generations,
)
from jaxcoevo.evolve.nsga2 import NSGA2, NSGA2Params
from jaxcoevo.evolve.operators import GAParams, recombine, scatter
from jaxcoevo.evolve.trainers import Partners, TrainerParams, TrainingSet

__all__ = [
    "NSGA2",
    "EvolutionState",
    "GAParams",
    "NSGA2Params",
    "Partners",
    "Purpose",
    "Scorer",
    "Scores",
    "Selection",
    "TrainerParams",
    "TrainingSet",
    "Trial",
    "choose_champions",
    "initial_state",
    "next_generation",
    "recombine",
    "run_generations",
    "scatter",
    "stream",
]
