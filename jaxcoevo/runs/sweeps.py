"""Make a run at every point of a grid of settings, in any domain."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import jax
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import config_context, error_context, flatten, nested, parse
from jaxcoevo.paths import as_path
from jaxcoevo.report.figures import file_of
from jaxcoevo.runs.driver import run_job
from jaxcoevo.runs.growing import growing_folder, stored_manifest
from jaxcoevo.runs.hardware import hosts
from jaxcoevo.runs.planning import UNRECORDED, Planned, Planner, SweepSeeds, SweepSettings
from jaxcoevo.runs.progress import Watch
from jaxcoevo.runs.reports.sweep_figures import sweep_figure
from jaxcoevo.runs.reports.sweeps import SWEEP_PLOT, SWEEP_TABLE, shown_by, sweep_page
from jaxcoevo.runs.settings.grids import Point, axes_of, grid_points, label_of, point_name
from jaxcoevo.runs.settings.unread import refuse_unread
from jaxcoevo.runs.storage.folder import REPORT, START_FILE, Manifest, atomic_write
from jaxcoevo.runs.storage.pages import write_page
from jaxcoevo.runs.storage.tables import parse_table, write_table

_GROWING = {"generations", "seeds", "values"}

_ALWAYS = {*UNRECORDED, "task_name"}  # remembered

type _Points = list[tuple[Point, Planned]]


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A finished sweep."""

    folder: Path
    table: pd.DataFrame  # a row for each point and seed, and for each budget of any tests
    varied: list[str]  # the columns that name a point
    episodes: int  # that each champion was tested on, or 0

    @property
    def figure(self) -> Figure:
        return sweep_figure(self.table, self.varied, self.episodes)


def sweep_in(
    planner: Planner, out: str | Path, config: str | Path | None, keywords: Values, watch: Watch
) -> Sweep:
    """Evolve every seed at every combination of `vary`, in the folder `out`, or resume there."""
    if jax.process_count() > 1 and not planner.distributes:
        raise InputError(f"a {planner.domain} sweep runs in one process; use a job array")
    folder, given = as_path(out), planner.read(config, keywords)
    stored = stored_manifest(folder, planner.domain, "sweep")
    varied_here = vary if isinstance(vary := keywords.get("vary"), Mapping) else {}
    with config_context(config, {**keywords, **dict(flatten(varied_here))}):
        values = _over(planner, stored, folder, given) if stored else vars(SweepSeeds()) | given
        keys = planner.sweep_settings.model_fields
        chosen = parse(planner.sweep_settings, {k: values.pop(k) for k in keys if k in values})
        points = plan_points(planner, values, chosen.vary, folder)
        _refuse_unread({k: v for k, v in given.items() if k not in keys}, points, stored)
    testers, tested_in = planner.testers([plan for _, plan in points], chosen)
    wanted, leads, tables = _manifest(planner, points, chosen, tested_in), hosts.is_leader(), []
    with _holding(planner, points[0][1], folder, wanted) if leads else contextlib.nullcontext():
        for number, ((point, plan), test) in enumerate(zip(points, testers, strict=True), start=1):
            job = plan.job(f"{number}/{len(points)} Evolving")
            run = run_job(job, folder / point_name(point), watch)
            if leads:
                labels = {key: label_of(value) for key, value in point.items()}
                tables.append(pd.DataFrame(labels | dict(test(run))))
        if leads:
            write_table(folder / SWEEP_TABLE, pd.concat(tables))
    text = hosts.text_from_leader((folder / SWEEP_TABLE).read_text("utf-8") if leads else "")
    return Sweep(folder, parse_table(text.encode()), *shown_by(wanted.config))


