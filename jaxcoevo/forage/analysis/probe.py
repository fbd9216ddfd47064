"""A task that takes notes on its episodes, and can switch the cue on or off within one.

An episode is forked by playing it twice from one key. The two are the same until a decision that
is drawn among the eligible ones; from there one robot hears its partner in one, and nothing in the
other. No state is copied, so this works in every world.
"""

import enum
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.forage.controllers import PairTeam
from jaxcoevo.forage.episode import Episode, Outcome, Task
from jaxcoevo.forage.fitness import Fitness, closing
from jaxcoevo.forage.robot import INPUTS, ROBOTS, SIGNAL, Action, is_turn, partner
from jaxcoevo.forage.rules import SenseRules
from jaxcoevo.forage.senses import hear
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.engines.base import random_words

FORK_DECISIONS = 16  # how long a fork lasts: a second in physics

_FORK_CHANCE = 1 / 8  # at each eligible decision, so that long stalls are sampled past their onset
_FORK_DRAWS = 2**30  # apart from the episode's own keys


class ForkWhen(enum.IntEnum):
    NEVER = 0
    STALLED = 1
    PARTNER_ARRIVED = 2


class Notes(NamedTuple):
    """Counts of decisions before arrival. The robot is the last axis of each."""

    cued: Array  # [stalled, 2]: with a signal in the inputs
    action_changed: Array  # those in which the network, without it, would have chosen otherwise
    left: Array  # [2]
    right: Array
    turn_runs: Array  # [2], unbroken runs of one turn
    waited: Array  # [stalled, signalled, 2]: with the partner at the food
    approach: Array  # over those, metres closed on the partner less metres closed on the food


class Fork(NamedTuple):
    """What became of the robot whose cue was set. Each is [2], and 0 for the other robot."""

    robot: Array
    decisions: Array
    freed_at_once: Array  # not stalled after the first decision
    freed: Array  # not stalled after some decision
    approach: Array


class ProbeOutcome(Outcome):
    """An outcome with a probe's notes."""

    notes: Notes
    fork: Fork


class _ProbeTeam(PairTeam):
    """Its action is the choice, and what that would have been without the signal."""

    def think(self, brain: Weights, memory: Array, inputs: Array) -> tuple[Array, Array, PyTree]:
        *_, if_deaf = super().think(brain, memory, inputs * (jnp.arange(INPUTS) != SIGNAL))
        memory, logits, choice = super().think(brain, memory, inputs)
        return memory, logits, (choice, if_deaf)


class Probe(Task):
    """Its outcomes are `ProbeOutcome`s. Until it forks, an episode is the plain task's."""

    fork_when: int = 0  # a `ForkWhen`
    cue_on: bool = False

    @property
    def team(self) -> PairTeam:
        return _ProbeTeam(**vars(super().team))

    def reset(self, *args: Any, **options: Any) -> Episode:
        episode = super().reset(*args, **options)
        no, none, zero = (jnp.zeros(2, kind) for kind in (bool, jnp.int32, jnp.float32))
        split, table = jnp.stack([none] * 2), jnp.zeros((2, 2, 2), jnp.int32)
        notes = Notes(split, split, none, none, none, table, jnp.float32(table))
        fork = Fork(no, none, no, no, zero)
        return episode.replace(
            outcome=ProbeOutcome(**vars(episode.outcome), notes=notes, fork=fork)
        )

    def advance(self, episode: Episode, choice: PyTree) -> tuple[Episode, Fitness, Array]:
        (new, earned, shares), setting = super().advance(episode, choice[0]), episode.setting
        key = jax.random.fold_in(setting.key, _FORK_DRAWS + episode.decisions)
        last_start = setting.budget - FORK_DECISIONS * self.world.steps_per_decision
        plan = _Plan(
            self.rules.senses, self.fork_when, self.cue_on, last_start, random_words(key, ROBOTS)
        )
        old, now = (
            each.replace(setting=setting.replace(key=None), bodies=None) for each in (episode, new)
        )
        notes, fork, inputs, done = _observe(plan, old, now, choice[0] != choice[1])
        outcome = new.outcome.replace(notes=notes, fork=fork)
        return new.replace(outcome=outcome, inputs=inputs, done=done), earned, shares


class _Plan(struct.PyTreeNode):
    senses: SenseRules
    when: int
    cue_on: bool
    last_start: Array  # the last step at which a whole fork still fits in the budget
    words: Array  # [2], random


@episodes_last
def _observe(
    plan: _Plan, old: Episode, new: Episode, action_changed: Array
) -> tuple[Notes, Fork, Array, Array]:
    scene, so_far = old.scene, cast(ProbeOutcome, old.outcome)
    progress = scene.food_distance(old.pose) - scene.food_distance(new.pose)
    approach = closing(old.pose, new.pose) - progress
    notes = jax.tree.map(jnp.add, so_far.notes, _note(old, new, action_changed, approach))
    fork = _follow(so_far.fork, new.stall.stalled, approach)
    fork = fork._replace(robot=fork.robot | _begins(plan, fork, new))

    chance, silent = (plan.words & 0xFFFF) * 2.0**-16, jnp.zeros_like(fork.robot)
    cue = hear(plan.senses, new.pose, silent, chance, forced=plan.cue_on)
    forced = fork.robot[:, None] & (jnp.arange(INPUTS) == SIGNAL)[:, None]
    done = new.done | (fork.decisions[0] + fork.decisions[1] >= FORK_DECISIONS)
    after = notes, fork, jnp.where(forced, cue[:, None], new.inputs), done
    return select(old.done, (so_far.notes, so_far.fork, old.inputs, old.done), after)


def _note(old: Episode, new: Episode, action_changed: Array, approach: Array) -> Notes:
    def by(condition: Array, events: Array) -> Array:
        return jnp.stack([events & ~condition, events & condition])

    searching, stalled = old.outcome.arrival < 0, old.stall.stalled
    cued = searching & (old.inputs[:, SIGNAL] != 0)
    waited = by(stalled, by(partner(old.action == Action.SIGNAL), searching & ~partner(searching)))
    return Notes(
        cued=by(stalled, cued),
        action_changed=by(stalled, cued & action_changed),
        left=searching & (new.action == Action.LEFT),
        right=searching & (new.action == Action.RIGHT),
        turn_runs=searching & is_turn(new.action) & (new.action != old.action),
        waited=waited,
        approach=jnp.where(waited, approach, 0.0),
    )


def _follow(fork: Fork, stalled: Array, approach: Array) -> Fork:
    free = fork.robot & ~stalled
    return fork._replace(
        decisions=fork.decisions + fork.robot,
        freed_at_once=fork.freed_at_once | (free & (fork.decisions == 0)),
        freed=fork.freed | free,
        approach=fork.approach + jnp.where(fork.robot, approach, 0.0),
    )


def _begins(plan: _Plan, fork: Fork, new: Episode) -> Array:
    searching = new.outcome.arrival < 0
    eligible = (plan.when == ForkWhen.STALLED) & new.stall.stalled
    eligible |= (plan.when == ForkWhen.PARTNER_ARRIVED) & ~partner(searching)
    eligible &= searching & ~new.done & (new.outcome.steps <= plan.last_start)
    drawn = eligible & (plan.words < jnp.uint32(_FORK_CHANCE * 2**32))
    wins = ~partner(drawn) | (plan.words < partner(plan.words))
    return drawn & wins & ~(fork.robot[0] | fork.robot[1])
