"""What each command does. Results go to standard output, and everything else to standard error."""

import datetime
import json
import sys
import textwrap
from pathlib import Path
from typing import Any, cast

import jaxcoevo
from jaxcoevo.aliases import Table
from jaxcoevo.domains import CUSTOM_DOMAIN, DEFAULT_DOMAIN, TASKS, find_domain
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import set_in
from jaxcoevo.paths import as_path
from jaxcoevo.runs.hardware.devices import describe_devices
from jaxcoevo.runs.storage.folder import REPORT, START_FILE, is_output, read_manifest

# Each command imports only what it uses, and `status` no JAX at all.
lazy from jaxcoevo import experiments, forage, morphology
lazy from jaxcoevo.cli.output import (
    evaluation_words,
    page_words,
    row_summary,
    run_words,
    table_words,
)
lazy from jaxcoevo.experiments.tasks import stored_task
lazy from jaxcoevo.forage.analysis.crossing import cross_play_page
lazy from jaxcoevo.forage.analysis.running import analysis_page, how_played, load_readings
lazy from jaxcoevo.forage.checkpoint import save_checkpoints
lazy from jaxcoevo.runs.champions import domain_of
lazy from jaxcoevo.runs.hardware.hosts import is_leader
lazy from jaxcoevo.runs.picking import Which, describe_champion, pick_champion
lazy from jaxcoevo.runs.reports.runs import runs_page
lazy from jaxcoevo.runs.reports.sweeps import SWEEP_PLOT, SWEEP_TABLE, sweep_means, sweep_page
lazy from jaxcoevo.runs.storage.pages import page_path, write_page

# The library's functions take these beside the keys of a config.
_NOT_KEYS = (
    "out",
    "config",
    "progress",
    "callback",
    "checkpoint",
    "sources",
    "vary",
    "source",
    "env",
)

type _Vary = list[list[object]] | None  # each is a key and then its values


def study(domain: str, out: Path | None, **options: object) -> None:
    out = out or Path("results", domain)
    page = find_domain(domain).study(out, **_watched(options))
    print(page_words(find_domain(domain).study_page([out])))
    print(f"On {describe_devices()}. Report: {page}")


def evolve(out: Path, task: str | None, **options: object) -> None:
    settings: Table = _watched(options)
    start = str(settings.get("checkpoint", out))
    if task := _own_task(task, out if is_output(out) else start):
        run = experiments.evolve(task, out, **for_task(settings))
    else:
        run = forage.evolve(out, **settings)
    if not is_leader():
        return
    config = read_manifest(out).config
    where = f"of {task}" if task else f"in {config['world']}"
    print(f"{config['generations']} generations {where}, on {describe_devices()}.")
    if not task and (out / START_FILE).exists():
        _print_source("Started from", forage.load_checkpoint(out / START_FILE))
    print(run_words(run))
    if len(run.champions) > 1:
        print(f"On episodes that all of them played, the fittest is {pick_champion(out)}.")
    print(f"Run folder: {out}")


def _print_source(lead: str, checkpoint: forage.Checkpoint) -> None:
    origin = checkpoint.origin
    if champion := describe_champion(origin.seed, origin.generation, origin.rank):
        print(f"{lead} {champion}.")


def _print_pick(lead: str, source: str, seed: int | None) -> None:
    if (folder := as_path(source)).is_dir():
        print(f"{lead} {pick_champion(folder, seed)}.")


def sweep(domain: str, out: Path, task: str | None, vary: _Vary, **options: object) -> None:
    settings = _watched(options) | {"vary": _axes(vary)}
    task = task or (domain if domain in TASKS else None)
    if (task := _own_task(task, out)) and domain not in (DEFAULT_DOMAIN, task):
        raise InputError(f"--task is for robots, and this is {domain}")
    if task:
        result = experiments.sweep(task, out, **for_task(settings))
    else:
        result = find_domain(domain).sweep(out, **settings)
    if is_leader():
        print(f"Means over seeds, with 95% intervals (on {describe_devices()}):")
        print(sweep_means(result.table, result.varied, result.episodes).to_string(index=False))
        print(f"Table: {out / SWEEP_TABLE}\nPlot: {out / SWEEP_PLOT}\nReport: {out / REPORT}")


