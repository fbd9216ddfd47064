"""Fitness, as four components that are kept apart."""

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.arrays.lanes import materialise
from jaxcoevo.forage.robot import Action, is_turn, partner
from jaxcoevo.forage.rules import FitnessRules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.robots.geometry import Pose, greater, length

FITNESS_FLOOR = 0.1
COMPONENTS = ("navigation", "stall", "social", "terminal")


class Fitness(struct.PyTreeNode):
    """What the pair has earned, both robots together."""

    navigation: Array
    stall: Array
    social: Array
    terminal: Array

    @property
    def total(self) -> Array:
        return self.navigation + self.stall + self.social + self.terminal


class Move(struct.PyTreeNode):
    """One decision, as fitness sees it. Leaves are [2] unless noted."""

    action: Array
    before: Pose
    after: Pose
    inputs_before: Array  # [2, 11]
    inputs_after: Array  # [2, 11]
    stalled: Array  # after the move
    credited: Array  # the decision at which the robot was first seen at the food, or -1
    arrives: Array  # whether this is that decision
    to_spare: Array  # [], the decisions that are left of the budget
    last: Array  # [], whether the episode ends here
    chose_signal: Array | bool = False  # the network did, and not only an instinct


def reward(rules: FitnessRules, scene: Scene, move: Move) -> Fitness:
    """Return what one decision earns."""
    *each, terminal = _unweighted(rules, scene, move)
    return _weighted(rules, *(part[0] + part[1] for part in each), terminal)


def shares(rules: FitnessRules, scene: Scene, move: Move) -> Array:
    """Each robot's part of that, [2]. They halve the prize at the end."""
    *each, terminal = _unweighted(rules, scene, move)
    return _weighted(rules, *each, terminal / 2).total


def _weighted(rules: FitnessRules, *parts: Array) -> Fitness:
    weights = (getattr(rules, f"{name}_weight") for name in COMPONENTS)
    return Fitness(*map(jnp.multiply, weights, parts, strict=True))


def _unweighted(rules: FitnessRules, scene: Scene, move: Move) -> tuple[Array, ...]:
    arrived = move.credited >= 0
    progress = materialise(scene.food_distance(move.before) - scene.food_distance(move.after))
    searching = rules.progress * progress + rules.reversing * (move.action == Action.REVERSE)
    navigation = jnp.where(arrived, 0.0, searching) + _front(rules, scene, move)
    navigation += jnp.where(move.arrives, rules.arrival + rules.early_arrival * move.to_spare, 0.0)
    stall = jnp.where(move.stalled & ~arrived, rules.stalled, 0.0)
    social = _social(rules, move, progress) - rules.signal_cost * move.chose_signal
    terminal = jnp.where(move.last, _terminal(rules, move.credited), 0.0)
    return materialise((navigation, stall, social, terminal))


def closing(before: Pose, after: Pose) -> Array:
    """How far each robot closed on where its partner is after the move, [2]."""
    other = partner(after)
    was, now = (length(pose.x - other.x, pose.y - other.y) for pose in (before, after))
    return was - now


def _front(rules: FitnessRules, scene: Scene, move: Move) -> Array:
    rays = jnp.where(rules.front_after_move, move.inputs_after, move.inputs_before)
    blocked = greater(rays[:, 7], greater(rays[:, 0], rays[:, 1])) > rules.front_threshold
    counts = rules.front_at_food | ~scene.at_food(move.before.x, move.before.y)
    forward = jnp.where(move.action == Action.FORWARD, rules.front_forward, 0.0)
    earned = jnp.where(is_turn(move.action), rules.front_turning, forward)
    return jnp.where(blocked & counts, earned, 0.0)


def _social(rules: FitnessRules, move: Move, progress: Array) -> Array:
    arrived, signalling = move.credited >= 0, move.action == Action.SIGNAL
    closed = closing(move.before, move.after) - jnp.where(rules.rescue_net_of_food, progress, 0.0)
    rescued = ~arrived & partner(arrived & signalling) & (closed > rules.rescue_distance)
    waiting = jnp.where(signalling, rules.waiting_signalling, rules.waiting_silent)
    return jnp.where(arrived & ~partner(arrived), waiting, jnp.where(rescued, rules.rescue, 0.0))


def _terminal(rules: FitnessRules, credited: Array) -> Array:
    gap = jnp.abs(credited[0] - credited[1])
    prize = rules.both_arrived + rules.gap_rate * (rules.gap_horizon - gap)
    prize *= jnp.where(gap < rules.gap_limit, 1.0, rules.late_factor)
    return jnp.where((credited[0] >= 0) & (credited[1] >= 0), prize, rules.failed)
