"""One episode in any world: `Task.reset`, `Task.think` and `Task.step`."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.aliases import PyTree, Values
from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.forage.controllers import CONTROLLERS, GRUController, Pair, PairTeam
from jaxcoevo.forage.fitness import Fitness, Move, reward, shares
from jaxcoevo.forage.instincts import apply_instincts
from jaxcoevo.forage.robot import ACTION_SPEC, INPUTS, ROBOTS, Action, partner
from jaxcoevo.forage.rule_sets import RuleChoice, make_rules
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Arena, Scene, sample_scene, sample_starts
from jaxcoevo.forage.senses import sense
from jaxcoevo.forage.stall import Stall, initial_stall, update_stall
from jaxcoevo.forage.worlds import make_world
from jaxcoevo.forage.worlds.base import Motion, World
from jaxcoevo.robots.catalogue import ControllerChoice
from jaxcoevo.robots.controllers import Network
from jaxcoevo.robots.engines.base import count_steps, first_steps, random_words
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.specs import NO_CHOICE


class Outcome(struct.PyTreeNode):
    """What has happened so far. Steps are the world's own."""

    arrival: Array  # [2], the step, from 0, at which each robot reached the food, or -1
    stalled_steps: Array  # [2], before arrival
    # [2, 2], both robots pooled, by whether it had arrived, then whether its partner had signalled
    stalls: Array  # decisions that began stalled, but for the episode's last
    releases: Array  # those of them that ended not stalled
    steps: Array  # [], how many the episode has lasted
    fitness: Fitness
    finite: Array  # [], False if the world or a network gave a NaN or an infinity

    def success(self, steps: ArrayLike) -> Array:
        """Whether each robot arrived within `steps`, [..., 2]. A non-finite episode fails."""
        return (self.arrival >= 0) & (self.arrival < steps) & self.finite[..., None]

    @property
    def searching_steps(self) -> Array:
        """Each robot's steps before arrival, [..., 2]."""
        arrived = self.arrival >= 0
        return arrived * self.arrival + ~arrived * self.steps[..., None]

    @property
    def returns(self) -> Array:
        """Each robot has the pair's fitness, [..., 2]."""
        return jnp.stack([self.fitness.total] * ROBOTS, axis=-1)

    @property
    def metrics(self) -> dict[str, Array]:
        success = (self.arrival >= 0) & self.finite[..., None]
        return vars(self.fitness) | {"success_a": success[..., 0], "success_b": success[..., 1]}


class Setting(struct.PyTreeNode):
    """What is fixed when an episode begins."""

    key: Array
    scene: Scene
    budget: Array  # in the world's steps
    swapped: Array  # whether brain A drives the second body
    anti_fixation: Array  # that instinct's probability
    friction: Array | None = None  # in place of the surface's


class Episode(struct.PyTreeNode):
    """The state of one episode. Leaves with a robot axis have it first, in the order A, B."""

    setting: Setting
    bodies: PyTree  # the world's own state
    pose: Pose
    inputs: Array  # [2, 11], what the controllers see next
    action: Array  # [2], the last, after the instincts
    stall: Stall
    stalled_decisions: Array  # [2], in a row, the coming one included
    credited: Array  # [2], the first decision whose last step was at the food, or -1
    decisions: Array
    outcome: Outcome
    done: Array

    @property
    def scene(self) -> Scene:
        return self.setting.scene

    @property
    def marks(self) -> dict[str, Array]:
        return {
            "signalling": self.action == Action.SIGNAL,
            "stalled": self.stall.stalled,
            "arrived": self.outcome.arrival >= 0,
        }

    @property
    def terminated(self) -> Array:
        return (self.credited >= 0).all(axis=-1)


