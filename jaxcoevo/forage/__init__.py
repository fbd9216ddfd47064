"""Two robots that evolve to find food and signal to each other. `docs/library.md` is the guide."""

from jaxcoevo.forage.arenas import load_arena
from jaxcoevo.forage.checkpoint import (
    Checkpoint,
    load_checkpoint,
    load_checkpoints,
    save_checkpoint,
)
from jaxcoevo.forage.commands.conformance import check_world
from jaxcoevo.forage.commands.evaluation import Evaluation, evaluate
from jaxcoevo.forage.commands.training import evolve, stored_job, sweep
from jaxcoevo.forage.controllers import (
    BraitenbergController,
    GRUController,
    MLPController,
    RandomController,
    blank_pair,
    swap_turns,
)
from jaxcoevo.forage.env import record, rollout
from jaxcoevo.forage.episode import Episode, Outcome, Task, make_task
from jaxcoevo.forage.robot import Action
from jaxcoevo.forage.rule_sets import make_rules
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Arena, Scene
from jaxcoevo.forage.scoring import make_scorer
from jaxcoevo.forage.worlds.base import Motion, World
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.rollouts import episode_keys
from jaxcoevo.robots.scoring import Summed

# These bring in pandas, SciPy and matplotlib, which would triple the time to import.
lazy from jaxcoevo.forage.analysis import analyse
lazy from jaxcoevo.forage.analysis.crossing import cross_play
lazy from jaxcoevo.forage.commands.lineups import (
    communication,
    evaluate_many,
    measure_conditions,
    trace,
)
lazy from jaxcoevo.forage.commands.replays import replay
lazy from jaxcoevo.forage.replication.report import study_page
lazy from jaxcoevo.forage.replication.study import study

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
    "Summed",
    "Task",
    "World",
    "analyse",
    "blank_pair",
    "check_world",
    "communication",
    "cross_play",
    "episode_keys",
    "evaluate",
    "evaluate_many",
    "evolve",
    "load_arena",
    "load_checkpoint",
    "load_checkpoints",
    "make_rules",
    "make_scorer",
    "make_task",
    "measure_conditions",
    "record",
    "replay",
    "rollout",
    "save_checkpoint",
    "stored_job",
    "study",
    "study_page",
    "swap_turns",
    "sweep",
    "trace",
]
