"""One episode in any world: `Task.reset`, `Task.think` and `Task.step`."""

from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.forage.controller import INPUTS, NO_CHOICE, Action, GRUController, Pair, choose
from jaxcoevo.forage.fitness import Fitness, Move, pay
from jaxcoevo.forage.geometry import Pose, partner, select
from jaxcoevo.forage.instincts import apply_instincts
from jaxcoevo.forage.lanes import episodes_last, stored
from jaxcoevo.forage.rules import RuleChoice, Rules, make_rules
from jaxcoevo.forage.scene import Arena, Scene, draw_scene, draw_starts
from jaxcoevo.forage.senses import sense
from jaxcoevo.forage.stall import Stall, initial_stall, update_stall
from jaxcoevo.forage.worlds import make_world
from jaxcoevo.forage.worlds.base import Motion, World


class Outcome(struct.PyTreeNode):
    """What has happened so far. Steps are the world's own."""

    arrival: Array  # [2], the step, from 0, at which each robot reached the food, or -1
    stalled_steps: Array  # [2], before arrival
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


class Setting(struct.PyTreeNode):
    """What is fixed when an episode begins."""

    key: Array
    scene: Scene
    budget: Array  # in the world's steps
    swapped: Array  # whether brain A drives the second body
    anti_fixation: Array  # that instinct's probability


class Episode(struct.PyTreeNode):
    """The state of one episode. Leaves with a robot axis have it first, in the order A, B."""

    setting: Setting
    bodies: Any  # the world's own state
    pose: Pose
    inputs: Array  # [2, 11], what the controllers see next
    action: Array  # [2], the last, after the instincts
    stall: Stall
    stalled_decisions: Array  # [2], in a row, the coming one included
    credited: Array  # [2], the first decision whose last step was at the food, or -1
    decisions: Array
    outcome: Outcome
    done: Array


class Task(struct.PyTreeNode):
    """Two robots foraging, in one world under one set of rules. It is a pytree.

    Observation: `episode.inputs`, [2, 11]. Action: each network's choice, [2], an `Action`, which
    the instincts may overrule. Reward: `episode.outcome.fitness`, summed so far. An episode is done
    when both robots are credited with the food, the budget is spent, or a value is not finite.

    >>> from jaxcoevo.forage import load_arena
    >>> task, key = make_task("grid"), jax.random.key(0)
    >>> episode = task.reset(key, load_arena("u_shape"), steps=100)
    >>> memory, choice = task.think(task.random_pair(key), task.initial_memory(), episode.inputs)
    >>> int(task.step(episode, choice).outcome.steps)
    1
    """

    world: World
    rules: Rules
    controller: GRUController = struct.field(pytree_node=False, default=GRUController())

    def change(self, **sections: Mapping[str, Any]) -> Self:
        """Return a copy with unchecked changes of rule: `task.change(senses={"muted": True})`."""
        return self.replace(rules=self.rules.change(**sections))

    def random_pair(self, key: Array) -> Pair:
        """Draw both robots' parameters."""
        example = self.controller.initial_memory(), jnp.zeros(INPUTS), self.rules.network
        keys = jax.random.split(key)
        return jax.vmap(lambda key: dict(self.controller.init(key, *example)["params"]))(keys)

    def initial_memory(self) -> Array:
        """Both controllers' state at the start of an episode, [2, hidden]."""
        return jnp.stack([self.controller.initial_memory()] * 2)

    def think(self, pair: Pair, memory: Array, inputs: Array) -> tuple[Array, Array]:
        """Run both controllers: return their next memory and their choices, [2]."""
        return jax.vmap(self.think_alone)(pair, memory, inputs)

    def think_alone(self, brain: Any, memory: Array, inputs: Array) -> tuple[Array, Array]:
        """`think` for one robot."""
        rules = self.rules.network
        outputs: Any = self.controller.apply({"params": brain}, memory, inputs, rules)
        memory, logits = outputs
        return memory.astype(jnp.float32), choose(logits, inputs, rules)

    def reset(
        self,
        key: Array,
        arena: Arena,
        steps: ArrayLike,
        start: Pose | None = None,
        swapped: ArrayLike = False,
        anti_fixation: ArrayLike = 0.0,
    ) -> Episode:
        """Begin an episode of at most `steps` of the world's steps, from `start` or a drawn one."""
        key_scene, key_starts, key_rays, key = jax.random.split(key, 4)
        scene = draw_scene(key_scene, arena, self.rules.arena)
        if start is None:
            start = draw_starts(key_starts, arena, scene, self.rules.arena)
        start = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.float32), start)
        budget = jnp.asarray(steps, jnp.int32)
        setting = Setting(key, scene, budget, jnp.asarray(swapped), jnp.float32(anti_fixation))
        bodies = self.world.reset(scene, _reorder(setting.swapped, start))
        action = jnp.full(2, int(Action.FORWARD), jnp.int32)
        pose, inputs = self._look(key_rays, setting, bodies, action, jnp.zeros(2))
        stall, never, zero = (
            initial_stall(self.rules.stall),
            jnp.full(2, -1, jnp.int32),
            jnp.int32(0),
        )
        nothing = Fitness(*jnp.zeros(4, jnp.float32))
        outcome = Outcome(never, jnp.zeros(2, jnp.int32), zero, nothing, jnp.array(True))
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
        setting, scene = episode.setting, episode.setting.scene
        key = jax.random.fold_in(setting.key, episode.decisions)
        key_chance, key_world, key_rays = jax.random.split(key, 3)
        chance_instincts, chance_signal = jax.random.uniform(key_chance, (2, 2), jnp.float32)
        action = apply_instincts(
            self.rules.instincts,
            jnp.asarray(choice, jnp.int32),
            scene.at_food(episode.pose.x, episode.pose.y),
            episode.stalled_decisions,
            setting.anti_fixation,
            chance_instincts,
        )
        bodies, motion = self.world.step(
            key_world, self.rules, scene, episode.bodies, _reorder(setting.swapped, action)
        )
        pose, inputs = self._look(key_rays, setting, bodies, action, chance_signal)
        # The key is left out: it does not change, and only plain arrays can join an episode axis.
        before = episode.replace(setting=setting.replace(key=None))
        moved = before.replace(bodies=bodies, pose=pose, inputs=inputs, action=action)
        return _settle(self.rules, before, moved, motion, choice).replace(setting=setting)

    def _look(
        self, key: Array, setting: Setting, bodies: Any, action: Array, chance: Array
    ) -> tuple[Pose, Array]:
        seen = self.world.observe(key, self.rules, setting.scene, bodies)
        pose, proximity = _reorder(setting.swapped, seen)
        signalling = action == Action.SIGNAL
        return pose, sense(self.rules.senses, setting.scene, pose, proximity, signalling, chance)


