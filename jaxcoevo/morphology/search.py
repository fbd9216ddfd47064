"""TAME's loop (Hejna, Abbeel and Pinto, 2021) and its baselines, which differ only in fitness.

No body is ever discarded, so the state grows. It runs on the host, as a `jaxcoevo.runs` process.
"""

import dataclasses
import functools
import time
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.random import Generator

from jaxcoevo.aliases import Table
from jaxcoevo.arrays import stack, take
from jaxcoevo.evolve import Purpose, stream
from jaxcoevo.morphology.body import Body, parse_body, unpack
from jaxcoevo.morphology.classifier import Learner, information, new_learner, train
from jaxcoevo.morphology.graphs import JOINTS, Samples, graph_of
from jaxcoevo.morphology.kinds import KINDS, MAX_LIMBS, PRIMITIVES, Kind
from jaxcoevo.morphology.model import random_hills
from jaxcoevo.morphology.primitives import Episodes, simulate
from jaxcoevo.morphology.settings import Method, SearchSettings
from jaxcoevo.morphology.tasks import best_open_loop
from jaxcoevo.morphology.variation import mutate, random_body
from jaxcoevo.runs.hardware.processes import map_in_processes
from jaxcoevo.runs.job import Ending, Verdict
lazy from jaxcoevo.morphology.ppo import evaluate_body

BODIES = "bodies.csv"

_FEW_BODIES, _SURE_PARENTS, _TOP_SHARE = 100, 3, 0.06
# Draws of hills and primitives on which champions are compared. As many more score each one.
_FRESH_DRAWS = 6
_PAST_ALL_SEEDS = 2**30


class Archive(NamedTuple):
    """Every body so far. Leaves are [bodies, ...], after an axis of seeds in a state."""

    packed: np.ndarray  # [10, 9]
    born: np.ndarray  # the generation
    parent: np.ndarray  # its index, or −1
    chosen: np.ndarray  # [episodes, 9], each joint's primitive
    ends: np.ndarray  # [episodes, 10, 3], the terminal states
    unstable: np.ndarray  # how many of its episodes blew up
    steps: np.ndarray  # simulated for it
    fitness: np.ndarray  # −∞ if any did


class SearchState(NamedTuple):
    seeds: np.ndarray
    generation: np.ndarray
    archive: Archive  # before generation 0, one placeholder
    learner: Learner | None


def choose_parents(rng: Generator, fitness: np.ndarray, count: int) -> np.ndarray:
    """The best three and others of the top 6% or, while there are few, the best `count`."""
    ranked = np.argsort(-fitness, kind="stable")[: max(1, np.isfinite(fitness).sum())]
    if len(fitness) < _FEW_BODIES:
        return np.resize(ranked, count)
    top = ranked[: int(_TOP_SHARE * len(fitness))]
    return np.append(ranked[:_SURE_PARENTS], rng.choice(top, count))[:count]


