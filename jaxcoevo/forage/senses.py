"""The controller's eleven inputs."""

import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last, stored
from jaxcoevo.arrays.trigonometry import arctan2, wrap
from jaxcoevo.forage.geometry import Pose, length, partner
from jaxcoevo.forage.rules import SenseRules
from jaxcoevo.forage.scene import Scene


@episodes_last
def sense(
    rules: SenseRules, scene: Scene, pose: Pose, proximity: Array, signalling: Array, chance: Array
) -> Array:
    """Return both robots' inputs, [2, 11]: eight rays, food bearing, odour and the signal.

    `proximity` is [2, 8]. `signalling`, [2], is whether each robot's last action was *signal*.
    `chance`, [2], is uniform in [0, 1) and serves the shuffled signal.
    """

    to_food = scene.food_distance(pose)
    odour_length = jnp.stack([rules.odour_length_a, rules.odour_length_b])
    odour = jnp.where(to_food <= rules.odour_range, jnp.exp(-to_food / odour_length), 0.0)

    signal = jnp.where(partner(signalling) & ~rules.muted, hear(rules, pose, chance), 0.0)
    others = stored([_bearing(pose, scene.food_x, scene.food_y), odour, signal])
    inputs = jnp.concatenate([proximity, *(values[:, None] for values in others)], axis=1)
    return stored(inputs.astype(jnp.float32))


def hear(rules: SenseRules, pose: Pose, chance: Array) -> Array:
    """The cue, [2]: what each robot's last input is if its partner signals."""
    other = partner(pose)
    angle = jnp.where(rules.shuffled, 2 * chance - 1, _bearing(pose, other.x, other.y))
    strength = jnp.exp(-length(other.x - pose.x, other.y - pose.y) / rules.signal_length)
    return jnp.where(rules.hear_angle, angle, 1.0) * jnp.where(rules.hear_strength, strength, 1.0)


def _bearing(pose: Pose, x: Array, y: Array) -> Array:
    return wrap(arctan2(y - pose.y, x - pose.x) - pose.yaw) / jnp.pi
