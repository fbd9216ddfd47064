"""A one-bit signal between any number of robots, and the interventions that test its worth."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays import select
from jaxcoevo.robots.geometry import Pose, length, rolled
from jaxcoevo.robots.sensors import bearing


class Channel(struct.PyTreeNode):
    """All are traced, so an intervention needs no other program."""

    decay_length: float = 1.0  # m, over which the strength falls to 1/e
    muted: bool = False  # nothing arrives
    shuffled: bool = False  # what arrives seems to come from a random bearing
    forced: bool = False  # every robot is heard, whether it sends or not, and even if muted
    range: float = math.inf  # m
    # These two act in `transmit`.
    noise: float = 0.0  # the chance that a bit is flipped
    delay: int = 1  # a bit that is sent in decision t is an input of decision t + delay; at most 32
    cost: float = 0.0  # what a task takes from a robot's reward for sending


class Reception(NamedTuple):
    """What each robot gets from the nearest sender. Leaves are [robots]."""

    heard: Array  # where it is False, the others mean nothing
    bearing: Array  # as a share of a half turn
    strength: Array  # 1 at no distance
    distance: Array


def receive(channel: Channel, pose: Pose, sending: Array, chance: Array) -> Reception:
    """`sending` and `chance` are [robots]. `chance` is uniform in [0, 1), and serves `shuffled`."""
    audible = (sending & jnp.logical_not(channel.muted)) | channel.forced

    def neighbour(shift: int) -> tuple[Array, Array, Array, Array]:
        heard, x, y = (rolled(values, shift) for values in (audible, pose.x, pose.y))
        return heard, length(x - pose.x, y - pose.y), x, y

    nearest = neighbour(1)
    for other in map(neighbour, range(2, len(sending))):
        nearest = select(other[0] & (~nearest[0] | (other[1] < nearest[1])), other, nearest)
    heard, distance, x, y = nearest
    return Reception(
        heard & (len(sending) > 1) & (distance <= channel.range),
        jnp.where(channel.shuffled, 2 * chance - 1, bearing(pose, x, y)),
        jnp.exp(-distance / channel.decay_length),
        distance,
    )


def transmit(channel: Channel, sent: Array, sending: Array, chance: Array) -> tuple[Array, Array]:
    """Delay each robot's bit, and perhaps flip it; return the new `sent`, and what to `receive`.

    `sent` is a uint32 for each robot, and is 0 at first. `chance` is uniform in [0, 1).
    """
    sent = sent << 1 | sending
    due = (sent >> jnp.uint32(channel.delay - 1) & 1).astype(bool)
    return sent, due ^ (chance < channel.noise)
