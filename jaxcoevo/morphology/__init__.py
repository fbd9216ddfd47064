"""Bodies that evolve without a task (TAME). `docs/morphology.md` is the guide."""

from jaxcoevo.morphology.body import Body, Limb, load_body
from jaxcoevo.morphology.kinds import KINDS, Kind
from jaxcoevo.morphology.model import random_hills, save_mjcf, to_mjcf
from jaxcoevo.morphology.primitives import simulate
from jaxcoevo.morphology.settings import PPOSettings
from jaxcoevo.morphology.variation import mutate, random_body
lazy from jaxcoevo.morphology.drawing import replay
lazy from jaxcoevo.morphology.ppo import evaluate_body
lazy from jaxcoevo.morphology.replication.report import study_page

# These bring in pandas, SciPy and matplotlib, which would triple the time to import.
lazy from jaxcoevo.morphology.replication.study import stored_job, study, sweep
lazy from jaxcoevo.morphology.replication.testing import measure_conditions

__all__ = [
    "KINDS",
    "Body",
    "Kind",
    "Limb",
    "PPOSettings",
    "evaluate_body",
    "load_body",
    "measure_conditions",
    "mutate",
    "random_body",
    "random_hills",
    "replay",
    "save_mjcf",
    "simulate",
    "stored_job",
    "study",
    "study_page",
    "sweep",
    "to_mjcf",
]
