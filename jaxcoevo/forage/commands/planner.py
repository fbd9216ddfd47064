"""How foraging's runs are resumed and swept."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
lazy import pandas as pd

from jaxcoevo.aliases import Table, Values
from jaxcoevo.arrays import stack
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.plan import TeamPlanner
from jaxcoevo.forage.arenas import self_contained
from jaxcoevo.forage.checkpoint import Checkpoint, digest, load_checkpoint, parse_checkpoint
from jaxcoevo.forage.commands.evaluation import EvaluationPlan, common_ground, plan_evaluation
from jaxcoevo.forage.commands.plan import ForagePlan, plan_run
from jaxcoevo.forage.commands.settings import EvolveConfig, SweepTests
from jaxcoevo.forage.controllers import blank_pair, swap_turns
from jaxcoevo.forage.rule_sets import changes_in
from jaxcoevo.forage.rules import DEFAULT
from jaxcoevo.inputs import error_context, flatten, read_text, set_in
from jaxcoevo.paths import as_path
from jaxcoevo.runs.hardware import hosts
from jaxcoevo.runs.planning import Tester
from jaxcoevo.runs.storage.tables import champion_path
lazy from jaxcoevo.runs.driver import Run

_FIXED = ("checkpoint", "swap_turns", "rules", "randomise.friction", "nsga2.goals")


class ForagePlanner(TeamPlanner[ForagePlan]):
    domain, config, sweep_settings = "forage", EvolveConfig, SweepTests
    per_run = (*TeamPlanner.per_run, "rules.network.gru_only")

    def plan(self, values: Table, is_new: bool = True) -> ForagePlan:
        return plan_run(values, is_new)

    def over_stored(self, config: Values, remembered: Values, given: Values) -> Table:
        values = {key: value for key, value in config.items() if key != "from"}
        values["rules"] = changes_in(config["rules"], config["world"])
        if values.get("test_arena"):
            (values["test_arena"],) = values["test_arena"]
        return super().over_stored(values, remembered, given)

    def with_start(self, file: Path | None, values: Table) -> Table:
        """Start from the pair in the leader's `file`, unless `values` name another.

        A run folder names that pair if any of its seeds' champions is it, since which is fittest
        may have changed. The file already has its turns swapped, if they were.
        """
        found = hosts.is_leader() and file is not None and file.exists()
        with error_context(file):
            if not (text := hosts.text_from_leader(read_text(file) if found and file else "")):
                return values
            kept = parse_checkpoint(text)
        if (start := values.get("from")) is not None and not _leads_to(kept, start, values):
            return values
        return {**values, "from": kept} | ({} if start is None else {"swap_turns": False})

    def variable_keys(self) -> list[str]:
        rules = dict(flatten({"base": None} | dataclasses.asdict(DEFAULT), "rules."))
        return [*(key for key in super().variable_keys() if key not in _FIXED), *rules]

    def axis(self, key: str, values: list[object]) -> tuple[str, list[object]]:
        if key not in ("arena", "arenas"):
            return super().axis(key, values)
        groups = (each if isinstance(each, list | tuple) else [each] for each in values)
        return "arenas", [[*map(_named, group)] for group in groups]

    def testers(
        self, plans: Sequence[ForagePlan], settings: SweepTests
    ) -> tuple[list[Tester], str]:
        """Points that evolve in different places are tested in one."""
        origins = [plan.origin(0) for plan in plans]
        given = set_in({"world": settings.test_world, "arena": settings.test_arena})
        given |= {"steps": settings.test_steps, "episodes": settings.test_episodes}
        ground, tests = common_ground(origins, settings.test_world), []
        ground.pop("surface", None)  # that is among each point's own rules
        for plan, origin in zip(plans, origins, strict=True):
            task = plan.task
            blank = Checkpoint(blank_pair(task.controller), origin, task.controller)
            own: Table = {"world": task.world} if "world" in plan.custom.given else {}
            with error_context("in the tests"):
                tests.append(plan_evaluation(blank, **own | ground | given))
        where = "{world}, on {arena}".format(**tests[0].conditions)
        return [functools.partial(_test_champions, each) for each in tests], where


def _named(arena: object) -> object:
    """A file's contents, under its own name if they have none, since a table needs one."""
    if not isinstance(arena, str | Path) or isinstance(plan := self_contained(arena), str):
        return arena
    return plan | {"name": plan["name"] or Path(arena).stem}


def _leads_to(kept: Checkpoint, start: object, values: Values) -> bool:
    if not isinstance(start, str | Path):
        return False
    try:
        pair = load_checkpoint(start, kept.origin.seed if as_path(start).is_dir() else None).pair
        swapped = values.get("swap_turns")
        if not swapped and digest([pair]) == digest([kept.pair]):
            return True
        return swapped is not False and digest([swap_turns(pair)]) == digest([kept.pair])
    except InputError:  # planning with it will say why
        return False


def _test_champions(tests: EvaluationPlan, run: Run) -> pd.DataFrame:
    """Give each champion the episodes of `evaluate --seed K`, K being its seed."""
    folder, champions = run.folder, run.champions
    seeds = champions.seed.to_numpy(np.int32)
    pairs = [load_checkpoint(champion_path(folder, seed)).pair for seed in seeds]
    columns = tests.play_pairs(stack(pairs), seeds)
    each = champions.loc[
        champions.index.repeat(len(tests.budgets)), ["seed", "fitness", "fitness_error"]
    ]
    order = ["steps", "success_a", "success_b", "non_finite_episodes"]
    return each.assign(**{name: columns[name].ravel() for name in order})
