"""Two robots that evolve to find food and signal to each other. `docs/library.md` is the guide."""

from jaxcoevo.forage.arenas import load_arena
from jaxcoevo.forage.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from jaxcoevo.forage.conformance import check_world
from jaxcoevo.forage.controller import Action, GRUController, blank_pair, swap_turns
from jaxcoevo.forage.controllers import BraitenbergController, MLPController, RandomController
from jaxcoevo.forage.episode import Episode, Outcome, Task, make_task
from jaxcoevo.forage.evaluation import Evaluation, evaluate
from jaxcoevo.forage.geometry import Pose
from jaxcoevo.forage.play import episode_keys, record, rollout
from jaxcoevo.forage.rules import Rules, make_rules
from jaxcoevo.forage.scene import Arena, Scene
from jaxcoevo.forage.scoring import make_scorer
from jaxcoevo.forage.training import evolve, stored_job
from jaxcoevo.forage.worlds.base import Motion, World

# These bring in pandas, SciPy and matplotlib, which would triple the time to import.
lazy from jaxcoevo.forage.analysis import analyse
lazy from jaxcoevo.forage.crossing import cross_play
lazy from jaxcoevo.forage.replays import replay
lazy from jaxcoevo.forage.sweeping import sweep
lazy from jaxcoevo.forage.transfer import study
lazy from jaxcoevo.forage.transfer_report import study_page

__all__ = [
    "Action",
    "Arena",
    "BraitenbergController",
    "Checkpoint",
    "Episode",
    "Evaluation",
    "GRUController",
    "MLPController",
    "Motion",
    "Outcome",
    "Pose",
    "RandomController",
    "Rules",
    "Scene",
    "Task",
    "World",
    "analyse",
    "blank_pair",
    "check_world",
    "cross_play",
    "episode_keys",
    "evaluate",
    "evolve",
    "load_arena",
    "load_checkpoint",
    "make_rules",
    "make_scorer",
    "make_task",
    "record",
    "replay",
    "rollout",
    "save_checkpoint",
    "stored_job",
    "study",
    "study_page",
    "swap_turns",
    "sweep",
]
