"""Evaluate one pair on many test episodes."""

import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, TypedDict, Unpack, cast

import numpy as np
from pydantic import Field, StrictBool

from jaxcoevo.aliases import Table, Values
from jaxcoevo.experiments.episodes import USUAL_EPISODES, USUAL_SLOW_EPISODES, EpisodeSet
from jaxcoevo.experiments.limits import check_tile
from jaxcoevo.experiments.many import play_many
from jaxcoevo.experiments.settings import Episodes
from jaxcoevo.forage.arenas import PAPER_2D_EVALUATION, USUAL_ARENA, ArenaChoice, arena_for
from jaxcoevo.forage.checkpoint import Checkpoint, Origin, check_world_given, load_checkpoint
from jaxcoevo.forage.commands.settings import AnyArena, AnyRules, Budgets, ForageConfig
from jaxcoevo.forage.commands.unread import unread_in_tests
from jaxcoevo.forage.controllers import Pair, can_swap_turns, swap_turns
from jaxcoevo.forage.env import make_env
from jaxcoevo.forage.episode import Outcome, Task, make_task
from jaxcoevo.forage.rule_sets import (
    RuleChoice,
    as_table,
    changes_in,
    is_mirrored,
    is_paper_2d,
    make_rules,
    over_inherited,
    spell_out,
)
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.worlds import traits
from jaxcoevo.forage.worlds.base import World
from jaxcoevo.inputs import UNCHECKED, Index, flatten, parse, set_in
from jaxcoevo.robots.catalogue import ControllerChoice
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.rollouts import Trajectory
from jaxcoevo.robots.starts import load_starts
from jaxcoevo.runs.hardware.devices import describe_devices
from jaxcoevo.runs.settings.evolution import Tile
from jaxcoevo.runs.settings.unread import Unread, refuse_unread

CROSSED = "left and right exchanged from where it evolved"

_GRID_BUDGETS = [50, 100, 200, 500]
_PHYSICS_BUDGETS = [2000, 3000, 4000, 6000]

_USUAL_BUDGETS = f"{_PHYSICS_BUDGETS}; in grid, {_GRID_BUDGETS}"


class EvaluateSettings(ForageConfig):
    """`evaluate`'s keywords. World, surface, rules and arena default to the checkpoint's."""

    world: Annotated[str | World, UNCHECKED]
    surface: str
    rules: AnyRules
    arena: AnyArena = None
    steps: Annotated[Budgets | None, Field(description=_USUAL_BUDGETS)] = None
    episodes: Annotated[
        Episodes | None,
        Field(
            description=f"{USUAL_EPISODES}; {USUAL_SLOW_EPISODES} in a slow world; "
            "one for each row of --starts"
        ),
    ] = None
    seed: Index = 0
    starts: Path | None = None
    mute: StrictBool = False
    swap_turns: StrictBool = False
    tile: Tile | None = None
    controller: object = None  # the Flax module, if the pair's is your own


