"""Time NSGA-II, the Battle Domain, Tron and TAME's rollouts beside their peers, in one run.

    pip install pymoo qdax && python scripts/benchmark_companions.py

Each group runs in a process of its own, on one core but for the rollouts. Compiling is left out.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxcoevo
from jaxcoevo import battle, evolve, tron
from jaxcoevo.arrays import take

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # the plain Python versions

SEEDS, PARENTS = 32, 100
KEY = 0


def seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The median, after one call that compiles."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def show(job: str, unit: str, ours: float, **peers: float) -> None:
    against = (f"{name} {rate:,.0f} ({ours / rate:,.2f}×)" for name, rate in peers.items())
    print(f"{job}, {unit}/s: ours {ours:,.0f};", "; ".join(against), flush=True)


def selection() -> None:
    """Choose 100 of 200 for each of 32 seeds. Ours also holds the next tournaments."""
    for count in (2, 3):
        random = np.random.default_rng(KEY)
        objectives = random.random((SEEDS, 2 * PARENTS, count), np.float32)
        genomes, zeros = jnp.zeros((SEEDS, 2 * PARENTS, 30)), jnp.zeros((SEEDS, 2 * PARENTS))
        search = evolve.NSGA2(PARENTS, tuple("abc"[:count]), lambda key, first, *rest: first)
        params, keys = evolve.NSGA2Params(), jax.random.split(jax.random.key(KEY), SEEDS)
        state = evolve.initial_state(search, params, jnp.arange(SEEDS), genomes[:, :PARENTS])

        def select(key: Any, pool: Any, scores: Any, state: Any, search: Any = search) -> Any:
            state, _ = search.tell(key, pool, scores, state, evolve.NSGA2Params())
            return search.ask(key, state, evolve.NSGA2Params())

        given = keys, genomes, evolve.Scores(zeros, zeros, {}, objectives), state.search
        timings = {"pymoo": seconds(_pymoo(objectives))}
        if importlib.util.find_spec("qdax"):
            timings["QDax"] = seconds(_qdax(genomes, jnp.asarray(objectives)))
        ours = seconds(_bound(jax.jit(jax.vmap(select)), *given), 20)
        peers = {name: SEEDS / taken for name, taken in timings.items()}
        show(f"Selection on {count} objectives", "populations", SEEDS / ours, **peers)


def _bound(function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    return lambda: function(*args)


def _pymoo(objectives: Any) -> Callable[[], Any]:
    from pymoo.core.population import Population
    from pymoo.core.problem import Problem
    from pymoo.operators.survival.rank_and_crowding import RankAndCrowding

    pools = [Population.new(X=np.zeros((len(f), 30)), F=-f.astype(float)) for f in objectives]
    survival, problem = RankAndCrowding(), Problem(n_var=30, n_obj=objectives.shape[-1])
    return lambda: [len(survival.do(problem, pool, n_survive=PARENTS)) for pool in pools]


def _qdax(genomes: Any, objectives: Any) -> Callable[[], Any]:
    from qdax.core.containers.nsga2_repertoire import NSGA2Repertoire

    def survive(pool: Any, scores: Any) -> Any:
        parents = NSGA2Repertoire(pool[:PARENTS], scores[:PARENTS], {}, ())
        return parents.add(pool[PARENTS:], scores[PARENTS:])

    return _bound(jax.jit(jax.vmap(survive)), genomes, objectives)


def battles() -> None:
    """Only steps of battles that are not yet over are counted."""
    import plain_battle

    search = evolve.NSGA2(64, battle.OBJECTIVES, battle.mutate)
    params = evolve.NSGA2Params(battle.Mutation())
    score = battle.BattleScorer(devices=tuple(jax.devices()))
    founders = jax.vmap(battle.random_network)(jax.random.split(jax.random.key(KEY), 64))
    state = evolve.initial_state(search, params, jnp.arange(1), take(founders, None))
    trial = evolve.Trial(jax.random.key(KEY)[None], 0, True)
    for generation in range(101):
        if generation % 20 == 0:
            networks = jax.device_get(state.search.population)
            steps = score.trials * score(networks, trial).metrics["steps"].sum()
            ours = steps / seconds(_bound(score, networks, trial))
            began = time.perf_counter()
            steps = sum(
                plain_battle.fight(take(networks, (0, k)), k << 26).steps for k in range(0, 64, 4)
            )
            job = f"Battles of generation {generation}, {networks.hidden.mean():.0f} hidden neurons"
            show(job, "steps", ours, Python=steps / (time.perf_counter() - began))
        state, _ = evolve.next_generation(search, params, score, state)


def games() -> None:
    """No result is reused. The evolved programs are those of 30 generations on that arena."""
    import resource

    import plain_tron

    from jaxcoevo.tron.program import to_tree

    search, params = (
        evolve.TrainingSet(200, 25, 100, tron.crossover),
        evolve.TrainerParams(100, 100),
    )
    for width in (64, 256):
        score, founders = (
            tron.TronScorer(width, tuple(jax.devices())),
            tron.random_programs(jax.random.key(KEY), 225),
        )
        state = evolve.initial_state(search, params, jnp.arange(1), take(founders, None))
        for generation in range(31):
            if generation in (0, 30):
                programs = jax.device_get(
                    jax.tree.map(lambda x: x[:, :40], state.search.population)
                )
                ours = 1600 / seconds(
                    _bound(tron.tournament, programs, programs, width, None, score.devices)
                )
                trees, began = (
                    [to_tree(take(programs, (0, k))) for k in range(40)],
                    time.perf_counter(),
                )
                for k in range(200):
                    plain_tron.play(
                        [trees[k % 40], trees[(7 * k + k // 40) % 40]], width, rounded=False
                    )
                show(
                    f"Tron on {width}, generation {generation}",
                    "games",
                    ours,
                    Python=200 / (time.perf_counter() - began),
                )
            state, _ = evolve.next_generation(search, params, score, state)
    for size in (100, 1000, 3000):
        programs = take(tron.random_programs(jax.random.key(KEY), size), None)
        tron.tournament(programs, programs, 256, devices=score.devices)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"Peak memory after {size**2:,} games on 256: {peak:.2f} GB", flush=True)


def rollouts() -> None:
    """Ours includes building each model; the peers get theirs ready made."""
    import mujoco
    from mujoco import rollout

    from jaxcoevo import morphology
    from jaxcoevo.morphology.model import make_spec
    from jaxcoevo.morphology.primitives import signals
    from jaxcoevo.runs.hardware.limits import core_count

    for kind in morphology.KINDS.values():
        rng = np.random.default_rng(KEY)
        bodies = [morphology.random_body(rng, kind) for _ in range(16)]
        cases = [
            (b, rng.integers(4, size=(32, b.joints)), morphology.random_hills(rng, kind))
            for b in bodies
        ]
        ready = [
            (make_spec(b, hills).compile(), signals(kind)[chosen].swapaxes(1, 2).copy())
            for b, chosen, hills in cases
        ]

        def bare(ready: Any = ready) -> None:
            for model, actions in ready:
                first = np.concatenate([[0], model.qpos0, np.zeros(model.nv)])
                rollout.rollout(
                    model, [mujoco.MjData(model) for _ in range(core_count())], first, actions
                )

        def loop(ready: Any = ready) -> None:
            for model, actions in ready:
                data = mujoco.MjData(model)
                for episode in actions:
                    mujoco.mj_resetData(model, data)
                    for action in episode:
                        data.ctrl = action
                        mujoco.mj_step(model, data)

        def simulate(cases: Any = cases) -> None:
            for case in cases:
                morphology.simulate(*case)

        ours, *peers = (32 * len(bodies) / seconds(work, 3) for work in (simulate, bare, loop))
        show(
            f"Rollouts of {kind.name}",
            "episodes",
            ours,
            **dict(zip(["mujoco.rollout", "Python loop"], peers, strict=True)),
        )


GROUPS = {work.__name__: work for work in (selection, battles, games, rollouts)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=GROUPS)
    if only := parser.parse_args().only:
        jaxcoevo.setup("cpu")
        GROUPS[only]()
    else:
        cores = os.sched_getaffinity(0)
        for name in GROUPS:
            os.sched_setaffinity(0, cores if name == "rollouts" else {min(cores)})
            subprocess.run([sys.executable, __file__, "--only", name], check=True)