class Task(struct.PyTreeNode):
    """Two robots foraging, in one world under one set of rules. It is a pytree.

    Observation: `episode.inputs`, [2, 11]. Action: each network's choice, [2], an `Action`, which
    the instincts may overrule. Reward: `episode.outcome.fitness`, summed so far. An episode is done
    when both robots are credited with the food, the budget is spent, or a value is not finite.

    >>> from jaxcoevo.forage import load_arena
    >>> task, key = make_task("grid"), jax.random.key(0)
    >>> episode = jax.jit(task.reset)(key, load_arena("u_shape"), steps=100)
    >>> pair, memory = task.random_pair(key), task.initial_memory()
    >>> memory, choice = jax.jit(task.think)(pair, memory, episode.inputs)
    >>> int(jax.jit(task.step)(episode, choice).outcome.steps)
    1
    """

    world: World
    rules: Rules
    controller: Network = struct.field(pytree_node=False, default=GRUController())

    def change(self, **sections: Values) -> Self:
        """Return a copy with unchecked changes of rule: `task.change(senses={"muted": True})`."""
        return self.replace(rules=self.rules.change(**sections))

    @jax.jit
    def random_pair(self, key: Array) -> Pair:
        """Draw both robots' parameters."""
        example = self.controller.initial_memory(), jnp.zeros(INPUTS), self.rules.network
        draw = jax.vmap(lambda key: dict(self.controller.init(key, *example).get("params", {})))
        return draw(jax.random.split(key))

    @property
    def team(self) -> PairTeam:
        return PairTeam(self.controller, ACTION_SPEC, (0, 1), (self.rules.network,))

    def initial_memory(self) -> Array:
        """Both controllers' state at the start of an episode, [2, hidden]."""
        return self.team.initial_memory()

    def think(self, pair: Pair, memory: Array, inputs: Array) -> tuple[Array, Array]:
        """Run both controllers: return their next memory and their choices, [2]."""
        return jax.vmap(self.team.act)(pair, memory, inputs)

    def reset(
        self,
        key: Array,
        arena: Arena,
        steps: ArrayLike,
        start: Pose | None = None,
        swapped: ArrayLike = False,
        anti_fixation: ArrayLike = 0.0,
        friction: Array | None = None,
    ) -> Episode:
        """Begin an episode of at most `steps` of the world's steps, from `start` or a drawn one.

        `friction` replaces the surface's, in `planar` and `mjx`.
        """
        key_scene, key_starts, key_rays, key = jax.random.split(key, 4)
        scene = sample_scene(key_scene, arena, self.rules.arena)
        if start is None:
            start = sample_starts(key_starts, arena, scene, self.rules.arena)
        start = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), start)
        budget = jnp.asarray(steps, jnp.int32)
        swapped = jnp.logical_xor(swapped, self.rules.arena.reverse_order)
        setting = Setting(key, scene, budget, swapped, jnp.float32(anti_fixation), friction)
        bodies = self.world.reset(scene, _reorder(setting.swapped, start))
        action = jnp.full(2, int(Action.FORWARD), jnp.int32)
        pose, inputs = self._look(key_rays, setting, bodies, action, jnp.zeros(2))
        stall, never, zero = (
            initial_stall(self.rules.stall),
            jnp.full(2, -1, jnp.int32),
            jnp.int32(0),
        )
        nothing = Fitness(*jnp.zeros(4, jnp.float32))
        none = jnp.zeros((2, 2), jnp.int32)
        outcome = Outcome(
            never, jnp.zeros(2, jnp.int32), none, none, zero, nothing, jnp.array(True)
        )
        return Episode(
            setting=setting,
            bodies=bodies,
            pose=pose,
            inputs=inputs,
            action=action,
            stall=stall,
            stalled_decisions=stall.stalled.astype(jnp.int32),
            credited=never,
            decisions=zero,
            outcome=outcome,
            done=budget <= 0,
        )

    def step(self, episode: Episode, choice: Array) -> Episode:
        """Play one decision. An episode that is done stays as it is."""
        return self.advance(episode, choice)[0]

    def advance(self, episode: Episode, choice: Array) -> tuple[Episode, Fitness, Array]:
        """`step`, what that decision earned, and each robot's share of its total."""
        setting, scene = episode.setting, episode.setting.scene
        key_chance, key_world, key_rays = (
            jax.random.fold_in(setting.key, 3 * episode.decisions + use) for use in range(3)
        )
        words = random_words(key_chance, ROBOTS)
        chance_instincts, chance_signal = (
            half.astype(jnp.float32) * 2.0**-16 for half in (words >> 16, words & 0xFFFF)
        )
        action = apply_instincts(
            self.rules.instincts,
            jnp.asarray(choice, jnp.int32),
            scene.at_food(episode.pose.x, episode.pose.y),
            episode.stalled_decisions,
            setting.anti_fixation,
            chance_instincts,
        )
        world: Any = self.world
        if setting.friction is not None:
            world = world.replace(surface=world.surface.replace(friction=setting.friction))
        bodies, motion = world.step(
            key_world, self.rules, scene, episode.bodies, _reorder(setting.swapped, action)
        )
        pose, inputs = self._look(key_rays, setting, bodies, action, chance_signal)
        # The key is left out: it does not change, and only plain arrays can join an episode axis.
        before = episode.replace(setting=setting.replace(key=None))
        moved = before.replace(bodies=bodies, pose=pose, inputs=inputs, action=action)
        after, earned, each = _settle(self.rules, before, moved, motion, choice)
        return after.replace(setting=setting), earned, each

    def _look(
        self, key: Array, setting: Setting, bodies: PyTree, action: Array, chance: Array
    ) -> tuple[Pose, Array]:
        seen = self.world.observe(key, self.rules, setting.scene, bodies)
        pose, proximity = _reorder(setting.swapped, seen)
        signalling = action == Action.SIGNAL
        return pose, sense(self.rules.senses, setting.scene, pose, proximity, signalling, chance)


