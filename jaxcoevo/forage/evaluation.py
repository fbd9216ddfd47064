"""Evaluate one pair on many test episodes."""

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
from pydantic import Field, StrictBool

from jaxcoevo.arrays import stack
from jaxcoevo.forage.arenas import PAPER_2D_EVALUATION
from jaxcoevo.forage.checkpoint import Checkpoint, Origin, load_checkpoint
from jaxcoevo.forage.config import arena_for, check_tile, check_world_given
from jaxcoevo.forage.controller import Pair, can_swap_turns, swap_turns
from jaxcoevo.forage.episode import Outcome, Task, make_task
from jaxcoevo.forage.geometry import Pose
from jaxcoevo.forage.play import Trajectory, default_tile, keys_at, record, rollout
from jaxcoevo.forage.rules import (
    MAX_STEPS,
    as_table,
    changes_in,
    is_mirrored,
    is_paper_2d,
    make_rules,
    over_inherited,
    spell_out,
)
from jaxcoevo.forage.scene import Arena, surveyed
from jaxcoevo.forage.starts import load_starts
from jaxcoevo.forage.unread import unread_in_tests
from jaxcoevo.forage.worlds import SLOW_WORLDS
from jaxcoevo.inputs import Count, Index, Settings, flatten, parse, set_in
from jaxcoevo.runs.devices import describe_devices
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.settings import Tile
from jaxcoevo.runs.unread import Unread, refuse_unread
lazy from jaxcoevo.runs.processes import map_in_processes

MAX_EPISODES = 10_000_000
CROSSED = "left and right exchanged from where it evolved"

Steps = Annotated[Count, Field(le=MAX_STEPS)]
Episodes = Annotated[Count, Field(le=MAX_EPISODES)]

_GRID_BUDGETS = [50, 100, 200, 500]
_PHYSICS_BUDGETS = [2000, 3000, 4000, 6000]
_EPISODES = 1000
_SLOW_EPISODES = 128
_QUEUED_TILES = 32  # for each device in a block; lanes idle only while its last episodes end


class EvaluateSettings(Settings):
    """`evaluate`'s keywords. World, surface, rules and arena default to the checkpoint's."""

    world: Any
    surface: str
    rules: Any
    arena: Any = None
    steps: Annotated[list[Steps], Field(min_length=1)] | None = None
    episodes: Episodes | None = None
    seed: Index = 0
    starts: Path | None = None
    mute: StrictBool = False
    swap_turns: StrictBool = False
    tile: Tile | None = None
    controller: Any = None  # the Flax module, if the pair's is your own


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The outcome of each episode, as NumPy arrays, and what produced it."""

    conditions: dict[str, Any]
    budgets: list[int]
    outcome: Outcome
    _mirror: Tests | None = dataclasses.field(default=None, repr=False, compare=False)

    @functools.cached_property
    def mirrored(self) -> Evaluation | None:
        """The same episodes with `swap_turns` the other way, played when first asked for.

        It is None unless the pair may have evolved where left and right are exchanged.
        """
        tests = self._mirror
        return Evaluation(tests.conditions, tests.budgets, tests.play()) if tests else None

    @property
    def success(self) -> dict[int, list[float]]:
        """For each budget, the share of episodes in which A, and B, arrived within it."""
        return {steps: self.outcome.success(steps).mean(axis=0).tolist() for steps in self.budgets}

    @property
    def stalled(self) -> list[float]:
        """For A and B, stalled steps before arrival over all steps before arrival."""
        stalled = self.outcome.stalled_steps.sum(axis=0)
        return (stalled / np.maximum(self.outcome.searching_steps.sum(axis=0), 1)).tolist()

    @property
    def non_finite(self) -> int:
        """How many episodes met a NaN or an infinity. They count as failures."""
        return int((~self.outcome.finite).sum())

    def summary(self) -> dict[str, Any]:
        """Return JSON values. Fitness is the finite episodes' mean, at the largest budget."""
        finite = self.outcome.finite
        fitness = {
            name: float(values[finite].mean(dtype=float)) if finite.any() else None
            for name, values in vars(self.outcome.fitness).items()
        }
        other = self.mirrored and self.mirrored.summary()
        return self.conditions | {
            "success": {str(steps): shares for steps, shares in self.success.items()},
            "stalled": self.stalled,
            "fitness": fitness,
            "non_finite_episodes": self.non_finite,
            "steps_played": int(self.outcome.steps.sum()),
            "mirrored": other and {key: other[key] for key in ("swap_turns", "success", "stalled")},
        }


