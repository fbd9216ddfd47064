"""How training episodes differ from the plain task, so that a pair does not fit one floor."""

from typing import Annotated, Self

import numpy as np
import pydantic
from pydantic import Field

from jaxcoevo.forage.scene import Arena
from jaxcoevo.inputs import NonNegative, Settings
from jaxcoevo.robots.geometry import Box

_FOOD_CLEARANCE = 0.05  # m, from obstacles and walls; a robot's centre can then reach the food

_Friction = Annotated[NonNegative, Field(le=1)]


class Randomise(Settings):
    """The keys of a config file's `randomise` table. Each is drawn afresh for every episode."""

    friction: tuple[_Friction, _Friction] | None = None  # the surface's, from least to most
    arena_shift: Annotated[NonNegative, Field(le=10)] = 0.0  # m, on each axis

    @pydantic.model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.friction and self.friction[0] > self.friction[1]:
            raise ValueError("randomise.friction is [least, most], in that order")
        return self


def shifting(arena: Arena, shift: float) -> Arena:
    """Return an arena whose obstacles and food each move by up to `shift` metres in an episode."""
    if not shift:
        return arena
    food, floor = arena.food_region, arena.floor

    def widen(centre: float, half: float, middle: float, reach: float) -> np.ndarray:
        inside = middle - reach + _FOOD_CLEARANCE, middle + reach - _FOOD_CLEARANCE
        low, high = np.clip([centre - half - shift, centre + half + shift], *inside)
        return np.array([low + high, high - low], np.float32) / 2

    x, half_width = widen(*map(float, (food.x, food.half_width, floor.x, floor.half_width)))
    y, half_height = widen(*map(float, (food.y, food.half_height, floor.y, floor.half_height)))
    return arena.replace(
        jitter=np.float32(arena.jitter + shift),
        food_region=Box(x, y, half_width, half_height),
        food_clearance=np.float32(max(float(arena.food_clearance), _FOOD_CLEARANCE)),
    )
