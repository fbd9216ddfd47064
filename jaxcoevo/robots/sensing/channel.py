"""A bit, a symbol or a vector between robots, and the interventions that test its worth."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.noise import normals, strides, uniforms
from jaxcoevo.arrays.trigonometry import cos_sin
from jaxcoevo.robots.geometry import Pose, length
from jaxcoevo.robots.neighbours import gather, nearest
from jaxcoevo.robots.sensing.bearings import bearing

MAX_CONTENT = 16

_STRIDES = strides(3 + MAX_CONTENT)


class Channel(struct.PyTreeNode):
    """All but the message's size are traced, so an intervention needs no other program."""

    decay_length: float = 1.0  # m, over which the strength falls to 1/e
    muted: bool = False  # nothing arrives
    shuffled: bool = False  # what arrives seems to come from a random bearing
    forced: bool = False  # every robot is heard, whether it sends or not, and even if muted
    range: float = math.inf  # m
    # These two act in `transmit`.
    # The chance that a bit is flipped or a symbol drawn anew, or the spread added to a vector.
    noise: float = 0.0
    delay: int = 1  # a bit that is sent in decision t is an input of decision t + delay; at most 32
    cost: float = 0.0  # what a task takes from a robot's reward for sending
    # What a signal carries, in a `Task`: one of so many symbols, or so many numbers, or nothing.
    symbols: int = struct.field(pytree_node=False, default=0)
    vector: int = struct.field(pytree_node=False, default=0)

    @property
    def size(self) -> int:
        return self.symbols or self.vector


class Reception(NamedTuple):
    """What each robot gets from the nearest sender. Leaves are [robots]."""

    heard: Array  # where it is False, the others mean nothing
    bearing: Array  # as a share of a half turn
    strength: Array  # 1 at no distance
    distance: Array
    sender: Array  # its number


def receive(channel: Channel, pose: Pose, sending: Array, chance: Array) -> Reception:
    """`sending` and `chance` are [robots]. `chance` is uniform in [0, 1), and serves `shuffled`."""
    audible = (sending & jnp.logical_not(channel.muted)) | channel.forced

    if len(sending) == 2:
        heard, x, y = audible[::-1], pose.x[::-1], pose.y[::-1]
        sender = jnp.zeros(heard.shape, jnp.int32).at[0].set(1)
    else:
        ((sender, heard),) = nearest(pose.x, pose.y, audible, 1)
        x, y = materialise(gather((pose.x, pose.y), sender))
    distance = length(x - pose.x, y - pose.y)
    return Reception(
        heard & (distance <= channel.range),
        jnp.where(channel.shuffled, 2 * chance - 1, bearing(pose, x, y)),
        jnp.exp(-distance / channel.decay_length),
        distance,
        sender,
    )


def transmit(channel: Channel, sent: Array, sending: Array, chance: Array) -> tuple[Array, Array]:
    """Delay each robot's bit, and perhaps flip it; return the new `sent`, and what to `receive`.

    `sent` is a uint32 for each robot, and is 0 at first. `chance` is uniform in [0, 1).
    """
    sent = sent << 1 | sending
    due = (sent >> jnp.uint32(channel.delay - 1) & 1).astype(bool)
    return sent, due ^ (chance < channel.noise)


class Air(NamedTuple):
    """The messages that are under way."""

    sent: Array  # [robots], as `transmit` keeps them
    contents: Array  # [robots, delay, size], the latest first


@episodes_last
def exchange(
    channel: Channel, air: Air, pose: Pose, sending: Array, content: Array, words: Array
) -> tuple[Air, list[Array]]:
    """Send, and hear the nearest sender. `content` is [robots, size], and `words` are random.

    A robot hears whether a signal came, its bearing's sine and cosine, its strength, and what it
    carries: a symbol as one-hot, or a vector. All are 0 in silence.
    """
    chance, size = uniforms(words, _STRIDES[:3]), channel.size
    if channel.symbols:
        drawn = (chance[:, 2] * size).astype(jnp.int32)
        symbol = jnp.where(chance[:, 0] < channel.noise, drawn, content.argmax(axis=1))
        content = jnp.float32(symbol[:, None] == np.arange(size)[:, None])
    elif size:
        content += channel.noise * normals(words, _STRIDES[3 : 3 + size])[:, :size]
    contents = jnp.concatenate([content[:, None], air.contents[:, :-1]], axis=1)
    carrier = channel.replace(noise=0.0) if size else channel  # only a bare bit flips
    sent, due = transmit(carrier, air.sent, sending, chance[:, 0])
    got = materialise(receive(channel, pose, due, chance[:, 1]))
    parts = [jnp.ones_like(got.bearing), *cos_sin(jnp.pi * got.bearing)[::-1], got.strength]
    parts = [*(part[:, None] for part in parts), gather(contents[:, -1], got.sender)]
    return Air(sent, contents), [jnp.where(got.heard[:, None], part, 0.0) for part in parts]
