"""Evolve a Flax module of your own, with the whole of evolution under one `jit`."""

import flax.linen as nn
import jax
import jax.numpy as jnp

import jaxcoevo
from jaxcoevo import evolve, forage

jaxcoevo.setup()
from jaxcoevo.evolve.ga import ElitistGA  # noqa: E402 (it starts JAX, so it follows `setup`)

controller = nn.Sequential([nn.Dense(8), nn.tanh, nn.Dense(5)])  # 11 senses to 5 actions
task = forage.make_task("grid", {"training": {"episodes": 8}}, controller=controller)
score = forage.make_scorer(task, [forage.load_arena("random_obstacles")])
ga, params = ElitistGA(32, forage.blank_pair(task.controller)), evolve.GAParams()


@jax.jit
def train(seeds: jax.Array) -> tuple[evolve.EvolutionState, dict[str, jax.Array]]:
    keys = jax.vmap(lambda seed: jax.random.split(jax.random.key(seed), 32))(seeds)
    state = evolve.initial_state(ga, params, seeds, jax.vmap(jax.vmap(task.random_pair))(keys))
    return evolve.run_generations(ga, params, score, state, generations=40)


state, metrics = train(jnp.arange(2))  # each metric is [generations, seeds]
champions, fitness = evolve.choose_champions(ga, score, state, rounds=0)
print("A's success in each seed:", metrics["success_a"][0], "to", metrics["success_a"][-1])
