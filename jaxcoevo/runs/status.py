"""What an output folder holds, and how far it is. It reads a few small files, and needs no JAX."""

import dataclasses
import os
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from jaxcoevo.aliases import Table, Values
from jaxcoevo.domains import DEFAULT_DOMAIN, DOMAINS
from jaxcoevo.inputs import flatten, nested
from jaxcoevo.paths import as_path
from jaxcoevo.report import counted
from jaxcoevo.runs.contents import planned_runs
from jaxcoevo.runs.storage.cohorts import cohorts_of
from jaxcoevo.runs.storage.folder import (
    MANIFEST,
    REPORT,
    UNFINISHED,
    Manifest,
    is_output,
    read_manifest,
    wanted_manifest,
)
from jaxcoevo.runs.storage.locks import has_writer
from jaxcoevo.runs.storage.tables import written_champions

type State = Literal["finished", "running", "stopped"]

_LISTED = 40  # runs


@dataclasses.dataclass(frozen=True)
class Status:
    """`print` it, or read its fields."""

    folder: Path
    kind: str  # "run", "sweep", "study", "analysis" or "cross-play"
    domain: str
    format: int
    state: State
    seeds: int | None
    done: int  # a run's saved generations, of its slowest seed; or else the finished runs
    total: int
    command: str | None  # that goes on with it; None if there is none
    world: str | None = None
    saved_at: float | None = None  # of a run's newest state, in seconds since the epoch
    seconds_left: float | None = None  # at the pace between a running run's last two saves
    runs: Sequence[Status] = ()  # those of a sweep or a study that have begun

    def summary(self) -> Table:
        """As JSON values."""
        runs = [run.summary() for run in self.runs]
        return vars(self) | {"folder": str(self.folder), "runs": runs}

    def __str__(self) -> str:
        held = f"{self.domain} {self.kind}" + f" in {self.world}" * bool(self.world)
        held += f", {counted(self.seeds, 'seed')}" if self.seeds else ""
        lines = [f"{self.folder}: {held}, format {self.format}", self._progress().capitalize()]
        shown = (
            sorted(self.runs, key=lambda run: run.state == "finished")
            if self.runs[_LISTED:]
            else self.runs
        )
        width = max((len(run.folder.name) for run in shown), default=0)
        lines += [f"  {run.folder.name:<{width}}  {run._progress()}" for run in shown[:_LISTED]]
        lines += [f"  and {len(shown) - _LISTED:,} more"] * (len(shown) > _LISTED)
        sizes = "seeds" if self.kind == "study" else "seeds or generations"
        lead = {
            "finished": f"To extend it, raise the {sizes} in",
            "running": "If it stops, go on with",
            "stopped": "Go on with",
        }[self.state]
        if self.command:
            lines.append(f"{lead}: {self.command}")
        elif self.state != "finished":
            lines.append("To go on, repeat the command that began it.")
        if self.state == "finished" and self.kind != "run":
            lines.append(f"Report: {self.folder / REPORT}")
        return "\n".join(lines)

    def _progress(self) -> str:
        unit = "generation" if self.kind == "run" else "run"
        words = self.state + f": {self.done:,} of {counted(self.total, unit)}" * bool(self.total)
        if self.state == "finished":
            return words
        if self.saved_at:
            words += f", saved {_duration(time.time() - self.saved_at)} ago"
        if self.seconds_left:
            words += f", about {_duration(self.seconds_left)} to go"
        if self.total and self.done >= self.total:
            words += ", with its " + (
                "champions to choose" if self.kind == "run" else "tests or report to make"
            )
        return words


def status(folder: str | Path) -> Status:
    """Say what any output folder holds, how far it is, and which command goes on with it."""
    folder = as_path(folder)
    manifest = wanted_manifest(folder)
    if manifest.kind == "run":
        return _of_run(folder, manifest, _command(folder, manifest))
    planned, before = planned_runs(folder), read_manifest(folder).config
    runs = [
        _of_run(run, _extended(read_manifest(run), before, manifest.config), None)
        for run in filter(is_output, planned)
    ]
    done = sum(run.state == "finished" for run in runs)
    is_whole = done == len(planned) and (folder / REPORT).exists()
    return Status(
        **_about(folder, manifest, is_whole and not (folder / UNFINISHED).exists()),
        done=done,
        total=len(planned),
        command=_command(folder, manifest),
        runs=runs,
    )