def status(folder: Path, as_json: bool) -> None:
    found = jaxcoevo.status(folder)
    print(json.dumps(found.summary()) if as_json else found)


def evaluate(
    checkpoint: str, task: str | None, out: Path | None, as_json: bool, **options: object
) -> None:
    settings, path = _settings(options), as_path(checkpoint)
    is_run = not is_output(path) or read_manifest(path).kind == "run"
    if task := _own_task(task, checkpoint):
        table = experiments.evaluate_many(
            task, checkpoint, out=out, progress=True, **for_task(settings)
        )
    elif out or not is_run or not Which.take_from(dict(settings)).is_one:
        table = forage.evaluate_many(checkpoint, out, progress=True, **settings)
    else:
        (pair,) = forage.load_checkpoints(checkpoint, **vars(Which.take_from(settings)))
        result = forage.evaluate(pair, progress=True, **settings)
        print(json.dumps(result.summary()) if as_json else evaluation_words(result))
        return
    is_one = is_run and Which.take_from(dict(settings)).is_one
    if as_json:
        print(
            json.dumps(row_summary(table)) if task and is_one else table.to_json(orient="records")
        )
    else:
        print(table_words(table))
    _print_written(out)


def compare(
    sources: list[str],
    task: str | None,
    vary: _Vary,
    out: Path | None,
    as_json: bool,
    **options: object,
) -> None:
    settings: Table = _settings(options) | {"out": out, "vary": _axes(vary), "progress": True}
    if task := _own_task(task, sources[0]):
        found = experiments.compare(task, *sources, **for_task(settings))
    else:
        found = jaxcoevo.compare(*sources, **settings)
    tables = {"champions": found.table, "differences": found.differences}
    records = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
    print(json.dumps(records) if as_json else found)
    _print_written(out)


def communication(
    source: str,
    control: str | None,
    task: str | None,
    out: Path | None,
    as_json: bool,
    **options: object,
) -> None:
    settings: Table = _settings(options) | {"out": out, "progress": True}
    if task := _own_task(task, source):
        found = experiments.communication(task, source, control, **for_task(settings))
    else:
        found = forage.communication(source, control, **settings)
    print(found.table.to_json(orient="records") if as_json else found)
    _print_written(out)


def trace(checkpoint: str, task: str | None, out: Path, **options: object) -> None:
    settings = _settings(options)
    if task := _own_task(task, checkpoint):
        rows = experiments.trace(task, checkpoint, out, progress=True, **for_task(settings))
    else:
        rows = forage.trace(checkpoint, out, progress=True, **settings)
    print(f"Wrote {rows:,} rows to {out}")


def _print_written(out: Path | None) -> None:
    if out:
        print(f"Wrote {out}", file=sys.stderr)


def analyse(sources: list[str], out: Path | None, **options: object) -> None:
    out = out or Path(f"results/analysis/{datetime.datetime.now():%Y%m%d-%H%M%S}")
    for finding in forage.analyse(sources, out=out, progress=True, **_settings(options)).values():
        words = textwrap.fill(" ".join(finding.sentences), 100)
        table = finding.shown.set_index("Measure").rename_axis(None).to_string()
        print(finding.title.upper(), words, table, sep="\n", end="\n\n")
    print(*how_played(load_readings([out])), sep="\n")
    print(f"On {describe_devices()}. Report, with tables and figures beside it: {out / REPORT}")


def cross_play(sources: list[str], out: Path | None, **options: object) -> None:
    out = out or Path(f"results/cross-play/{datetime.datetime.now():%Y%m%d-%H%M%S}")
    forage.cross_play(sources, out, progress=True, **_settings(options))
    print(page_words(cross_play_page([out])))
    print(f"Report: {out / REPORT}")


def replay(checkpoint: str, task: str | None, out: Path, **options: object) -> None:
    settings = _settings(options)
    if task := _own_task(task, checkpoint):
        experiments.replay(task, checkpoint, out, progress=True, **for_task(settings))
    elif (domain := domain_of(checkpoint)) == "forage":
        if not (which := Which.take_from(settings)).is_one:
            raise InputError("a replay shows one pair")
        (loaded,) = forage.load_checkpoints(checkpoint, **vars(which))
        print(forage.replay(loaded, out, progress=True, **settings))
    else:
        champion, episode = settings.pop("champion", None), settings.pop("episode", None) or 0
        for name in settings:
            raise InputError(f"--{name.replace('_', '-')} is for foraging, and this is {domain}")
        print(cast(Any, find_domain(domain)).replay(checkpoint, out, champion, episode))
        _print_pick("It is", checkpoint, champion)
    print(f"Wrote {out}")


