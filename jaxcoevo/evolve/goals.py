"""Targeting Unachieved Goals (Schrum and Miikkulainen, 2010): rest objectives that are ahead."""

import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike


class Goals(struct.PyTreeNode):
    """Each leaf is [objectives], and higher is better."""

    goal: Array
    average: Array  # of the parents' mean, weighted towards recent generations
    minimum: Array  # where the average starts from
    active: Array


def first_goals(goal: Array, minimum: Array) -> Goals:
    return Goals(goal, minimum, minimum, jnp.ones(len(goal), bool))


def update_goals(
    goals: Goals, mean: Array, best: Array, averaging: ArrayLike, raising: ArrayLike
) -> Goals:
    """Take in a generation's parents, by their mean and best score on each objective.

    An objective rests while both averages pass its goal. When all do, the goals rise by the share
    `raising` of their way to the best, and all are active again.
    """
    average = goals.average + averaging * (mean - goals.average)
    achieved = (average > goals.goal) & (mean > goals.goal)
    every = achieved.all()
    return goals.replace(
        goal=jnp.where(every, goals.goal + raising * (best - goals.goal), goals.goal),
        average=jnp.where(every, goals.minimum, average),
        active=every | ~achieved,
    )
