"""When a robot counts as stalled, and when it is released."""

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays.trigonometry import cos_sin, wrap
from jaxcoevo.forage.rules import StallRules
from jaxcoevo.forage.worlds.base import Motion
from jaxcoevo.robots.engines.base import count_steps, first_steps
from jaxcoevo.robots.geometry import Pose


class Stall(struct.PyTreeNode):
    """Each leaf is [2]."""

    stalled: Array
    history: Array  # uint32: bit k is set if the sample k ago was stuck


def initial_stall(rules: StallRules) -> Stall:
    return Stall(jnp.full(2, rules.at_start, bool), jnp.zeros(2, jnp.uint32))


def update_stall(
    rules: StallRules, stall: Stall, before: Pose, after: Pose, motion: Motion, arrived: Array
) -> tuple[Stall, Array]:
    """Follow one decision; also return a mask, [2], of the steps in which each robot was stalled.

    `arrived`, [2], is judged after the decision.
    """
    if rules.criterion == "distance":
        mask = jnp.zeros_like(motion.stuck)
        for step in range(motion.steps):
            stall = _sample(rules, stall, (motion.stuck >> step) & 1)
            mask |= jnp.uint32(stall.stalled) << step
    else:
        stall = _sample(rules, stall, _fell_short(rules, before, after, motion))
        mask = jnp.where(stall.stalled, first_steps(motion.steps), jnp.uint32(0))
    return stall.replace(stalled=stall.stalled & (rules.after_arrival | ~arrived)), mask


def _sample(rules: StallRules, stall: Stall, stuck: Array) -> Stall:
    history = (stall.history << 1) | stuck

    def free_among_last(samples: int) -> Array:
        return ~history << (32 - jnp.uint32(samples))

    needed = jnp.where(rules.strict_release, rules.window, rules.free_needed)
    released = count_steps(free_among_last(rules.window)) >= needed
    return Stall((free_among_last(rules.onset) == 0) | (stall.stalled & ~released), history)


def _fell_short(rules: StallRules, before: Pose, after: Pose, motion: Motion) -> Array:
    cos, sin = cos_sin(before.yaw)
    advance = (after.x - before.x) * cos + (after.y - before.y) * sin
    turning = motion.commanded_turn != 0
    achieved = jnp.where(turning, wrap(after.yaw - before.yaw), advance)
    commanded = jnp.where(turning, motion.commanded_turn, motion.commanded_advance)
    return achieved * commanded < rules.command_share * commanded**2