def plan_points(
    planner: Planner, values: Table, vary: object, folder: Path | None = None
) -> _Points:
    """Check every point before any is run. Their values come back as the runs record them."""
    planned: dict[str, tuple[Point, Planned]] = {}
    for given in grid_points(_spelt_out(planner, vary), planner.variable_keys()):
        plan = planner.plan(settings := planner.config.merge(values, nested(given)))
        recorded = dict(flatten(plan.record()))
        point = {key: _recorded_value(recorded, key) for key in given}
        if (name := point_name(point)) in planned:
            raise InputError(f"{name} is in the sweep twice")
        if folder and (run := stored_manifest(folder / name, planner.domain, "run")):
            # A point of an older sweep may differ from the others in what its format implied.
            plan = planner.plan(planner.over_stored(run.config, run.remembered, settings))
        planned[name] = point, plan
    return list(planned.values())


def _spelt_out(planner: Planner, vary: object) -> Table:
    axes = axes_of(vary)
    if len(spelt := dict(itertools.starmap(planner.axis, axes.items()))) < len(axes):
        raise InputError("vary names one setting twice; give all of its values at once")
    return spelt


def _recorded_value(record: Values, key: str) -> object:
    """A user's own object is known by its name and its fingerprint."""
    if name := record.get(f"own.{key}"):
        return f"{name.split()[0]}-{record[f'sources.{key}'][:6]}"
    return record[key]


def _over(planner: Planner, stored: Manifest, folder: Path, given: Table) -> Table:
    """Lay `given` over a stored sweep's settings."""
    config, axes = dict(stored.config), _axes(stored)
    del config["varied"], config["values"]
    # As its first point has them, since what is varied decides what the others' defaults are.
    shared = nested({key: values[0] for key, values in axes.items()} | config)
    with error_context(folder):
        remembered = {key: value for key, value in stored.remembered.items() if key != "tested_in"}
        values = planner.over_stored(shared, remembered, given)
    values["vary"] = axes | (_spelt_out(planner, given["vary"]) if given.get("vary") else {})
    return planner.with_start(next(folder.glob(f"*/{START_FILE}"), None), values)


def _axes(manifest: Manifest) -> Table:
    return dict(zip(manifest.config["varied"], manifest.config["values"], strict=True))


def _refuse_unread(given: Table, points: _Points, stored: Manifest | None) -> None:
    """A varied key counts as given, unless the folder has varied it all along."""
    varied = [key for key in points[0][0] if not stored or key not in _axes(stored)]
    jobs = (plan.unread() for _, plan in points)
    refuse_unread(given | dict.fromkeys(varied), jobs, stored.config if stored else None)


@contextlib.contextmanager
def _holding(planner: Planner, plan: Planned, folder: Path, wanted: Manifest) -> Iterator[None]:
    growing = _GROWING | planner.sweep_settings.model_fields.keys()

    def report() -> None:
        write_page(folder / REPORT, page := sweep_page([folder]))
        atomic_write(folder / SWEEP_PLOT, file_of(page.sections[0].figures[0], "png"))

    free = {*plan.may_change, *planner.per_run}
    with growing_folder(folder, wanted, growing, report, free) as (stored, _):
        with error_context(folder):
            plan.check_stored(nested(stored.config))
        for key, values in _axes(stored).items() if (folder / SWEEP_TABLE).exists() else ():
            if dropped := [value for value in values if value not in _axes(wanted)[key]]:
                raise InputError(
                    f"{folder}: also holds {key} = {label_of(dropped[0])}; "
                    "name it, or choose a new folder"
                )
        yield


def _manifest(planner: Planner, points: _Points, chosen: SweepSettings, tested_in: str) -> Manifest:
    """Record what the points share, and the values in which they differ."""
    varied, records = list(points[0][0]), [dict(flatten(plan.record())) for _, plan in points]
    shared = {
        key: value
        for key, value in records[0].items()
        if key not in varied and all(key in record and record[key] == value for record in records)
    }
    values = [[*{label_of(p[key]): p[key] for p, _ in points}.values()] for key in varied]
    config = {"varied": varied, "values": values} | chosen.record() | shared
    remembered = dict(flatten(points[0][1].remembered))
    remembered = nested({k: v for k, v in remembered.items() if k in shared or k in _ALWAYS})
    remembered |= {"tested_in": tested_in} if tested_in else {}
    return Manifest(kind="sweep", domain=planner.domain, config=config, remembered=remembered)
