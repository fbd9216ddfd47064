"""Programs that evolve by playing Tron against each other. `docs/tron.md` is the guide."""

from jaxcoevo.tron.game import Game, observe, reset, step
from jaxcoevo.tron.matches import TronScorer, play, record, tournament
from jaxcoevo.tron.program import Program, crossover, random_programs
from jaxcoevo.tron.text import ROBOT_510006, from_text, load_program, save_program, to_text

# These bring in pandas, SciPy and matplotlib, which would triple the time to import.
lazy from jaxcoevo.tron.animation import replay
lazy from jaxcoevo.tron.replication.comparing import measure_conditions
lazy from jaxcoevo.tron.replication.report import study_page
lazy from jaxcoevo.tron.replication.study import stored_job, study, sweep

__all__ = [
    "ROBOT_510006",
    "Game",
    "Program",
    "TronScorer",
    "crossover",
    "from_text",
    "load_program",
    "measure_conditions",
    "observe",
    "play",
    "random_programs",
    "record",
    "replay",
    "reset",
    "save_program",
    "step",
    "stored_job",
    "study",
    "study_page",
    "sweep",
    "to_text",
    "tournament",
]
