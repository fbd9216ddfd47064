"""The fixed layer after the network, which the paper calls the basal ganglia."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.forage.robot import Action, is_turn
from jaxcoevo.forage.rules import InstinctRules


def fixation_probability(rules: InstinctRules, generation: ArrayLike) -> Array:
    """How often a chosen *signal* becomes a random action while training."""
    return rules.fixation_probability * jnp.maximum(0, 1 - generation / rules.fixation_generations)


@episodes_last
def apply_instincts(
    rules: InstinctRules,
    choice: Array,
    at_food: Array,
    stalled_decisions: Array,
    anti_fixation: Array,
    chance: Array,
) -> Array:
    """Return the robots' actions, [2]. The first rule that fires wins.

    `stalled_decisions`, [2], counts consecutive stalled decisions, this one included.
    `anti_fixation` is that rule's probability, and `chance`, [2], is uniform in [0, 1).
    """
    choice, chance = materialise((choice, chance))
    recruit = jnp.where(at_food, rules.recruit_probability, 0.0)
    growth = rules.assist_growth * jnp.maximum(0, stalled_decisions - rules.assist_patience)
    limit = jnp.maximum(rules.assist_limit, rules.assist_probability)
    needs_help = (stalled_decisions > 0) & (is_turn(choice) | ~rules.assist_needs_turn)
    assist = jnp.where(needs_help, jnp.minimum(limit, rules.assist_probability + growth), 0.0)

    # One draw serves all three rules: each takes its share of what the earlier ones left.
    unforced = (1 - recruit) * (1 - assist)
    scrambled = jnp.where(choice == Action.SIGNAL, unforced * anti_fixation, 0.0)
    position = chance / jnp.where(scrambled > 0, scrambled, 1.0)
    random_action = jnp.minimum(position * rules.fixation_actions, rules.fixation_actions - 1)
    action = jnp.where(chance < scrambled, random_action.astype(choice.dtype), choice)
    return materialise(jnp.where(chance >= unforced, int(Action.SIGNAL), action))
