"""A one-bit signal between any number of robots, and the interventions that test its worth."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.robots.geometry import Pose, length
from jaxcoevo.robots.sensors import bearing


class Channel(struct.PyTreeNode):
    """All are traced, so an intervention needs no other program."""

    decay_length: float  # m, over which the strength falls to 1/e
    muted: bool = False  # nothing arrives
    shuffled: bool = False  # what arrives seems to come from a random bearing
    forced: bool = False  # every robot is heard, whether it sends or not, and even if muted


class Reception(NamedTuple):
    """What each robot gets from the nearest sender. Leaves are [robots]."""

    heard: Array  # where it is False, the others mean nothing
    bearing: Array  # as a share of a half turn
    strength: Array  # 1 at no distance


def receive(channel: Channel, pose: Pose, sending: Array, chance: Array) -> Reception:
    """`sending` and `chance` are [robots]. `chance` is uniform in [0, 1), and serves `shuffled`."""
    audible = (sending & jnp.logical_not(channel.muted)) | channel.forced

    def neighbour(shift: int) -> tuple[Array, Array, Array, Array]:
        heard, x, y = (_rolled(values, shift) for values in (audible, pose.x, pose.y))
        return heard, length(x - pose.x, y - pose.y), x, y

    nearest = neighbour(1)
    for other in map(neighbour, range(2, len(sending))):
        nearest = select(other[0] & (~nearest[0] | (other[1] < nearest[1])), other, nearest)
    heard, distance, x, y = nearest
    return Reception(
        heard & (len(sending) > 1),
        jnp.where(channel.shuffled, 2 * chance - 1, bearing(pose, x, y)),
        jnp.exp(-distance / channel.decay_length),
    )


def _rolled(values: Array, shift: int) -> Array:
    # For two robots that is a reversal, which a CPU does faster.
    return values[::-1] if len(values) == 2 else jnp.roll(values, shift, axis=0)
