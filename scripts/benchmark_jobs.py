"""The jobs that benchmark.py times. Each group is a function that yields its timings."""

import dataclasses
import itertools
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxcoevo
from jaxcoevo import forage
from jaxcoevo.runs.hardware.devices import describe_devices

# Evolved in `planar`, so its episodes end early, as they do in real use.
CHAMPION = Path(__file__).parents[1] / "validation/recordings/fast.json"
PAPER_RUN = {"rules": "published", "population": 32, "generations": 150}

_FOLDERS = (Path(f"run_{number}") for number in itertools.count())


@dataclasses.dataclass
class Timing:
    engine: str
    job: str
    steps: float | None
    seconds: float
    compile_seconds: float | None = None  # of a first, small call; `seconds` leaves it out
    ours: bool = True
    peak_mb: float | None = None  # of the process so far
    device_peak_mb: float | None = None


def evaluate(world: str) -> Iterator[Timing]:
    sizes = {
        "pybullet": (32, 32),
        "mjx": (512, 131_072),
        "grid": (100_000, 4_000_000),
        "planar": (100_000, 4_000_000),
    }
    episodes = _size(*sizes[world])
    # A CPU compiles one program for any number of episodes, and an accelerator one for each.
    first = episodes if _size(False, world != "pybullet") else 1
    yield timed(
        world,
        f"evaluate {episodes:,} episodes",
        lambda: steps_evaluated(world, episodes),
        lambda: steps_evaluated(world, first, [1]),
        ours=world != "pybullet",
    )


def evolve(world: str) -> Iterator[Timing]:
    small = {"population": 32, "generations": 6, "rules": {"training": {"episodes": 3}}}
    settings: dict[str, Any] = {
        "planar": PAPER_RUN | {"seeds": _size(1, 1000)},
        "grid": {"population": 32, "generations": 100, "seeds": _size(1, 300)},
        "mjx": small | {"seeds": _size(1, 340), "champion_rounds": 0},
    }[world]
    yield _evolution(world, settings)


def many_episodes() -> Iterator[Timing]:
    """From one episode to a million, and twenty budgets from one set of episodes."""
    for episodes in (1, 1000, 100_000, 1_000_000):
        first = episodes if _size(False, True) else 1
        yield timed(
            "planar",
            f"evaluate {episodes:,} episodes",
            lambda episodes=episodes: steps_evaluated("planar", episodes),
            lambda first=first: steps_evaluated("planar", first, [1]),
        )
    budgets = list(range(300, 6001, 300))
    yield timed(
        "planar", "20 budgets × 100,000", lambda: steps_evaluated("planar", 100_000, budgets)
    )


def many_seeds() -> Iterator[Timing]:
    """Ten times the seeds, and then a sweep of the training budget and the mutation."""
    settings = PAPER_RUN | {"generations": 20}
    for seeds in _size((2, 20), (30, 300)):
        yield _evolution("planar", settings | {"seeds": seeds})
    vary = {"rules.training.decisions": [66, 133], "ga.mutation_std": [0.06, 0.12]}

    def sweep(generations: int) -> float:
        chosen = settings | {"generations": generations, "seeds": _size(2, 30)}
        return steps_in(forage.sweep(next(_FOLDERS), vary=vary, **chosen).folder)

    yield timed("planar", "sweep 4 points", lambda: sweep(20), lambda: sweep(1))


