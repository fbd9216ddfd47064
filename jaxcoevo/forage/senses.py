"""The controller's eleven inputs."""

import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.forage.rules import SenseRules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.sensing.bearings import bearing
from jaxcoevo.robots.sensing.channel import Channel, receive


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

    signal = hear(rules, pose, signalling, chance)
    has_compass = jnp.stack([rules.compass_a, rules.compass_b])
    compass = (
        jnp.where(has_compass, x, 0.0) for x in (bearing(pose, scene.food_x, scene.food_y), odour)
    )
    others = materialise([*compass, signal])
    inputs = jnp.concatenate([proximity, *(values[:, None] for values in others)], axis=1)
    return materialise(inputs.astype(jnp.float32))


def hear(
    rules: SenseRules, pose: Pose, signalling: Array, chance: Array, forced: bool = False
) -> Array:
    """Each robot's last input, [2]. If `forced`, its partner is heard whatever it does."""
    channel = Channel(rules.signal_length, rules.muted, rules.shuffled, forced)
    heard, angle, strength, *_ = receive(channel, pose, signalling, chance)
    cue = jnp.where(rules.hear_angle, angle, 1.0) * jnp.where(rules.hear_strength, strength, 1.0)
    return jnp.where(heard, cue, 0.0)
