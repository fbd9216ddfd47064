"""Recruitment's settings, and what the commands need to know of it."""

from typing import Annotated, Literal

from pydantic import Field

from jaxcoevo.aliases import Values
from jaxcoevo.experiments.tasks import TaskMaker
from jaxcoevo.inputs import Count, NonNegative, Number, Positive, Probability
from jaxcoevo.recruit.env import VERSION, Recruit
from jaxcoevo.recruit.robot import EPUCK
from jaxcoevo.robots.arenas import WALL_THICKNESS, surveyed
from jaxcoevo.robots.engines.catalogue import make_engine
from jaxcoevo.robots.making.arenas import make_arena
from jaxcoevo.robots.sensing.channel import Channel
from jaxcoevo.runs.settings.unread import Unread, unread_if

# The side between the walls' inner faces, in metres, and an episode's decisions.
ARENAS = {"small": (1.0, 900), "big": (1.5, 1350)}


def make_env(
    world: str = "kinematic",
    arena: Literal["small", "big"] = "small",
    compass: bool = False,
    food_radius: Annotated[Number, Field(ge=0.02, le=0.3)] = 0.1,
    muted: bool = False,
    shuffled: bool = False,
    signal_range: Positive = 10.0,
    signal_noise: Probability = 0.0,
    signal_delay: Annotated[Count, Field(le=32)] = 2,
    signal_cost: NonNegative = 0.0,
) -> Recruit:
    """The defaults are the published ones. Lengths are in metres, and the delay in decisions."""
    engine = make_engine(world, EPUCK)
    side, decisions = ARENAS[arena]
    layout = surveyed(make_arena(side + WALL_THICKNESS), EPUCK.reach)
    channel = Channel(
        muted=muted,
        shuffled=shuffled,
        range=signal_range,
        noise=signal_noise,
        delay=signal_delay,
        cost=signal_cost,
    )
    return Recruit(
        engine, layout, channel, food_radius, decisions * EPUCK.steps_per_decision, compass
    )


def _unread(settings: Values) -> Unread:
    heard = "shuffled", "signal_range", "signal_noise", "signal_delay"
    return unread_if(settings["muted"], "the signal is muted", "task", *heard)


TASK = TaskMaker(
    make_env,
    "recruit",
    version=VERSION,
    defaults={"population": 48, "shared_brain": True},
    main_metric="on_food",
    flat_genomes={
        1872: {"compass": True},
        1785: "is of the basal-ganglia variant, which is left out",
    },
    unread=_unread,
)