def export(folder: str, task: str | None, out: Path, **options: object) -> None:
    which = Which.take_from(options)
    if task := _own_task(task, folder):
        experiments.export(task, folder, out, **vars(which))
        print(f"Wrote {out}")
    elif domain_of(folder) == "morphology":
        if which.champion == "all" or which.generation or which.best:
            raise InputError("bodies are exported one at a time, and only a run's champions")
        morphology.save_mjcf(morphology.load_body(folder, which.champion), out)
        print(f"Wrote {out}")
        _print_pick("It is", folder, which.champion)
    else:
        _export_pairs(folder, out, which)


def _export_pairs(folder: str, out: Path, which: Which) -> None:
    first, *_ = pairs = forage.load_checkpoints(folder, **vars(which))
    if not (first.fits_the_authors or which.generation or which.best):
        raise InputError(
            f"{folder}: the authors' format holds only a GRU or an MLP of 16 units; the files in a "
            "run's champions folder are checkpoints for jaxcoevo"
        )
    if not which.is_one:
        save_checkpoints(pairs, out)
        print(f"Wrote {len(pairs):,} checkpoints into {out}")
        return
    forage.save_checkpoint(first, out)
    print(f"Wrote {out}")
    _print_source("It is", first)
    if "social" not in out.name and first.origin.controller == "gru":
        print("Note: the authors' essim3d.py needs a name with 'social' in it.", file=sys.stderr)
    if caveat := first.caveat():
        print(f"Note: {caveat}.", file=sys.stderr)


def report(folders: list[Path], out: Path | None) -> None:
    kinds = {read_manifest(folder).kind: folder for folder in folders}
    (kind, folder), *others = sorted(kinds.items(), reverse=True)
    if others:
        raise InputError(f"{folder}: is a {kind}, and is not reported with a {others[0][0]}")
    out = page_path(out or folders[0] / REPORT)
    pages = {"analysis": analysis_page, "cross-play": cross_play_page, "sweep": sweep_page}
    page = (
        find_domain(domain_of(folder)).study_page if kind == "study" else pages.get(kind, runs_page)
    )
    write_page(out, page(folders))
    print(f"Report: {out}")


def _settings(options: Table) -> Table:
    """The options that were given, and the keys of `--set`."""
    settings = set_in(options)
    for key, value in settings.pop("set", ()):
        if key in _NOT_KEYS:
            raise InputError(f"--set {key}: that is not a config key")
        if key in settings or (key == "from" and "checkpoint" in settings):
            raise InputError(f"{key} is given twice; leave one out")
        settings[key] = value
    return settings


def _watched(options: Table) -> Table:
    callback = jaxcoevo.tensorboard if options.pop("tensorboard") else None
    return _settings(options) | {"progress": True, "callback": callback}


def _axes(vary: _Vary) -> Table | None:
    axes = {str(key): values for key, *values in vary or []}
    if len(axes) < len(vary or []):
        raise InputError("--vary names one setting twice; give all of its values at once")
    return axes or None


def _own_task(name: str | None, source: str | Path) -> str | None:
    """The name of a task other than foraging: the one given, or else the one that made `source`."""
    if name is not None:
        return None if name == DEFAULT_DOMAIN else name
    if (path := as_path(source)).suffix.lower() == ".npy":
        raise InputError(f"{path}: does not say which task it is for; add --task recruit")
    is_own = (is_output(path) or path.suffix == ".json") and domain_of(path) in (
        CUSTOM_DOMAIN,
        *TASKS,
    )
    return stored_task(path) if is_own else None


def for_task(settings: Table) -> Table:
    """A task has one arena, and one budget."""
    settings = {"arena" if key == "arenas" else key: value for key, value in settings.items()}
    for key in ("arena", "steps"):
        if isinstance(values := settings.get(key), list) and len(values) == 1:
            settings[key] = values[0]
    return settings