class EvaluateKeys(TypedDict, total=False):
    world: str | World | None
    surface: str | None
    rules: RuleChoice | None
    arena: ArenaChoice | None
    steps: int | Sequence[int] | None
    episodes: int | None
    seed: int | None
    starts: str | Path | None
    mute: bool | None
    swap_turns: bool | None
    tile: int | None
    controller: ControllerChoice | None


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The outcome of each episode, as NumPy arrays, and what produced it."""

    conditions: Table
    budgets: list[int]
    outcome: Outcome
    _mirror: EvaluationPlan | None = dataclasses.field(default=None, repr=False, compare=False)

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

    def summary(self) -> Table:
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
class EvaluationPlan:
    """A checked evaluation, for which nothing has been compiled yet."""

    task: Task
    pair: Pair
    arena: Arena
    starts: Pose | None
    seed: int
    episodes: int
    budgets: list[int]  # in rising order
    tile: int | None
    conditions: Table
    unread: Unread

    @property
    def episode_set(self) -> EpisodeSet:
        env, sizes = make_env(self.task, self.arena), (self.seed, self.episodes, self.budgets[-1])
        return EpisodeSet(env, self.task.team, self.pair, *sizes, self.starts, self.tile)

    def play(self, progress: bool = False) -> Outcome:
        return self.episode_set.play(progress)

    def record(self, count: int, first: int = 0) -> Trajectory:
        return self.episode_set.record(first + np.arange(count))

    def play_pairs(self, pairs: Pair, seeds: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """Play `pairs`, on the episodes of their `seeds` if given; return [pairs, budgets]."""
        found = [
            [
                {name: each.mean() for name, each in success_by(outcome, steps).items()}
                | {"steps": steps, "non_finite_episodes": (~outcome.finite).sum()}
                for steps in self.budgets
            ]
            for outcome in play_many(dataclasses.replace(self.episode_set, genome=pairs), seeds)
        ]
        return {name: np.array([[at[name] for at in row] for row in found]) for name in found[0][0]}


def success_by(outcome: Outcome, steps: int) -> dict[str, np.ndarray]:
    """Whether A, B and both arrived within `steps`, each [episodes]."""
    a, b = np.asarray(outcome.success(steps)).T
    return {"success_a": a, "success_b": b, "success_both": a & b}


def evaluate(
    checkpoint: Checkpoint | str | Path, *, progress: bool = False, **settings: Unpack[EvaluateKeys]
) -> Evaluation:
    """Play test episodes on every local device."""
    checkpoint = _loaded(checkpoint)
    tests, mirror = plan_given_evaluation(checkpoint, settings), None
    if may_cross(checkpoint.origin, tests.task) and can_swap_turns(checkpoint.pair):
        mirror = _mirrored(tests)
    return Evaluation(tests.conditions, tests.budgets, tests.play(progress), mirror)


def _mirrored(tests: EvaluationPlan) -> EvaluationPlan:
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


def plan_given_evaluation(checkpoint: Checkpoint | str | Path, settings: Values) -> EvaluationPlan:
    """`plan_evaluation` for settings that a user gave, each of which must be read."""
    given = EvaluateSettings.read(None, settings)
    tests = plan_evaluation(checkpoint := _loaded(checkpoint), **given)
    refuse_unread_in(checkpoint.origin, given, [tests])
    return tests


def refuse_unread_in(origin: Origin, settings: Values, tests: list[EvaluationPlan]) -> None:
    held = {"surface": origin.surface, "rules": spell_out(origin.rules, origin.world)}
    given = set_in({key: settings.get(key) for key in held})
    refuse_unread(given, [each.unread for each in tests], held)


def _loaded(checkpoint: Checkpoint | str | Path) -> Checkpoint:
    return checkpoint if isinstance(checkpoint, Checkpoint) else load_checkpoint(checkpoint)


def plan_evaluation(
    checkpoint: Checkpoint | str | Path, **settings: Unpack[EvaluateKeys]
) -> EvaluationPlan:
    """Check `evaluate`'s settings and read its files. Nothing is compiled."""
    checkpoint = _loaded(checkpoint)
    origin = checkpoint.origin
    inherited = origin.model_dump(include={"world", "surface", "arena"})
    given = set_in(settings)
    given["rules"] = over_inherited(given.get("rules", {}), as_table(origin.rules))
    chosen = parse(EvaluateSettings, inherited | given)
    check_world_given(origin, given)

    network = checkpoint.with_controller(given.get("controller")).network()
    task = make_task(chosen.world, chosen.rules, chosen.surface, network)
    unread = unread_in_tests(task, not isinstance(chosen.world, str), chosen.starts is not None)
    world, can = task.world.name, traits(task.world)
    if chosen.mute:
        task = task.change(senses={"muted": True})
    usual_arena = PAPER_2D_EVALUATION if is_paper_2d(chosen.rules, world) else USUAL_ARENA
    arena_choice = usual_arena if chosen.arena is None else chosen.arena
    arena = arena_for(arena_choice, chosen.rules, world)
    starts = load_starts(chosen.starts, arena) if chosen.starts else None
    pair = swap_turns(checkpoint.pair) if chosen.swap_turns else checkpoint.pair
    usual_budgets = _GRID_BUDGETS if task.world.steps_per_decision == 1 else _PHYSICS_BUDGETS
    budgets = sorted(set(chosen.steps or usual_budgets))
    usual_episodes = USUAL_SLOW_EPISODES if can.slow else USUAL_EPISODES
    episodes = chosen.episodes or (usual_episodes if starts is None else len(starts.x))

    conditions = {
        "world": world,
        "rules": changes_in(chosen.rules, world),
        "arena": arena_name(arena_choice),
        "surface": chosen.surface if can.surface else None,
        "muted": bool(task.rules.senses.muted),
        "swap_turns": chosen.swap_turns,
        "crossed": origin.seed is not None and may_cross(origin, task) != chosen.swap_turns,
        "champion": origin.seed,
        "generation": origin.generation,
        "rank": origin.rank,
        "episodes": episodes,
        "seed": chosen.seed,
        "devices": describe_devices(),
    }
    plan = EvaluationPlan(
        task, pair, arena, starts, chosen.seed, episodes, budgets, chosen.tile, conditions, unread
    )
    check_tile((tests := plan.episode_set).env, tests.lanes)
    return plan


def common_ground(origins: Sequence[Origin], world: object = None) -> Table:
    """Where to test pairs of different origins alike: only the settings in which those differ."""
    ground, worlds = {}, [*dict.fromkeys(origin.world for origin in origins)]
    if world is None and len(worlds) > 1:
        world = ground["world"] = next((w for w in worlds if not traits(w).on_grid), worlds[0])
    place = cast("str | World", world or worlds[0])
    if traits(place).surface and len({origin.surface for origin in origins}) > 1:
        ground["surface"] = origins[0].surface
    name = place if isinstance(place, str) else place.name
    homes = {repr((origin.arena, is_paper_2d(origin.rules, name))) for origin in origins}
    return ground | ({"arena": USUAL_ARENA} if len(homes) > 1 else {})


def describe_conditions(conditions: Values, ignored: Collection[str] = ()) -> str:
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


def arena_name(choice: ArenaChoice) -> str:
    if isinstance(choice, str | Path):
        return str(choice)
    return (isinstance(choice, Mapping) and choice.get("name")) or "a custom arena"
