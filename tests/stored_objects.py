"""The objects that the stored run `custom` was made with. Never change what they compute."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp

from jaxcoevo.forage.worlds.grid import GridWorld


class Foggy(GridWorld):
    name: ClassVar[str] = "foggy"

    def observe(self, key, rules, scene, bodies):
        pose, proximity = super().observe(key, rules, scene, bodies)
        return pose, proximity * (proximity > 0.5)


class Leaky(nn.Module):
    def initial_memory(self):
        return jnp.zeros(2)

    @nn.compact
    def __call__(self, memory, inputs):
        memory = 0.5 * memory + nn.tanh(nn.Dense(2)(inputs))
        return memory, nn.Dense(5)(memory)


def nearness(episode):
    return -episode.setting.scene.food_distance(episode.pose).sum()
