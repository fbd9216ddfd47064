"""Score whole populations on their training episodes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.evolve.loop import Scores, Trial
from jaxcoevo.forage.controller import Action, Pair, as_pair
from jaxcoevo.forage.episode import Episode, Task
from jaxcoevo.forage.fitness import COMPONENTS, FITNESS_FLOOR
from jaxcoevo.forage.instincts import fixation_probability
from jaxcoevo.forage.play import default_tile, play_tile
from jaxcoevo.forage.scene import Arena, stack_arenas
from jaxcoevo.runs.hosts import map_tiles_over_hosts

# The matrices whose asymmetry is followed over the generations, and their columns in the metrics.
READ_OUTS = {"w_res": "asymmetry_w_res", "w_out": "asymmetry_w_out"}

_LEAST_NORM = 1e-12
_FRICTION_DRAW = 2**31 - 1  # apart from the keys that `reset` splits off


class PopulationScorer(struct.PyTreeNode):
    """A `jaxcoevo.evolve.Scorer` for pairs. It is pure unless it has devices."""

    task: Task
    arenas: Arena  # stacked, stage after stage; a member's episodes cycle through a stage's
    stages: Array  # [stages, 3]: each one's first generation, first arena, and number of arenas
    friction: tuple[float, float] | None  # each episode's surface is drawn from this range
    tile: int | None = struct.field(pytree_node=False)
    devices: tuple[jax.Device, ...] | None = struct.field(pytree_node=False)
    fitness: Callable[[Episode], Array] | None = struct.field(pytree_node=False)

    def members_per_tile(self, seeds: int, population: int) -> int:
        """Split a population evenly over the fewest tiles, or fit whole populations into one."""
        episodes, devices = self.task.rules.training.episodes, len(self.devices or [None])
        tile = self.tile or default_tile(self.task, -(-seeds * population * episodes // devices))
        most = max(1, tile // episodes)
        if most >= population:
            # Filling a CPU's tile with other seeds would make a seed's rounding depend on them.
            on_cpu = jax.default_backend() == "cpu"
            return population if on_cpu else most // population * population
        return -(-population // -(-population // most))

    def __call__(self, pairs: Pair, trial: Trial) -> Scores:
        seeds, population = jax.tree.leaves(pairs)[0].shape[:2]
        tile = self.members_per_tile(seeds, population)
        # No tile straddles two seeds, so a member's place in its tile is the same in any company.
        padded = population + -population % min(tile, population)
        members = _list_members(pairs, trial, self.task.rules.training.shared_episodes, padded)
        shared = self.replace(tile=None, devices=None), trial.generation, trial.training
        scores = map_tiles_over_hosts(_score_tile, shared, members, tile, self.devices)
        return jax.tree.map(
            lambda leaf: leaf.reshape(seeds, padded, *leaf.shape[1:])[:, :population], scores
        )


def make_scorer(
    task: Task,
    arenas: Sequence[Arena],
    tile: int | None = None,
    devices: Sequence[jax.Device] | None = None,
    friction: tuple[float, float] | None = None,
    curriculum: Sequence[tuple[int, Sequence[Arena]]] = (),
    fitness: Callable[[Episode], Array] | None = None,
) -> PopulationScorer:
    """Return the scorer for `task`. `tile` is the most episodes to play at once on one device.

    With `friction`, each episode's surface has a friction drawn from that range. A genome is a
    pair, or one brain for both robots if its leaves are [1, ...]. `curriculum` has stages to train
    on before `arenas`: for each, a number of generations and its arenas. `fitness` maps a finished
    episode to a number, in place of the rules' sum.
    """
    lengths, groups = zip(*curriculum, (0, arenas), strict=True)
    sizes = np.array([lengths, [len(group) for group in groups]], np.int32).T
    stages: Any = np.hstack([sizes.cumsum(axis=0, dtype=np.int32) - sizes, sizes[:, 1:]])
    stacked = stack_arenas([arena for group in groups for arena in group])
    return PopulationScorer(
        task, stacked, stages, friction, tile, tuple(devices or ()) or None, fitness
    )


@partial(jax.jit, static_argnames="padded")
def _list_members(pairs: Pair, trial: Trial, shared: Array, padded: int) -> tuple[Pair, Array]:
    """Return every seed's members in one list, [seeds × padded], and their episodes' keys."""
    member = jnp.minimum(jnp.arange(padded), jax.tree.leaves(pairs)[0].shape[1] - 1)
    sets = jnp.where(shared, 0, member)
    sets = sets if trial.episode_sets is None else trial.episode_sets[:, member]
    fold = jax.vmap(jax.vmap(jax.random.fold_in, (None, 0)))
    keys = fold(trial.keys, jnp.broadcast_to(sets, (len(trial.keys), padded)))
    pairs = jax.tree.map(lambda leaf: leaf[:, member], pairs)
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), (pairs, keys))


def _score_tile(shared: Any, members: tuple[Pair, Array], real: Array) -> Scores:
    scorer, generation, in_training = shared
    task, arenas, stages, friction = scorer.task, scorer.arenas, scorer.stages, scorer.friction
    pairs, keys = jax.vmap(as_pair)(members[0]), members[1]
    training = task.rules.training
    budget = training.decisions * task.world.steps_per_decision
    anti_fixation = in_training * fixation_probability(task.rules.instincts, generation)
    # Champions are chosen on the last stage's arenas, however early the run stopped.
    _, first, count = stages[jnp.sum((generation >= stages[1:, 0]) | ~in_training)]

    def begin(key: Array, real: Array, index: Array) -> Episode:
        visit, which = jnp.divmod(index, count)
        key = jax.random.fold_in(key, index)
        chance = jax.random.uniform(jax.random.fold_in(key, _FRICTION_DRAW), dtype=jnp.float32)
        return task.reset(
            key,
            jax.tree.map(lambda leaf: leaf[first + which], arenas),
            budget * real,
            swapped=training.swap_bodies & ((visit + which) % 3 == 1),
            anti_fixation=anti_fixation,
            friction=friction and jnp.float32(friction[0] + chance * (friction[1] - friction[0])),
        )

    begin_all = jax.vmap(jax.vmap(begin, (None, None, 0)), (0, 0, None))
    ended = play_tile(task, pairs, begin_all(keys, real, jnp.arange(training.episodes)))
    outcome = ended.outcome
    success = outcome.success(budget)
    metrics = vars(outcome.fitness) | {
        "success_a": success[..., 0],
        "success_b": success[..., 1],
        "episode_steps": outcome.steps,
    }
    metrics = {name: values.mean(axis=1, dtype=jnp.float32) for name, values in metrics.items()}
    for name in sorted(READ_OUTS.keys() & pairs.keys()):
        norms = jnp.linalg.norm(pairs[name][..., Action.RIGHT], axis=-1) + _LEAST_NORM
        metrics[READ_OUTS[name]] = jnp.log(norms[:, 1] / norms[:, 0])
    if scorer.fitness:
        earned = jax.vmap(jax.vmap(scorer.fitness))(ended).astype(jnp.float32)
        fitness = earned.mean(axis=1)
    else:
        earned = outcome.fitness.total
        fitness = earned.mean(axis=1)
        fitness = jnp.where(training.floor_fitness, jnp.maximum(fitness, FITNESS_FLOOR), fitness)
    non_finite = (~outcome.finite | ~jnp.isfinite(earned)).sum(axis=1)
    return Scores(fitness, non_finite, metrics, jnp.stack([metrics[n] for n in COMPONENTS], axis=1))
