"""The paper's GRU and its reflexes, an MLP, and two baselines."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.forage.robot import (
    ACTION_SPEC,
    BEARING,
    INPUTS,
    ODOUR,
    RAYS,
    ROBOTS,
    SIGNAL,
    THROTTLES,
    Action,
)
from jaxcoevo.forage.rules import DEFAULT, NetworkRules
from jaxcoevo.robots.catalogue import ControllerSet
from jaxcoevo.robots.controllers import (
    GRU,
    HIDDEN_SIZE,
    MLP,
    Controller,
    Network,
    Shapes,
    Weights,
    dot,
)
from jaxcoevo.robots.teams import Team, blank_genome

_FILTER_THRESHOLD = 0.05
_FILTER_PENALTY = 30.0
_BEACON_BONUS = 20.0
_READ_OUTS = {"w_out", "b_out", "w_res", "w2", "b2"}  # a GRU's and an MLP's

# Both robots' parameters: each leaf is [2, ...], A then B.
type Pair = Weights


class GRUController(GRU):
    """The paper's network. Its direct path is strong in the open, and weak near a wall.

    Its parameters are named and shaped as in the authors' checkpoints.
    """

    hidden_size: int = HIDDEN_SIZE
    inputs: int = INPUTS
    outputs: int = len(Action)

    def direct(self, inputs: Array, weights: Array, *extras: NetworkRules) -> Array:
        (rules,) = extras
        boost = jnp.where(jnp.arange(INPUTS) == SIGNAL, rules.social_boost, 1.0)
        gain = jnp.where(_near_wall(inputs, rules), rules.wall_gain, rules.gain)
        return gain * dot(inputs, boost[:, None] * weights)


class MLPController(MLP):
    """Its parameters are named as in the authors' files."""

    hidden_size: int = HIDDEN_SIZE
    inputs: int = INPUTS
    outputs: int = len(Action)


class BraitenbergController(Controller):
    """Senses drive two wheels directly, and it takes the move nearest to theirs. It is mute."""

    @property
    def shapes(self) -> Shapes:
        return {"w_wheels": (INPUTS, 2), "b_wheels": (2,)}

    @nn.compact
    def __call__(self, memory: Array, inputs: Array, rules: NetworkRules) -> tuple[Array, Array]:
        weights, bias = self.weights()
        moves = np.float32(THROTTLES / np.linalg.norm(THROTTLES, axis=1, keepdims=True))
        logits = dot(dot(inputs, weights) + bias, jnp.asarray(moves.T))
        return memory, jnp.where(jnp.arange(len(Action)) == Action.SIGNAL, -1e6, logits)


class RandomController(Controller):
    """Every action is equally likely. Its random numbers are a hash of all that it has seen."""

    @property
    def shapes(self) -> Shapes:
        return {}

    def __call__(self, memory: Array, inputs: Array, rules: NetworkRules) -> tuple[Array, Array]:
        seen = jax.lax.bitcast_convert_type(jnp.float32(inputs[BEARING]), jnp.uint32)
        key = jax.random.fold_in(jax.random.key(jnp.int32(memory[0])), seen)
        state = jax.random.key_data(key)[0] >> 8  # a 32-bit float holds 24 bits exactly
        return jnp.float32(state)[None], jax.nn.one_hot(state % len(Action), len(Action))


def braitenberg_pair() -> Pair:
    """Two vehicles that steer towards the food and away from what is near. Nothing is evolved."""
    leftwards = np.zeros(INPUTS, np.float32)
    leftwards[[0, 1, 2, 6, 7, BEARING]] = -6, -6, -1, 1, 4, 4
    brain = {"w_wheels": np.outer(leftwards, np.array([-1, 1], "f4")), "b_wheels": np.ones(2, "f4")}
    return {name: np.stack([weights] * 2) for name, weights in brain.items()}


CONTROLLERS = ControllerSet(
    INPUTS,
    len(Action),
    {
        "gru": GRUController,
        "mlp": MLPController,
        "braitenberg": lambda _: BraitenbergController(),
        "random": lambda _: RandomController(),
    },
    extras=(DEFAULT.network,),
)


class PairTeam(Team):
    """The two robots. Its one extra is the network's rules, which add reflexes to the choice."""

    def think(self, brain: Weights, memory: Array, inputs: Array) -> tuple[Array, Array, PyTree]:
        (rules,), (memory, logits) = self.extras, self.outputs(brain, memory, inputs)
        if not isinstance(self.controller, GRUController):
            applies = jnp.logical_not(rules.gru_only)
            rules = rules.replace(
                social_filter=rules.social_filter & applies, beacon=rules.beacon & applies
            )
        return memory, logits, choose(logits, inputs, rules)


def choose(logits: Array, inputs: Array, rules: NetworkRules) -> Array:
    """One robot's choice: the argmax after the social filter and the beacon, or `NO_CHOICE`."""
    hears = jnp.abs(inputs[SIGNAL]) > _FILTER_THRESHOLD
    filtered = rules.social_filter & _near_wall(inputs, rules) & hears
    beckons = rules.beacon & (inputs[ODOUR] > rules.beacon_odour)
    scores = list(logits)
    scores[Action.FORWARD] -= _FILTER_PENALTY * filtered
    scores[Action.SIGNAL] += _BEACON_BONUS * beckons
    return ACTION_SPEC.decode(scores)


def blank_pair(controller: Network | None = None) -> Pair:
    """A pair whose weights are all 0, for the paper's controller unless another is given."""
    return blank_genome(controller or GRUController(), ROBOTS)


def can_swap_turns(pair: Pair) -> bool:
    return bool(pair.keys() & _READ_OUTS)


def swap_turns(pair: Pair) -> Pair:
    """Exchange the networks' *left* and *right*, which carries a published 2D pair into 3D."""
    order = [Action.FORWARD, Action.RIGHT, Action.LEFT, Action.REVERSE, Action.SIGNAL]
    if not can_swap_turns(pair):
        raise InputError("only a GRU's or an MLP's turns can be swapped")
    return pair | {name: pair[name][..., order] for name in pair.keys() & _READ_OUTS}


def _near_wall(inputs: Array, rules: NetworkRules) -> Array:
    return jax.tree.reduce(jnp.logical_or, [inputs[ray] > rules.near_wall for ray in range(RAYS)])