@dataclasses.dataclass(frozen=True)
class Search:
    """One method. "random" and "ranked" draw all their bodies in a single generation."""

    config: SearchSettings
    method: Method

    @property
    def kind(self) -> Kind:
        return KINDS[self.config.kind]

    @property
    def evolves(self) -> bool:
        return self.method not in ("random", "ranked")

    @property
    def learns(self) -> bool:
        return self.method in ("tame", "ranked")

    def blank(self, seeds: list[int]) -> SearchState:
        """It has room for all the bodies, which is what the memory must hold."""
        return jax.eval_shape(functools.partial(self._first, seeds, self.config.bodies))

    def start(self, seeds: list[int]) -> SearchState:
        return jax.device_get(self._first(seeds, 1))

    def advance(self, state: SearchState) -> tuple[SearchState, Table]:
        generation = int(state.generation)
        results = [
            self._advance_one(seed, generation, *take((state.archive, state.learner), index))
            for index, seed in enumerate(state.seeds.tolist())
        ]
        archive, learner, metrics = stack(results)
        return SearchState(
            state.seeds, np.array(generation + 1, np.int32), archive, learner
        ), metrics

    def finish(self, state: SearchState) -> Ending:
        texts, tables = [], []
        for index, seed in enumerate(state.seeds.tolist()):
            archive = take(state.archive, index)
            bodies = [unpack(self.kind, packed) for packed in archive.packed]
            texts.append(bodies[archive.fitness.argmax()].to_json())
            about = {
                "seed": seed,
                "body": range(len(bodies)),
                "generation": archive.born,
                "parent": archive.parent,
            }
            results = {
                "joints": [body.joints for body in bodies],
                "unstable_episodes": archive.unstable,
            }
            tables.append(
                pd.DataFrame(
                    about
                    | results
                    | {"fitness": archive.fitness, "level_fitness": self._level(archive, seed)}
                )
            )
        return Ending(texts, {BODIES: pd.concat(tables)})

    def judge(self, champions: list[str], seeds: list[int]) -> Verdict:
        if self.method == "random":  # it has no fitness
            return Verdict(np.full(len(seeds), np.nan), np.full(len(seeds), np.nan), 0)
        pairs = zip(map(parse_body, champions), seeds, strict=True)
        compared, fresh = np.swapaxes([self._try_again(*pair) for pair in pairs], 0, 1)
        table = pd.DataFrame(np.where(np.isfinite(fresh), fresh, np.nan))
        fitness, error = table.mean(axis=1).fillna(-np.inf), table.sem(axis=1)
        return Verdict(fitness.to_numpy(), error.to_numpy(), int(compared.mean(axis=1).argmax()))

    def _try_again(self, body: Body, seed: int) -> list[np.ndarray]:
        """Its fitness on each of some draws that every seed meets, and on each of some of its own.

        A classifier is trained afresh, on yet other draws, so that it knows none of those by heart.
        """
        draws, learner = 1 if self.method == "reward_ppo" else _FRESH_DRAWS, None
        if self.learns:
            rng = np.random.default_rng([seed, Purpose.TEST])
            taught = self._tried(rng, [body] * 2 * draws, seed)
            if (stable := taught.unstable == 0).any():
                first, epochs = new_learner(stream(seed, Purpose.TEST)), self.config.ranking_epochs
                learner, _ = self._inform(rng, first, take(taught, stable), epochs)
        found = []
        for own, purpose in ((0, Purpose.COMPARE), (1 + seed, Purpose.REPORT)):
            rng = np.random.default_rng([own, purpose])
            tried = self._tried(rng, [body] * draws, _PAST_ALL_SEEDS + own)
            if learner is not None and (stable := tried.unstable == 0).any():
                _, tried.fitness[stable] = self._inform(rng, learner, take(tried, stable), 0)
            found.append(tried.fitness)
        return found

    def _level(self, archive: Archive, seed: int) -> np.ndarray:
        """Fitness that favours no generation. TAME's classifier knows older bodies by heart."""
        fitness, stable = archive.fitness.copy(), archive.unstable == 0
        if self.method == "tame" and stable.any():
            rng = np.random.default_rng([seed, Purpose.SELECT])
            fresh = new_learner(stream(seed, Purpose.SELECT))
            _, fitness[stable] = self._inform(
                rng, fresh, take(archive, stable), self.config.ranking_epochs
            )
        return fitness

    def _first(self, seeds: list[int], bodies: int) -> SearchState:
        episodes, learner = self.config.episodes, None
        shapes = (MAX_LIMBS, 9), (), (), (episodes, JOINTS), (episodes, MAX_LIMBS, 3), (), (), ()
        archive = Archive._make(jax.numpy.zeros((len(seeds), bodies, *shape)) for shape in shapes)
        if self.learns:
            learner = jax.vmap(new_learner)(jax.random.split(jax.random.key(0), len(seeds)))
        return SearchState(np.array(seeds, np.int32), np.array(0, np.int32), archive, learner)

    def _advance_one(self, seed: int, generation: int, archive: Archive, learner: Any) -> Any:
        config, began = self.config, time.perf_counter()
        rng = np.random.default_rng([seed, Purpose.ASK, generation])
        if generation:
            parents = choose_parents(rng, archive.fitness, config.mutants)
            bodies = [mutate(rng, unpack(self.kind, archive.packed[parent])) for parent in parents]
        else:
            parents = np.full(config.population if self.evolves else config.bodies, -1)
            bodies = [random_body(rng, self.kind) for _ in parents]
        rng = np.random.default_rng([seed, Purpose.TRAIN, generation])
        new = self._tried(rng, bodies, seed)._replace(
            born=np.full(len(bodies), generation), parent=parents
        )
        archive = (
            jax.tree.map(lambda *parts: np.concatenate(parts), archive, new) if generation else new
        )

        epochs, stable = 0, archive.unstable == 0
        if self.learns and stable.any():
            if not generation or (generation > 1 and (generation - 1) % config.reset_every == 0):
                learner = new_learner(stream(seed, Purpose.TELL, generation))
            epochs = (config.epochs or self.kind.epochs) if self.evolves else config.ranking_epochs
            learner, archive.fitness[stable] = self._inform(
                rng, learner, take(archive, stable), epochs
            )

        best, sound = archive.fitness.argmax(), archive.fitness[stable]
        metrics = {
            "best_fitness": archive.fitness[best],
            "mean_fitness": sound.mean() if stable.any() else np.nan,
            "non_finite_episodes": new.unstable.sum(),
            "bodies": len(stable),
            "joints_of_best": unpack(self.kind, archive.packed[best]).joints,
            "simulated_steps": new.steps.sum(),
            "classifier_samples": epochs * stable.sum() * config.episodes,
            "seconds": time.perf_counter() - began,
        }
        return archive, learner, metrics

    def _tried(self, rng: Generator, bodies: list[Body], seed: int) -> Archive:
        """Simulate the bodies, and give each its fitness, unless the classifier is to."""
        count, episodes = len(bodies), self.config.episodes
        chosen = rng.integers(PRIMITIVES, size=(count, episodes, JOINTS), dtype=np.int32)
        ends = np.zeros((count, episodes, MAX_LIMBS, 3), np.float32)
        unstable, steps, fitness = np.zeros(count, int), np.zeros(count, int), rng.random(count)
        if self.method == "reward_ppo":
            # Another seed than the test's, so that selection cannot fit that one's luck.
            judge = functools.partial(evaluate_body, seed=-1 - seed, settings=self.config.ppo)
            for index, result in enumerate(map_in_processes(judge, bodies)):
                fitness[index] = np.mean(list(result.returns.values()))
                unstable[index], steps[index] = result.unstable, result.steps
        elif self.method != "random":
            for index, body in enumerate(bodies):
                played = simulate(
                    body, chosen[index, :, : body.joints], random_hills(rng, self.kind)
                )
                unstable[index], steps[index] = played.unstable.sum(), played.steps
                if not unstable[index]:
                    ends[index, :, : len(played.start)] = played.ends
                    fitness[index] = 0 if self.learns else self._measure(played)
        packed, unset = np.stack([body.packed() for body in bodies]), np.zeros(count, int)
        return Archive(
            packed,
            unset,
            unset,
            chosen,
            ends,
            unstable,
            steps,
            np.where(unstable, -np.inf, fitness),
        )

    def _measure(self, played: Episodes) -> float:
        if self.method == "variance":
            return played.ends.var(axis=0).sum(axis=1).mean()
        if self.method == "distance":
            return np.linalg.norm(played.ends - played.start, axis=2).mean()
        return float(best_open_loop(self.kind, played.readings.astype(np.float32)))

    def _inform(
        self, rng: Generator, learner: Learner, archive: Archive, epochs: int
    ) -> tuple[Learner, np.ndarray]:
        """Train on all of the archive; return the learner, and every body's fitness."""
        graphs = [graph_of(unpack(self.kind, packed)) for packed in archive.packed]
        stacked = stack(graphs)
        noise = self.kind.noise * self.config.state_noise
        samples = Samples(stacked, archive.ends, archive.chosen, self.kind, noise)
        learner = train(rng, learner, samples, epochs)
        correction = np.log(stacked.real.sum(axis=1)) ** (
            self.kind.exponent * self.config.joint_correction
        )
        return learner, correction * information(rng, learner, samples)
