"""The registry of domains. It holds only names, so any layer may use it."""

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

from jaxcoevo.aliases import Values
from jaxcoevo.errors import InputError

DOMAINS = {
    name: f"jaxcoevo.{name}" for name in ("forage", "recruit", "battle", "tron", "morphology")
}
TASKS = ("recruit",)  # the domains that are a task on the kit, and export it as `TASK`
CUSTOM_DOMAIN = "custom"  # that of any other task
DEFAULT_DOMAIN = "forage"  # also that of a file which names none, as the authors' checkpoints do


class Domain(Protocol):
    """What each domain's package exports. Its study is in its `replication` folder."""

    @property
    def study(self) -> Callable[..., Path]:
        """Run or resume the study in a folder, and return the path of its report."""

    @property
    def sweep(self) -> Callable[..., Any]:
        """Make a run at each point of a grid of settings."""

    def study_page(self, folders: Sequence[Path]) -> Any:
        """The report of a finished study, or of several that differ only in their seeds."""

    def measure_conditions(self, conditions: Any, settings: Values, progress: bool) -> Any:
        """For `compare`: play the champions of every condition on the same episodes."""

    def stored_job(self, folder: Path) -> Any:
        """The job that made a run folder, or None if that took objects which no file holds."""


def find_domain(name: object) -> Domain:
    """Only a registered name is imported, since it may come from a file."""
    if not isinstance(name, str) or name not in DOMAINS:
        raise InputError(f"unknown domain {name!r:.40}")
    return cast(Domain, importlib.import_module(DOMAINS[name]))
