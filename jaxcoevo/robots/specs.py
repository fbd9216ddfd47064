"""What each robot of a task observes, and what it may do."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

NO_CHOICE = -1  # the discrete action of a network whose output is not finite


class Sense(NamedTuple):
    """A named part of an observation."""

    name: str
    size: int = 1
    low: float = 0.0
    high: float = 1.0
    heard: bool = False  # whether it comes from the channel. It is then 0 in silence


@dataclasses.dataclass(frozen=True)
class ObservationSpec:
    """One robot's inputs: its senses, end to end.

    >>> spec = ObservationSpec((Sense("proximity", 8), Sense("bearing", low=-1)))
    >>> spec.size, spec["bearing"]
    (9, slice(8, 9, None))
    """

    senses: tuple[Sense, ...]

    @property
    def size(self) -> int:
        return sum(sense.size for sense in self.senses)

    @property
    def bounds(self) -> np.ndarray:
        """The least and the most of each input, [2, size]."""
        ends = np.array([(sense.low, sense.high) for sense in self.senses], np.float32)
        return ends.repeat([sense.size for sense in self.senses], axis=0).T

    @property
    def heard(self) -> np.ndarray:
        """Which inputs come from the channel, [size]."""
        return np.repeat([s.heard for s in self.senses], [s.size for s in self.senses])

    def __contains__(self, name: str) -> bool:
        return any(sense.name == name for sense in self.senses)

    def __getitem__(self, name: str) -> slice:
        """Where a sense lies among the inputs."""
        index = [sense.name for sense in self.senses].index(name)
        first = sum(sense.size for sense in self.senses[:index])
        return slice(first, first + self.senses[index].size)


@dataclasses.dataclass(frozen=True)
class Discrete:
    """An action is the index of one of `names`. A network gives a logit for each."""

    names: tuple[str, ...]

    @property
    def outputs(self) -> int:
        return len(self.names)

    def decode(self, logits: Sequence[Array] | Array) -> Array:
        """The argmax, or `NO_CHOICE`."""
        # Written out, because a reduction over a few values does not vectorise across episodes.
        first, *others = scores = list(logits)
        choice, best = jnp.int32(0), first
        for action, score in enumerate(others, start=1):
            choice, best = jnp.where(score > best, action, choice), jnp.maximum(score, best)
        return jnp.where(jnp.isfinite(sum(scores)), choice, NO_CHOICE)


@dataclasses.dataclass(frozen=True)
class Continuous:
    """An action is a number from −1 to 1 for each of `names`."""

    names: tuple[str, ...]
    unused: int = 0  # further outputs that a published genome has

    @property
    def outputs(self) -> int:
        return len(self.names) + self.unused

    def decode(self, outputs: Array) -> Array:
        return jnp.tanh(outputs[: len(self.names)])


type ActionSpec = Discrete | Continuous
