"""Programs that evolve by playing Tron against each other. `docs/tron.md` is the guide."""

from typing import TYPE_CHECKING

from jaxcoevo.lazy import on_demand
from jaxcoevo.tron.game import Game, observe, reset, step
from jaxcoevo.tron.matches import TronScorer, play, record, tournament
from jaxcoevo.tron.program import Program, crossover, random_programs
from jaxcoevo.tron.text import ROBOT_510006, from_text, load_program, save_program, to_text

if TYPE_CHECKING:
    from jaxcoevo.tron.animation import replay
    from jaxcoevo.tron.groups import study
    from jaxcoevo.tron.report import study_page

__all__ = [
    "ROBOT_510006",
    "Game",
    "Program",
    "TronScorer",
    "crossover",
    "from_text",
    "load_program",
    "observe",
    "play",
    "random_programs",
    "record",
    "replay",
    "reset",
    "save_program",
    "step",
    "study",
    "study_page",
    "to_text",
    "tournament",
]

__getattr__ = on_demand(__name__, replay="animation", study="groups", study_page="report")
