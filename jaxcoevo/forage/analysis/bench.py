"""Play one pair under the conditions that the analyses compare, all from the same starts."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

import jax
import numpy as np
from pydantic import Field, StrictBool

from jaxcoevo.forage.analysis.probe import ForkWhen, Noted, Probe
from jaxcoevo.forage.analysis.subjects import Subject
from jaxcoevo.forage.arenas import PAPER_FIELDS
from jaxcoevo.forage.controller import swap_turns
from jaxcoevo.forage.evaluation import Steps, Tests, describe_conditions, plan_tests
from jaxcoevo.forage.rules import MAX_STEPS
from jaxcoevo.forage.worlds import SLOW_WORLDS
from jaxcoevo.forage.worlds.robot import STEPS_PER_DECISION
from jaxcoevo.inputs import Count, Index, Settings
from jaxcoevo.report.statistics import Measure, percent

_EPISODES, _SLOW_EPISODES = 512, 64
_MJX_TILE = 16  # so that a pair's few episodes still reach two cores

_Episodes = Annotated[Count, Field(le=1_000_000)]


class AnalysisSettings(Settings):
    """The analyses' keywords. World, surface, rules and arena default to each checkpoint's."""

    world: str | None = None
    worlds: list[str] | None = None  # those that are compared; grid and one physical world if unset
    surface: str | None = None
    rules: Any = None
    arena: Any = None
    steps: Annotated[Steps, Field(le=100_000)] | None = None  # of the world that a pair is in
    reach: Annotated[Count, Field(le=MAX_STEPS // 100_000)] | None = None  # times `steps`
    episodes: _Episodes | None = None
    slow_episodes: _Episodes | None = None  # in mjx and pybullet; `episodes` if only that is set
    seed: Index = 0
    swap_turns: StrictBool = False


class Bench:
    """One pair's episodes. Each condition is played once, however many analyses ask for it."""

    def __init__(
        self, subject: Subject, settings: AnalysisSettings, seed: int, counted_in: str | None = None
    ) -> None:
        """`steps` are those of the world `counted_in`, or else of the one that the pair is in."""
        self.subject, self.settings, self.seed = subject, settings, seed
        self.world = settings.world or subject.checkpoint.origin.world
        self._counts_moves = (counted_in or self.world) == "grid"
        physical = "planar" if self.world == "grid" else self.world
        self.worlds = list(dict.fromkeys(settings.worlds or ["grid", physical]))
        self._tests: dict[str, Tests] = {}
        self._played: dict[str, Noted] = {}

    def tests(self, world: str | None = None) -> Tests:
        """The plain episodes in a world, checked. Their largest budget is the analyses'."""
        world, chosen = world or self.world, self.settings
        if world not in self._tests:
            slow, steps = world in SLOW_WORLDS, chosen.steps
            if steps and (world == "grid") != self._counts_moves:
                steps = (
                    steps // STEPS_PER_DECISION if world == "grid" else steps * STEPS_PER_DECISION
                )
            episodes = (slow and chosen.slow_episodes) or chosen.episodes
            arena = chosen.arena or self.subject.checkpoint.origin.arena
            if self.world == "grid" != world and isinstance(arena, str) and arena in PAPER_FIELDS:
                arena = "random_obstacles"  # the paper's fields exist only in 2D
            self._tests[world] = plan_tests(
                self.subject.checkpoint,
                **chosen.model_dump(include={"surface", "rules", "swap_turns"}),
                arena=arena,
                world=world,
                steps=None if steps is None else max(1, steps),
                episodes=episodes or (_SLOW_EPISODES if slow else _EPISODES),
                seed=self.seed,
                tile=_MJX_TILE if world == "mjx" and jax.default_backend() == "cpu" else None,
            )
        return self._tests[world]

    def conditions(self) -> str:
        """In words, all that decides how the pair is tested in its own world."""
        tests, unit = self.tests(), "moves" if self.world == "grid" else "steps"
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
        **changes: Mapping[str, Any],
    ) -> Noted:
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


def success(played: Noted, robot: Any = slice(None), steps: int = 2**31 - 1) -> Measure:
    """The percentage of episodes in which a robot, or each of the two, arrived."""
    return percent(played.success(steps)[:, robot])


def time_stalled(played: Noted, robot: Any = slice(None)) -> Measure:
    return percent(played.stalled_steps[:, robot], played.searching_steps[:, robot])


def release(played: Noted, signalled: int, arrived: Any = slice(None)) -> Measure:
    """The percentage of decisions that began stalled and ended free."""
    return percent(played.releases[:, arrived, signalled], played.stalls[:, arrived, signalled])


def release_gap(played: Noted, arrived: Any = slice(None)) -> Measure:
    """The paper's figure: release with the partner signalling, less release without."""
    return release(played, 1, arrived) - release(played, 0, arrived)