def _about(folder: Path, manifest: Manifest, is_whole: bool) -> Table:
    state = "running" if has_writer(folder) else "finished" if is_whole else "stopped"
    held = {key: manifest.config.get(key) for key in ("seeds", "world")}
    return (
        manifest.model_dump(include={"kind", "domain", "format"})
        | held
        | {"folder": folder, "state": state}
    )


def _extended(run: Manifest, before: Values, wanted: Values) -> Manifest:
    """A run with the sizes that its sweep or study is being extended to."""
    own = run.config
    keys = ["seeds", "generations"] if own["first_seed"] == wanted["first_seed"] else []
    sizes = {key: wanted[key] for key in keys if own[key] == before.get(key)}
    return run.model_copy(update={"config": own | sizes})


def _of_run(folder: Path, manifest: Manifest, command: str | None) -> Status:
    total, cohorts = manifest.config["generations"], cohorts_of(folder, manifest)
    written = written_champions(folder)
    is_whole = all(written.get(seed) == total for each in cohorts for seed in each.seeds)
    # A run that its study has not yet extended has no saved state for its new seeds.
    has_all = manifest.config["seeds"] == read_manifest(folder).config["seeds"]
    slowest = min((each.states for each in cohorts), key=lambda states: states.newest)
    about, saves = _about(folder, manifest, is_whole), slowest.saved_at()
    done, left = total if is_whole else slowest.newest * has_all, None
    # The manifest is written whenever the run goes on, so later saves are this process's.
    recent = [each for each in saves.items() if each[1] > (folder / MANIFEST).stat().st_mtime]
    if about["state"] == "running" and len(recent) > 1:
        (first, began), (last, ended) = recent[-2:]
        left = max(0, (total - last) * (ended - began) / (last - first) + ended - time.time())
    saved_at = max(saves.values(), default=None)
    return Status(
        **about, done=done, total=total, command=command, saved_at=saved_at, seconds_left=left
    )


def _command(folder: Path, manifest: Manifest) -> str | None:
    parent = folder.parent if folder.name not in ("", "..") else folder.resolve().parent
    if (
        manifest.kind == "run"
        and is_output(parent)
        and read_manifest(parent).kind in ("sweep", "study")
    ):
        return _command(parent, wanted_manifest(parent))
    verb, domain = {"run": "evolve"}.get(manifest.kind, manifest.kind), manifest.domain
    if verb not in ("evolve", "sweep", "study"):
        return None
    task = manifest.remembered.get("task_name")
    keys = [key for key, _ in flatten(manifest.config) if key.startswith("sources.")]
    objects = [key.removeprefix("sources.") for key in keys] or [
        *nested(manifest.config).get("own", ())
    ]
    if objects := [key for key in objects if not (task and key == "env")] or ["env"] * (
        domain not in DOMAINS and not task
    ):
        package, env = (
            ("forage", "")
            if domain == DEFAULT_DOMAIN
            else ("experiments", f"{task!r}, " if task else "env, ")
        )
        again = "".join(f", {key}=..." for key in objects if key != "env")
        return f"jaxcoevo.{package}.{verb}({env}{str(folder)!r}{again})"
    if verb == "evolve" and not task and domain != DEFAULT_DOMAIN:
        return None  # it has been moved out of its study
    which = ["--task", str(task)] if task else [domain] * (domain != DEFAULT_DOMAIN)
    place = os.path.join(os.curdir, folder) if str(folder)[0] in "-~" else str(folder)  # noqa: PTH118
    return shlex.join(["jaxcoevo", verb, *which, "--out", place])


def _duration(seconds: float) -> str:
    units = (86400, "day"), (3600, "hour"), (60, "minute")
    size, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "second"))
    return counted(max(0, round(seconds / size)), unit)
