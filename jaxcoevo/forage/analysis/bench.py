"""Play one pair under the conditions that the analyses compare, all from the same starts."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, TypedDict

import jax
import numpy as np
from pydantic import Field, StrictBool

from jaxcoevo.aliases import Values
from jaxcoevo.experiments.settings import MAX_STEPS, Steps
from jaxcoevo.forage.analysis.probe import ForkWhen, Probe, ProbeOutcome
from jaxcoevo.forage.analysis.subjects import Subject
from jaxcoevo.forage.arenas import PAPER_FIELDS, ArenaChoice
from jaxcoevo.forage.commands.evaluation import EvaluationPlan, describe_conditions, plan_evaluation
from jaxcoevo.forage.commands.settings import AnyArena, ForageConfig
from jaxcoevo.forage.controllers import swap_turns
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.forage.rule_sets import RuleChoice
from jaxcoevo.forage.worlds import traits
from jaxcoevo.inputs import UNCHECKED, Count, Index
from jaxcoevo.report.statistics import Measure, percent

_EPISODES, _SLOW_EPISODES = 512, 64

_Episodes = Annotated[Count, Field(le=1_000_000)]


class AnalysisSettings(ForageConfig):
    """The analyses' keywords. World, surface, rules and arena default to each checkpoint's."""

    world: str | None = None
    worlds: list[str] | None = None  # those that are compared; grid and one physical world if unset
    surface: str | None = None
    rules: Annotated[RuleChoice | None, UNCHECKED] = None
    arena: AnyArena = None
    steps: Annotated[Steps, Field(le=100_000)] | None = None  # of the world that a pair is in
    reach: Annotated[Count, Field(le=MAX_STEPS // 100_000)] | None = None  # times `steps`
    episodes: Annotated[
        _Episodes | None, Field(description=f"{_EPISODES}; {_SLOW_EPISODES} in a slow world")
    ] = None
    slow_episodes: _Episodes | None = None  # in mjx and pybullet; `episodes` if only that is set
    seed: Index = 0
    swap_turns: StrictBool = False


class AnalysisKeys(TypedDict, total=False):
    world: str | None
    worlds: Sequence[str] | None
    surface: str | None
    rules: RuleChoice | None
    arena: ArenaChoice | None
    steps: int | None
    reach: int | None
    episodes: int | None
    slow_episodes: int | None
    seed: int | None
    swap_turns: bool | None


class Bench:
    """One pair's episodes. Each condition is played once, however many analyses ask for it."""

    def __init__(
        self, subject: Subject, settings: AnalysisSettings, seed: int, counted_in: str | None = None
    ) -> None:
        """`steps` are those of the world `counted_in`, or else of the one that the pair is in."""
        self.subject, self.settings, self.seed = subject, settings, seed
        self.world = settings.world or subject.checkpoint.origin.world
        self._counts_moves = traits(counted_in or self.world).on_grid
        self.on_grid = traits(self.world).on_grid
        physical = "planar" if self.on_grid else self.world
        self.worlds = list(dict.fromkeys(settings.worlds or ["grid", physical]))
        self._tests: dict[str, EvaluationPlan] = {}
        self._played: dict[str, ProbeOutcome] = {}

    def tests(self, world: str | None = None) -> EvaluationPlan:
        """The plain episodes in a world, checked. Their largest budget is the analyses'."""
        world, chosen = world or self.world, self.settings
        if world not in self._tests:
            can, steps, each = traits(world), chosen.steps, ROBOT.steps_per_decision
            if steps and can.on_grid != self._counts_moves:
                steps = steps // each if can.on_grid else steps * each
            episodes = (can.slow and chosen.slow_episodes) or chosen.episodes
            # With half a tile, a pair's few episodes still reach two cores.
            halved = can.slow and jax.default_backend() == "cpu" and can.cpu_tile // 2
            arena = chosen.arena or self.subject.checkpoint.origin.arena
            if (
                self.on_grid
                and not can.on_grid
                and isinstance(arena, str)
                and arena in PAPER_FIELDS
            ):
                arena = "random_obstacles"  # the paper's fields exist only in 2D
            self._tests[world] = plan_evaluation(
                self.subject.checkpoint,
                **chosen.model_dump(include={"surface", "rules", "swap_turns"}),
                arena=arena,
                world=world,
                steps=None if steps is None else max(1, steps),
                episodes=episodes or (_SLOW_EPISODES if can.slow else _EPISODES),
                seed=self.seed,
                tile=halved or None,
            )
        return self._tests[world]

    def conditions(self) -> str:
        """In words, all that decides how the pair is tested in its own world."""
        tests, unit = self.tests(), "moves" if self.on_grid else "steps"
        words = describe_conditions(tests.conditions, ignored=("fitness", "training"))
        return f"{words}, for {tests.budgets[-1]:,} {unit}"

    def play(
        self,
        world: str | None = None,
        *,
        brains: tuple[int, int] = (0, 1),
        swapped_turns: bool = False,
        reach: int = 1,
        fork: ForkWhen = ForkWhen.NEVER,
        cue_on: bool = False,
        **changes: Values,
    ) -> ProbeOutcome:
        """Play for `reach` times the budget, with `brains` as A and B, and rules changed."""
        tests = self.tests(world)
        task = tests.task.change(**changes)
        key = repr((task.world.name, brains, swapped_turns, reach, fork, cue_on, task.rules))
        if key not in self._played:
            pair = jax.tree.map(lambda leaf: np.asarray(leaf)[list(brains)], tests.pair)
            self._played[key] = dataclasses.replace(  # type: ignore[assignment]
                tests,
                task=Probe(**vars(task), fork_when=int(fork), cue_on=cue_on),
                pair=swap_turns(pair) if swapped_turns else pair,
                budgets=[reach * tests.budgets[-1]],
            ).play()
        return self._played[key]


def success(
    played: ProbeOutcome, robot: int | slice = slice(None), steps: int = 2**31 - 1
) -> Measure:
    """The percentage of episodes in which a robot, or each of the two, arrived."""
    return percent(played.success(steps)[:, robot])


def time_stalled(played: ProbeOutcome, robot: int | slice = slice(None)) -> Measure:
    return percent(played.stalled_steps[:, robot], played.searching_steps[:, robot])


def release(played: ProbeOutcome, signalled: int, arrived: int | slice = slice(None)) -> Measure:
    """The percentage of decisions that began stalled and ended free."""
    return percent(played.releases[:, arrived, signalled], played.stalls[:, arrived, signalled])


def release_gap(played: ProbeOutcome, arrived: int | slice = slice(None)) -> Measure:
    """The paper's figure: release with the partner signalling, less release without."""
    return release(played, 1, arrived) - release(played, 0, arrived)
