"""How pairs train: over several arenas, with swapped bodies and the anti-fixation instinct."""

from collections.abc import Sequence
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcoevo.arrays import take
from jaxcoevo.evolve.loop import Trial
from jaxcoevo.forage.controllers import Pair
from jaxcoevo.forage.env import ForageEnv
from jaxcoevo.forage.episode import Episode, Task
from jaxcoevo.forage.fitness import FITNESS_FLOOR
from jaxcoevo.forage.instincts import fixation_probability
from jaxcoevo.forage.robot import ROBOT, Action
from jaxcoevo.forage.scene import Arena
from jaxcoevo.robots.arenas import stack_layouts
from jaxcoevo.robots.scoring import FitnessFunction, PopulationScorer

# The matrices whose asymmetry is followed over the generations, and their columns in the metrics.
READ_OUTS = {"w_res": "asymmetry_w_res", "w_out": "asymmetry_w_out"}

_LEAST_NORM = 1e-12
_FRICTION_DRAW = 2**31 - 1  # apart from the keys that `reset` splits off


class PairScorer(PopulationScorer, kw_only=True):
    """A member's episodes cycle through the arenas of its generation's stage."""

    env: ForageEnv
    arenas: Arena  # stacked, stage after stage
    stages: Array  # [stages, 3]: each one's first generation, first arena, and number of arenas
    friction: tuple[float, float] | None  # each episode's surface is drawn from this range

    def begin(self, key: Array, index: Array, steps: Array, trial: Trial) -> Episode:
        task, stages, friction = self.env.task, self.stages, self.friction
        # Champions are chosen on the last stage's arenas, however early the run stopped.
        _, first, count = stages[jnp.sum((trial.generation >= stages[1:, 0]) | ~trial.training)]
        visit, which = jnp.divmod(index, count)
        chance = jax.random.uniform(jax.random.fold_in(key, _FRICTION_DRAW), dtype=jnp.float32)
        return task.reset(
            key,
            take(self.arenas, first + which),
            steps,
            swapped=task.rules.training.swap_bodies & ((visit + which) % 3 == 1),
            anti_fixation=trial.training
            * fixation_probability(task.rules.instincts, trial.generation),
            friction=friction and jnp.float32(friction[0] + chance * (friction[1] - friction[0])),
        )

    def fitness(self, earned: Array) -> Array:
        mean, floored = earned.mean(axis=1), self.env.task.rules.training.floor_fitness
        return jnp.where(floored, jnp.maximum(mean, FITNESS_FLOOR), mean)

    def describe(self, brains: Pair) -> dict[str, Array]:
        def asymmetry(weights: Array) -> Array:
            norms = jnp.linalg.norm(weights[..., Action.RIGHT], axis=-1) + _LEAST_NORM
            return jnp.log(norms[:, 1] / norms[:, 0])

        return {READ_OUTS[name]: asymmetry(brains[name]) for name in READ_OUTS if name in brains}


def make_scorer(
    task: Task,
    arenas: Sequence[Arena],
    tile: int | None = None,
    devices: Sequence[jax.Device] | None = None,
    friction: tuple[float, float] | None = None,
    curriculum: Sequence[tuple[int, Sequence[Arena]]] = (),
    fitness: FitnessFunction | None = None,
) -> PairScorer:
    """Return the scorer for `task`. `tile` is the most episodes to play at once on one device.

    With `friction`, each episode's surface has a friction drawn from that range. A genome is a
    pair, or one brain for both robots if its leaves are [1, ...]. `curriculum` has stages to train
    on before `arenas`: for each, a number of generations and its arenas. `fitness` maps a finished
    episode to a number, or is a `Summed`, in place of the rules' sum.
    """
    lengths, groups = zip(*curriculum, (0, arenas), strict=True)
    sizes = np.array([lengths, [len(group) for group in groups]], np.int32).T
    stages = np.hstack([sizes.cumsum(axis=0, dtype=np.int32) - sizes, sizes[:, 1:]])
    stacked = stack_layouts([arena for group in groups for arena in group], ROBOT.reach)
    return PairScorer(
        env=ForageEnv(task, take(stacked, 0)),
        team=task.team,
        episodes=task.rules.training.episodes,
        shared_episodes=task.rules.training.shared_episodes,
        tile=tile,
        devices=tuple(devices or ()) or None,
        custom_fitness=fitness,
        arenas=stacked,
        stages=cast(Array, stages),
        friction=friction,
    )
