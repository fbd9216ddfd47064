"""The settings of evolving and testing the robots of any task."""

from typing import Annotated

from pydantic import Field, StrictBool

from jaxcoevo.inputs import Count, Index
from jaxcoevo.robots.catalogue import ControllerChoice
from jaxcoevo.robots.controllers import HIDDEN_SIZE
from jaxcoevo.robots.scoring import FitnessFunction
from jaxcoevo.runs.settings.evolution import PopulationKeys, RunSettings, Tile

MAX_STEPS = 10_000_000
MAX_EPISODES = 10_000_000

Steps = Annotated[Count, Field(le=MAX_STEPS)]
Episodes = Annotated[Count, Field(le=MAX_EPISODES)]
HiddenSize = Annotated[Count, Field(le=256)]


class TeamSettings(RunSettings):
    """A run of robots."""

    controller: str = "gru"
    hidden_size: HiddenSize = HIDDEN_SIZE
    shared_brain: StrictBool = False
    tile: Tile | None = None
    keep_every: Annotated[Index | None, Field(description="10, and more in a long run")] = None


class TeamKeys(PopulationKeys, total=False):
    generations: int | None
    controller: ControllerChoice | None
    hidden_size: int | None
    shared_brain: bool | None
    tile: int | None
    keep_every: int | None
    fitness: FitnessFunction | None