def under_jit() -> Iterator[Timing]:
    """The pure functions, as a user's own program would call them."""
    task, arena = forage.make_task("planar"), forage.load_arena()
    pair, lanes = forage.load_checkpoint(CHAMPION).pair, _size(256, 262_144)
    keys = forage.episode_keys(0, _size(32_768, 2_097_152))

    def fast(task: Any, keys: Any, steps: Any) -> Any:
        return forage.rollout(task, pair, arena, keys, steps).steps

    def swept(task: Any, keys: Any, steps: Any) -> Any:
        def one(length: Any) -> Any:
            return fast(task.change(senses={"signal_length": length}), keys[::4], steps)

        return jax.vmap(one)(jnp.array([0.1, 0.3, 1.0, 3.0]))

    def plain(task: Any, keys: Any, steps: Any) -> Any:
        def decide(_: Any, carry: Any) -> Any:
            memory, choice = task.think(pair, carry[0], carry[1].inputs)
            return memory, task.step(carry[1], choice)

        def one(key: Any) -> Any:
            first = task.initial_memory(), task.reset(key, arena, steps)
            return jax.lax.fori_loop(0, steps // 15, decide, first)[1].outcome.steps

        return jax.lax.map(one, keys[: len(keys) // 4], batch_size=lanes)

    # A loop that cannot stop early is given a training episode's length, so that few lanes idle.
    for job, function, steps in (
        ("rollout under jit", fast, 6000),
        ("vmap of rollout over a rule", swept, 6000),
        ("plain vmap of step", plain, 1995),
    ):
        jitted = jax.jit(function)

        def play(steps: int = steps, jitted: Any = jitted) -> float:
            return np.asarray(jitted(task, keys, steps)).sum(dtype=float)

        yield timed("planar", job, play, lambda play=play: play(15))


def commands() -> Iterator[Timing]:
    """Whole processes: imports and compilation are included."""
    run, swept = next(_FOLDERS), next(_FOLDERS)
    test = ["evaluate", str(CHAMPION), "--json"]
    grow = f"evolve --rules published --out {run}".split()
    sweep = f"sweep --rules published --out {swept} --seeds 1 --generations 20".split()
    sweep += ["--vary", "rules.training.decisions", "66", "133", "266"]
    for job, words, count in (
        ("--help", ["--help"], lambda _: None),
        ("evaluate, first time", test, lambda out: json.loads(out)["steps_played"]),
        ("evaluate, second time", test, lambda out: json.loads(out)["steps_played"]),
        ("evolve the paper's run", grow, lambda _: steps_in(run)),
        ("sweep 3 training budgets", sweep, lambda _: steps_in(swept)),
    ):
        began = time.perf_counter()
        command = [sys.executable, "-m", "jaxcoevo", *words]
        out = subprocess.run(command, check=True, capture_output=True).stdout
        seconds, peak = time.perf_counter() - began, peak_mb(resource.RUSAGE_CHILDREN)
        yield Timing("planar", f"jaxcoevo {job}", count(out), seconds, peak_mb=peak)


def arithmetic() -> Iterator[Timing]:
    """The rate that `planar` would have if free motion ran as fast as XLA's best loop."""
    task = forage.make_task("planar")
    episode = task.reset(jax.random.key(0), forage.load_arena(), 1)

    def decide(pair: Any, episode: Any) -> Any:
        return task.step(episode, task.think(pair, task.initial_memory(), episode.inputs)[1])

    program = jax.make_jaxpr(decide)(forage.load_checkpoint(CHAMPION).pair, episode).jaxpr
    operations = _operations(program) / task.world.steps_per_decision
    values, rounds, chains, depth = jnp.full(_size(2048, 2**22), 0.5), _size(200_000, 2000), 8, 32

    @jax.jit
    def spin(values: Any, rounds: Any) -> Any:
        def polynomials(_: Any, x: Any) -> Any:
            totals = [x + chain for chain in range(chains)]
            for _ in range(depth):
                totals = [total * x + 0.01 for total in totals]
            return sum(totals)

        return jax.lax.fori_loop(0, rounds, polynomials, values)

    def run(rounds: int) -> float:
        spin(values, rounds).block_until_ready()
        return values.size * rounds * 2 * chains * depth / operations

    job = f"limit, at {operations:,.0f} operations a step"
    yield timed("arithmetic", job, lambda: run(rounds), lambda: run(1), ours=False)


def mujoco_in_c() -> Iterator[Timing]:
    from benchmark_peers import in_c

    yield timed("mujoco.rollout", "physics only", in_c(128), ours=False)


def plain_mjx() -> Iterator[Timing]:
    from benchmark_peers import in_mjx

    play = in_mjx(_size(64, 16_384))
    yield timed("plain MJX", "physics only", lambda: play(200), lambda: play(1), ours=False)


def _size(on_cpu: Any, on_accelerator: Any) -> Any:
    return on_cpu if jax.default_backend() == "cpu" else on_accelerator


def timed(
    engine: str, job: str, run: Callable[[], float], first: Any = None, **about: Any
) -> Timing:
    began = time.perf_counter()
    if first:
        first()
    ready = time.perf_counter()
    steps = float(run())
    seconds, peak = time.perf_counter() - ready, peak_mb(resource.RUSAGE_SELF)
    on_device = (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    about |= {"peak_mb": peak, "device_peak_mb": on_device and on_device / 2**20}
    return Timing(engine, job, steps, seconds, ready - began if first else None, **about)


def peak_mb(who: int) -> float:
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def steps_evaluated(world: str, episodes: int, steps: list[int] | None = None) -> float:
    steps = steps or [400 if world == "grid" else 6000]
    summary = forage.evaluate(CHAMPION, world=world, episodes=episodes, steps=steps).summary()
    return summary["steps_played"]


def _evolution(world: str, settings: dict[str, Any]) -> Timing:
    def run(**changes: int) -> float:
        return steps_in(forage.evolve(next(_FOLDERS), world=world, **settings | changes).folder)

    job = f"evolve {settings['seeds']:,} seed(s), {settings['generations']} generations"
    return timed(world, job, run, lambda: run(generations=1))


def steps_in(folder: Path) -> float:
    """The training steps of every run in `folder`. Choosing and testing champions count as none."""
    total = 0.0
    for path in folder.rglob("metrics.csv"):
        config = json.loads(path.with_name("manifest.json").read_text("utf-8"))["config"]
        episodes = config["population"] * config["rules"]["training"]["episodes"]
        total += pd.read_csv(path).episode_steps.sum() * episodes
    return total


_ARITHMETIC = {"add", "sub", "mul", "div", "neg", "abs", "min", "max", "floor", "integer_pow"}
_ARITHMETIC |= {"sqrt", "exp", "tanh", "eq", "ne", "lt", "le", "gt", "ge", "select_n"}
_ARITHMETIC |= {"and", "or", "not", "xor", "shift_left", "shift_right_logical"}


def _operations(program: Any) -> float:
    """Count a jaxpr's elementwise operations, one for each value."""
    total = 0.0
    for equation in program.eqns:
        name, inner = (
            equation.primitive.name,
            list(jax.extend.core.jaxprs_in_params(equation.params)),
        )
        size = equation.outvars[0].aval.size if equation.outvars else 0
        total += size * (name in _ARITHMETIC)
        if name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            total += 2 * size * equation.invars[0].aval.shape[summed[0]]
        if name != "while":  # those hold the contacts, which only some robots need
            total += max(map(_operations, inner), default=0) * equation.params.get("length", 1)
    return total


def main(scratch: str, cores: str, group: str, *arguments: str) -> None:
    os.chdir(scratch)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the commands need the device too
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    on_host = "pybullet" in arguments or group == "mujoco_in_c"
    if cores == "one" and allowed and (on_host or _only_cpu()):
        os.sched_setaffinity(0, {min(allowed)})
    jaxcoevo.setup("cpu" if on_host else None)
    timings = [
        vars(timing) | {"hardware": describe_devices(), "devices": jax.device_count()}
        for timing in globals()[group](*arguments)
    ]
    Path("timings.json").write_text(json.dumps(timings), "utf-8")


def _only_cpu() -> bool:
    """Asked of another process, since this one's JAX must start after its cores are chosen."""
    command = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() == "cpu"


if __name__ == "__main__":
    main(*sys.argv[1:])
