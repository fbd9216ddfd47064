"""From a command's settings to a job in a folder, for any domain."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Protocol, TypedDict

lazy import pandas as pd

from jaxcoevo.aliases import Table, Values
from jaxcoevo.inputs import Settings, config_context, error_context, flatten
from jaxcoevo.paths import as_path
from jaxcoevo.runs.growing import stored_manifest
from jaxcoevo.runs.progress import Watch
from jaxcoevo.runs.settings.config import Config
from jaxcoevo.runs.settings.evolution import Seeds
from jaxcoevo.runs.settings.unread import Unread, refuse_unread
from jaxcoevo.runs.storage.folder import START_FILE
lazy from jaxcoevo.runs.driver import Run, run_job  # Orbax and pandas are slow to import
lazy from jaxcoevo.runs.job import Job

UNRECORDED = ("tile", "keep_every")  # settings that a later command may change


type Tester = Callable[[Run], pd.DataFrame]


class Planned(Protocol):
    """A checked run, for which nothing has been compiled yet."""

    @property
    def remembered(self) -> Table:
        """Settings that a later command takes over, but that need not match."""

    @property
    def may_change(self) -> Collection[str]:
        """The keys of `record` that only `check_stored` compares."""

    def record(self) -> Table:
        """All that decides its results, with every default written out."""

    def unread(self) -> Unread: ...

    def check_stored(self, stored: Values) -> None:
        """Refuse to go on with a stored record that is another job's."""

    def job(self, label: str) -> Job: ...


@dataclasses.dataclass(frozen=True)
class PlannedJob:
    """The plan of a job that is cheap to build."""

    built: Job
    unread_keys: Unread = dataclasses.field(default_factory=dict)
    remembered: Table = dataclasses.field(default_factory=dict)
    may_change: Collection[str] = ()

    def record(self) -> Table:
        return self.built.config

    def unread(self) -> Unread:
        return self.unread_keys

    def check_stored(self, stored: Values) -> None:
        self.built.check_stored(stored)

    def job(self, label: str) -> Job:
        return dataclasses.replace(self.built, label=label)


class SweepSettings(Settings):
    """The keys that a sweep has beyond those of its runs."""

    vary: object = None

    def record(self) -> Table:
        return self.model_dump(exclude={"vary"})


class SweepSeeds(Settings):
    seeds: Seeds = 4  # at each point


class SweepKeys(TypedDict, total=False):
    vary: Values | None  # a list of values for each dotted key


class Planner[P: Planned]:
    """How one domain turns settings into runs. It gives that domain resuming and sweeps."""

    domain: str
    config: type[Config]
    sweep_settings: type[SweepSettings] = SweepSettings
    distributes = False  # whether its jobs can be shared among hosts
    per_run: Collection[str] = ()  # keys in which a sweep's older points may differ from its new

    def read(self, path: str | Path | None, keywords: Values) -> Table:
        """A command's settings, unchecked."""
        return self.config.read(path, keywords)

    def plan(self, values: Table, is_new: bool = True) -> P:
        """Check a run's settings, and read its files.

        A run that an earlier release has begun goes on, even if a new one like it would be refused.
        """
        raise NotImplementedError

    def over_stored(self, config: Values, remembered: Values, given: Values) -> Table:
        """Lay `given` over the settings that a run has recorded, or that a sweep's runs share."""
        return self.config.merge(config, remembered, given)

    def with_start(self, file: Path | None, values: Table) -> Table:
        """Add the genome that a stored run was started from, which it keeps in `file`."""
        return values

    def variable_keys(self) -> list[str]:
        """The dotted keys that a sweep may vary: those that take one number or word."""
        fixed = {"seeds", "first_seed", "algorithm.version", *UNRECORDED}
        defaults = flatten(self.config().model_dump(mode="json"))
        return [key for key, value in defaults if not isinstance(value, list) and key not in fixed]

    def axis(self, key: str, values: list[object]) -> tuple[str, list[object]]:
        """A key that a user varies and its values, in the form that a run's settings have."""
        section = self.config.shorthands.get(key)
        is_named = all(isinstance(value, str) for value in values)
        return f"{key}.{section}" if section and is_named else key, values

    def testers(self, plans: Sequence[P], settings: Any) -> tuple[list[Tester], str]:
        """Return what gives a sweep its rows for each finished run, and in words where it tests."""
        return [lambda run: run.champions[["seed", "fitness", "fitness_error"]]] * len(plans), ""


def evolve_in(
    planner: Planner, out: str | Path, config: str | Path | None, keywords: Values, watch: Watch
) -> Run:
    """Make one run in the folder `out`, or resume it. Unset keys come from that folder."""
    folder, given = as_path(out), planner.read(config, keywords)
    stored = stored_manifest(folder, planner.domain, "run")
    with config_context(config, keywords):
        if stored is None:
            plan = planner.plan(given)
        else:
            with error_context(folder):
                values = planner.over_stored(stored.config, stored.remembered, given)
            plan = planner.plan(planner.with_start(folder / START_FILE, values), is_new=False)
        refuse_unread(given, [plan.unread()], stored.config if stored else None)
    return run_job(plan.job("Evolving"), folder, watch)
