"""Bodies that evolve without a task (TAME). `docs/morphology.md` is the guide."""

from typing import TYPE_CHECKING

from jaxcoevo.lazy import on_demand
from jaxcoevo.morphology.body import Body, Limb, load_body
from jaxcoevo.morphology.kinds import KINDS, Kind
from jaxcoevo.morphology.model import random_hills, save_mjcf, to_mjcf
from jaxcoevo.morphology.primitives import simulate
from jaxcoevo.morphology.settings import PPOSettings
from jaxcoevo.morphology.variation import mutate, random_body

if TYPE_CHECKING:
    from jaxcoevo.morphology.comparison import study
    from jaxcoevo.morphology.drawing import replay
    from jaxcoevo.morphology.ppo import evaluate_body
    from jaxcoevo.morphology.report import study_page

__all__ = [
    "KINDS",
    "Body",
    "Kind",
    "Limb",
    "PPOSettings",
    "evaluate_body",
    "load_body",
    "mutate",
    "random_body",
    "random_hills",
    "replay",
    "save_mjcf",
    "simulate",
    "study",
    "study_page",
    "to_mjcf",
]

__getattr__ = on_demand(
    __name__, evaluate_body="ppo", replay="drawing", study="comparison", study_page="report"
)