def make_task(
    world: str = "planar", rules: RuleChoice = "default", surface: str = "slippery"
) -> Task:
    """Build a task from names, checking them. `rules` may also be a table, as in a config file."""
    return Task(make_world(world, surface), make_rules(rules, world))


@episodes_last
def _reorder(swapped: Array, values: Any) -> Any:
    """Between the brains' order and the bodies', either way."""
    return stored(select(swapped, partner(values), values))


@episodes_last
def _settle(rules: Rules, old: Episode, new: Episode, motion: Motion, choice: Array) -> Episode:
    """Keep the books for the move from `old` to `new`: arrival, stall, fitness and the end."""
    setting, outcome = old.setting, old.outcome
    motion = stored(select(setting.swapped, motion.mirrored(), motion))
    steps = len(motion.at_food)

    # The budget may run out within a decision; the steps past it count for nothing.
    arrival, at_last_step = outcome.arrival, motion.at_food[0]
    for index, at_food in enumerate(motion.at_food):
        in_budget = outcome.steps + index < setting.budget
        arrival = jnp.where((arrival < 0) & at_food & in_budget, outcome.steps + index, arrival)
        at_last_step = jnp.where(in_budget, at_food, at_last_step)
    credited = jnp.where((old.credited < 0) & at_last_step, old.decisions, old.credited)
    finite = jnp.isfinite(new.pose.x + new.pose.y + new.pose.yaw) & (choice != NO_CHOICE)
    arrival, credited, finite = stored((arrival, credited, finite))
    after = outcome.replace(
        arrival=arrival,
        steps=jnp.minimum(outcome.steps + steps, setting.budget),
        finite=finite[0] & finite[1],
    )

    stall, stalled = update_stall(rules.stall, old.stall, old.pose, new.pose, motion, arrival >= 0)
    stall, stalled = stored((stall, stalled))
    searching = jnp.where(arrival >= 0, arrival, after.steps) - outcome.steps
    stalled_steps = sum(
        (stalled[index] & (index < searching) for index in range(steps)), outcome.stalled_steps
    )

    both_credited = (credited[0] >= 0) & (credited[1] >= 0)
    done = both_credited | (after.steps >= setting.budget) | ~after.finite
    move = Move(
        new.action, old.pose, new.pose, old.inputs, new.inputs, stall.stalled, credited, done
    )
    fitness = jax.tree.map(jnp.add, outcome.fitness, pay(rules.fitness, setting.scene, move))
    new = new.replace(
        stall=stall,
        stalled_decisions=jnp.where(stall.stalled, old.stalled_decisions + 1, 0),
        credited=credited,
        decisions=old.decisions + 1,
        outcome=after.replace(stalled_steps=stalled_steps, fitness=fitness),
        done=done,
    )
    return select(old.done, old, new)