@dataclasses.dataclass(frozen=True)
class Tests:
    """The episodes to play. They go in blocks of one shape, for flat memory and one compilation."""

    task: Task
    pair: Pair
    arena: Arena
    starts: Pose | None
    seed: int
    episodes: int
    budgets: list[int]  # in rising order
    tile: int | None
    conditions: dict[str, Any]
    unread: Unread

    def play(self, progress: bool = False) -> Outcome:
        """Play them on every local device. The outcome's leaves are NumPy arrays."""
        outcomes, label = [], f"Evaluating in {self.task.world.name}"
        with progress_bar(label, self.episodes, "episode", progress) as bar:
            for outcome in self._blocks():
                outcomes.append(outcome)
                bar.update(len(outcome.steps))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *outcomes)

    def record(self, count: int, first: int = 0) -> Trajectory:
        """Keep the course of `count` of them. Its leaves are NumPy arrays, [count, ...]."""
        index = first + np.arange(count)
        fixed = self.task, self.pair, self.arena, self.budgets[-1], self.starts, self.seed
        if self.task.world.name != "pybullet":
            return jax.device_get(_record_all(*fixed, index))
        courses = map_in_processes(functools.partial(_record_on_host, *fixed), index)
        return stack(courses)

    def _blocks(self) -> Iterator[Outcome]:
        if self.task.world.name == "pybullet":
            blocks = (self._block(np.array([first]), 1, 1) for first in range(self.episodes))
            return map_in_processes(functools.partial(_play_block, tile=1), blocks)
        devices = jax.local_devices()
        tile = self.tile or _usual_tile(self.task, self.episodes)
        size = _QUEUED_TILES * tile
        # Every queue gets an equal share, so that the devices finish together.
        queues = -(-self.episodes // (size * len(devices))) * len(devices)
        each = -(-self.episodes // queues)
        if devices[0].platform != "cpu":  # there, padding costs more than compiling for each size
            size = -(-each // tile) * tile
        firsts = each * np.arange(queues).reshape(-1, len(devices))
        return (_play_block(self._block(row, each, size), tile, devices) for row in firsts)

    def _block(self, firsts: np.ndarray, each: int, size: int) -> tuple[Any, ...]:
        """For each device, `each` episodes from its first, padded to `size`."""
        index = firsts[:, None] + np.arange(size)
        real = (index < self.episodes) & (np.arange(size) < each)
        steps, index = np.where(real, self.budgets[-1], 0).ravel(), index.ravel()
        starts = jax.tree.map(lambda leaf: leaf[index % len(leaf)], self.starts)
        return self.task, self.pair, self.arena, self.seed, index, steps, starts


def _usual_tile(task: Task, episodes: int) -> int:
    return default_tile(task, -(-episodes // jax.local_device_count()))


def _play_block(block: tuple[Any, ...], tile: int, devices: Any = None) -> Outcome:
    task, pair, arena, seed, index, steps, starts = block
    keys = keys_at(seed, index)
    outcome = rollout(task, pair, arena, keys, steps, starts, tile=tile, devices=devices)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[steps > 0], outcome)


def _record_one(
    task: Task, pair: Pair, arena: Arena, steps: int, starts: Any, seed: Any, index: Any
) -> Trajectory:
    start = jax.tree.map(lambda leaf: leaf[index % len(leaf)], starts)
    return record(task, pair, arena, keys_at(seed, index[None])[0], steps, start)


def _record_on_host(*args: Any) -> Trajectory:
    return jax.device_get(_record_one(*args))


@functools.partial(jax.jit, static_argnums=3)
def _record_all(*args: Any) -> Trajectory:
    return jax.vmap(_record_one, (*[None] * 6, 0))(*args)


def evaluate(
    checkpoint: Checkpoint | str | Path, *, progress: bool = False, **settings: Any
) -> Evaluation:
    """Play test episodes on every local device. `settings` are those of `EvaluateSettings`."""
    checkpoint = _loaded(checkpoint)
    tests, mirror = plan_asked_tests(checkpoint, settings), None
    if may_cross(checkpoint.origin, tests.task) and can_swap_turns(checkpoint.pair):
        mirror = _mirrored(tests)
    return Evaluation(tests.conditions, tests.budgets, tests.play(progress), mirror)


def _mirrored(tests: Tests) -> Tests:
    about = tests.conditions
    crossed = about["champion"] is not None and not about["crossed"]
    conditions = about | {"swap_turns": not about["swap_turns"], "crossed": crossed}
    return dataclasses.replace(tests, pair=swap_turns(tests.pair), conditions=conditions)


def may_cross(origin: Origin, task: Task) -> bool:
    """Whether left and right differ between `task` and the world in which a pair evolved.

    A bare file does not say which that was, so it may be either.
    """
    homes = ["grid", "planar"] if origin.seed is None else [origin.world]
    here = is_mirrored(task.rules, task.world.name)
    return any(is_mirrored(make_rules(origin.rules, home), home) != here for home in homes)


def plan_asked_tests(checkpoint: Checkpoint | str | Path, settings: Mapping[str, Any]) -> Tests:
    """`plan_tests` for settings that a user gave, each of which must be read."""
    tests = plan_tests(checkpoint := _loaded(checkpoint), **settings)
    refuse_unread_in(checkpoint.origin, settings, [tests])
    return tests


def refuse_unread_in(origin: Origin, settings: Mapping[str, Any], tests: list[Tests]) -> None:
    held = {"surface": origin.surface, "rules": spell_out(origin.rules, origin.world)}
    given = set_in({key: settings.get(key) for key in held})
    refuse_unread(given, [each.unread for each in tests], held)


def _loaded(checkpoint: Checkpoint | str | Path) -> Checkpoint:
    return checkpoint if isinstance(checkpoint, Checkpoint) else load_checkpoint(checkpoint)


def plan_tests(checkpoint: Checkpoint | str | Path, **settings: Any) -> Tests:
    """Check `evaluate`'s settings and read its files. Nothing is compiled."""
    checkpoint = _loaded(checkpoint)
    origin = checkpoint.origin
    inherited = origin.model_dump(include={"world", "surface", "arena"})
    given = set_in(settings)
    if isinstance(given.get("steps"), int):
        given["steps"] = [given["steps"]]
    given["rules"] = over_inherited(given.get("rules", {}), as_table(origin.rules))
    chosen = parse(EvaluateSettings, inherited | given)
    check_world_given(origin, given)

    network = checkpoint.with_controller(chosen.controller).network()
    task = make_task(chosen.world, chosen.rules, chosen.surface, network)
    unread = unread_in_tests(task, not isinstance(chosen.world, str), chosen.starts is not None)
    chosen = chosen.model_copy(update={"world": task.world.name})
    if chosen.mute:
        task = task.change(senses={"muted": True})
    usual_arena = (
        PAPER_2D_EVALUATION if is_paper_2d(chosen.rules, chosen.world) else "random_obstacles"
    )
    arena_choice = usual_arena if chosen.arena is None else chosen.arena
    arena = surveyed(arena_for(arena_choice, chosen.rules, chosen.world))
    starts = load_starts(chosen.starts, arena) if chosen.starts else None
    pair = swap_turns(checkpoint.pair) if chosen.swap_turns else checkpoint.pair
    usual_budgets = _GRID_BUDGETS if task.world.steps_per_decision == 1 else _PHYSICS_BUDGETS
    budgets = sorted(set(chosen.steps or usual_budgets))
    usual_episodes = _SLOW_EPISODES if chosen.world in SLOW_WORLDS else _EPISODES
    episodes = chosen.episodes or (usual_episodes if starts is None else len(starts.x))
    check_tile(task, arena, chosen.tile or _usual_tile(task, episodes))

    conditions = {
        "world": chosen.world,
        "rules": changes_in(chosen.rules, chosen.world),
        "arena": arena_name(arena_choice),
        "surface": chosen.surface if hasattr(task.world, "surface") else None,
        "muted": bool(task.rules.senses.muted),
        "swap_turns": chosen.swap_turns,
        "crossed": origin.seed is not None and may_cross(origin, task) != chosen.swap_turns,
        "champion": origin.seed,
        "generation": origin.generation,
        "episodes": episodes,
        "seed": chosen.seed,
        "devices": describe_devices(),
    }
    return Tests(
        task, pair, arena, starts, chosen.seed, episodes, budgets, chosen.tile, conditions, unread
    )


def describe_conditions(conditions: Mapping[str, Any], ignored: Collection[str] = ()) -> str:
    """Put a test's world, rules, arena and surface into words, but for the `ignored` rules."""
    rules = {name: value for name, value in conditions["rules"].items() if name not in ignored}
    parts = [
        conditions["world"],
        f"{rules.pop('base')} rules",
        conditions["arena"],
        conditions["surface"],
    ]
    parts += [f"{key} = {value}" for key, value in flatten(rules)]
    parts.append(CROSSED * conditions["crossed"])
    return ", ".join(part for part in parts if part)


def arena_name(choice: Any) -> str:
    if isinstance(choice, str | Path):
        return str(choice)
    return (isinstance(choice, Mapping) and choice.get("name")) or "a custom arena"