def make_task(
    world: str | World = "planar",
    rules: RuleChoice = "default",
    surface: str = "slippery",
    controller: ControllerChoice = "gru",
) -> Task:
    """Build a task from names, checking them, or from a world and a Flax module of your own.

    `rules` may also be a table, as in a config file.
    """
    built = make_world(world, surface)
    return Task(built, make_rules(rules, built.name), CONTROLLERS.make(controller))


@episodes_last
def _reorder[T](swapped: Array, values: T) -> T:
    """Between the brains' order and the bodies', either way."""
    return materialise(select(swapped, partner(values), values))


@episodes_last
def _settle(
    rules: Rules, old: Episode, new: Episode, motion: Motion, choice: Array
) -> tuple[Episode, Fitness, Array]:
    """Record the move from `old` to `new`: arrival, stall, fitness and the end."""
    setting, outcome = old.setting, old.outcome
    motion = materialise(select(setting.swapped, partner(motion), motion))

    # The budget may run out within a decision; the steps past it count for nothing.
    steps = jnp.clip(setting.budget - outcome.steps, 1, motion.steps)
    at_food = motion.at_food & first_steps(steps)
    first = outcome.steps + count_steps(~at_food & (at_food - 1))
    arrival = jnp.where((outcome.arrival < 0) & (at_food > 0), first, outcome.arrival)
    at_last_step = at_food > first_steps(steps - 1)
    credited = jnp.where((old.credited < 0) & at_last_step, old.decisions, old.credited)
    finite = jnp.isfinite(new.pose.x + new.pose.y + new.pose.yaw) & (choice != NO_CHOICE)
    arrival, credited, finite = materialise((arrival, credited, finite))
    after = outcome.replace(
        arrival=arrival,
        steps=outcome.steps + steps,
        finite=finite[0] & finite[1],
    )

    stall, stalled = update_stall(rules.stall, old.stall, old.pose, new.pose, motion, arrival >= 0)
    stall, stalled = materialise((stall, stalled))
    searching = jnp.where(arrival >= 0, arrival, after.steps) - outcome.steps
    stalled_steps = outcome.stalled_steps + count_steps(stalled & first_steps(searching.clip(0)))

    both_credited = (credited[0] >= 0) & (credited[1] >= 0)
    done = both_credited | (after.steps >= setting.budget) | ~after.finite
    to_spare = (setting.budget - after.steps) * (1 / motion.steps)
    trajectory = new.action, old.pose, new.pose, old.inputs, new.inputs
    move = Move(*trajectory, stall.stalled, credited, credited > old.credited, to_spare, done)
    move = move.replace(chose_signal=(choice == Action.SIGNAL) & (new.action == Action.SIGNAL))
    earned = reward(rules.fitness, setting.scene, move)
    began_stalled = old.stall.stalled & ~done
    conditions = outcome.arrival >= 0, partner(old.action == Action.SIGNAL)
    after = after.replace(
        stalled_steps=stalled_steps,
        stalls=outcome.stalls + _tally(began_stalled, *conditions),
        releases=outcome.releases + _tally(began_stalled & ~stall.stalled, *conditions),
        fitness=jax.tree.map(jnp.add, outcome.fitness, earned),
    )
    new = new.replace(
        stall=stall,
        stalled_decisions=jnp.where(stall.stalled, old.stalled_decisions + 1, 0),
        credited=credited,
        decisions=old.decisions + 1,
        outcome=after,
        done=done,
    )
    each, nothing = shares(rules.fitness, setting.scene, move), jax.tree.map(jnp.zeros_like, earned)
    return select(old.done, (old, nothing, jnp.zeros_like(each)), (new, earned, each))


def _tally(events: Array, arrived: Array, signalled: Array) -> Array:
    """Count the two robots' events, [2], into a table, [arrived, signalled]."""
    either = jnp.array([False, True])[:, None, None]
    each = (events & (arrived == either[:, None]) & (signalled == either)).astype(jnp.int32)
    return each[:, :, 0] + each[:, :, 1]
