"""Whether selection would choose the same controllers in PyBullet: the ranks of their fitness."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxcoevo import evolve, forage
from jaxcoevo.evolve.ga import ElitistGA
from jaxcoevo.forage.arenas import PLANS
from jaxcoevo.forage.commands.evaluation import plan_evaluation
from jaxcoevo.forage.controllers import Pair
from jaxcoevo.runs.progress import progress_bar
from validation.episodes import sample_starts

_SEEDS = 3
_POPULATION = 32
_STAGES = 10  # controllers taken from each run
_NUDGE = 1e-4  # m; enough for contacts to go differently, and too little to matter otherwise
NUDGED = "pybullet, nudged"


def evolve_controllers(generations: int, seed: int) -> dict[str, list[Pair]]:
    """Evolve in `planar`: return the best at stages of three runs, and one last population."""
    task = forage.make_task("planar")
    score = forage.make_scorer(
        task, [forage.load_arena(name) for name in PLANS], None, jax.local_devices()
    )
    seeds, params = seed + np.arange(_SEEDS), evolve.GAParams()
    keys = jax.random.split(jax.random.key(seed), (_SEEDS, _POPULATION))
    initial = jax.vmap(jax.vmap(task.random_pair))(keys)
    ga = ElitistGA(_POPULATION, jax.tree.map(lambda leaf: leaf[0, 0], initial))
    state = evolve.initial_state(ga, params, seeds, initial)
    along: list[Pair] = []
    stages = np.linspace(0, 1, _STAGES) ** 2 * (generations - 1)  # most change comes early
    with progress_bar("Evolving in planar", generations, "gen", True) as bar:
        for generation in range(generations):
            state, _ = evolve.next_generation(ga, params, score, state)
            if generation in stages.round():
                along += _each(evolve.choose_champions(ga, score, state, rounds=0)[0])
            bar.update()
    last = jax.vmap(ga.get_population)(state.search)
    return {"along runs": along, "one late population": list(_each(next(_each(last))))}


def score_controllers(pairs: list[Pair], worlds: list[str], episodes: int) -> pd.DataFrame:
    """Return mean fitness over `episodes` in each training arena, with a column for each world."""
    origin = forage.checkpoint.Origin(rules="default")
    scores = {world: np.zeros(len(pairs)) for world in worlds}
    with progress_bar("Scoring", len(worlds) * len(PLANS) * len(pairs), "test", True) as bar:
        for world in worlds:
            for seed, arena in enumerate(PLANS):
                checkpoint, name = forage.Checkpoint(pairs[0], origin), world.partition(",")[0]
                tests = plan_evaluation(
                    checkpoint, world=name, arena=arena, episodes=episodes, seed=seed
                )
                starts = sample_starts(tests, episodes)
                starts = starts.replace(x=starts.x + _NUDGE * (world == NUDGED))
                budget = tests.task.rules.training.decisions * tests.task.world.steps_per_decision
                for index, pair in enumerate(pairs):
                    own = dataclasses.replace(tests, pair=pair, starts=starts, budgets=[budget])
                    scores[world][index] += own.play().fitness.total.mean() / len(PLANS)
                    bar.update()
    return pd.DataFrame(scores)


def _each(stacked: Any) -> Iterator[Any]:
    stacked = jax.device_get(stacked)
    for index in range(len(jax.tree.leaves(stacked)[0])):
        yield jax.tree.map(lambda leaf, index=index: leaf[index], stacked)
