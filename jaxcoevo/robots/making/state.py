"""What a `Task` keeps of an episode."""

from typing import Any

import jax
from flax import struct
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.robots.arenas import Layout
from jaxcoevo.robots.geometry import Pose


class Outcome(struct.PyTreeNode):
    steps: Array
    finite: Array
    returns: Array  # [robots]
    means: dict[str, Array]  # of each measure, over the robots and the decisions
    finals: dict[str, Array]  # and over the robots, after the last decision

    @property
    def metrics(self) -> dict[str, Array]:
        return {**self.means, **{f"final_{name}": value for name, value in self.finals.items()}}


class TaskState(struct.PyTreeNode):
    """One episode, as a task's methods see it. Arrays have the robots first."""

    scene: Layout
    pose: Pose
    proximity: Array  # [robots, rays]: 1 at no distance, and 0 from the rays' range on
    action: Array  # [robots, actions], what each last did; 0 at first
    decisions: Array  # how many have been played
    seed: Array
    own: PyTree = None  # what `begin` and `update` return

    # The kit's own.
    budget: Any = None
    bodies: PyTree = None
    air: Any = None
    inputs: Any = None
    marks: Any = None
    outcome: Any = None
    terminated: Any = None

    @property
    def key(self) -> Array:
        """For random numbers. It is new for each method, at each decision."""
        return jax.random.fold_in(self.seed, self.decisions)

    @property
    def done(self) -> Array:
        return self.terminated | (self.outcome.steps >= self.budget) | ~self.outcome.finite


@episodes_last
def typed[T](values: T) -> T:
    """Arrays of 32 bits, whatever numbers they were."""
    return values
