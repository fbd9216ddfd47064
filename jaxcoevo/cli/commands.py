"""What each command does. Results go to standard output, and everything else to standard error."""

import datetime
import json
import sys
import textwrap
from pathlib import Path
from typing import Any, cast

import jaxcoevo
from jaxcoevo import forage
from jaxcoevo.aliases import Table
from jaxcoevo.domains import find_domain
from jaxcoevo.errors import InputError
from jaxcoevo.forage.commands.evaluation import describe_conditions
from jaxcoevo.inputs import set_in
from jaxcoevo.paths import as_path
from jaxcoevo.runs.champions import domain_of
from jaxcoevo.runs.hardware.devices import describe_devices
from jaxcoevo.runs.hardware.hosts import is_leader
from jaxcoevo.runs.picking import describe_champion, pick_champion
from jaxcoevo.runs.storage.folder import REPORT, START_FILE, read_manifest
from jaxcoevo.runs.storage.replacing import check_replaceable
lazy from jaxcoevo import morphology
lazy from jaxcoevo.forage.analysis.crossing import cross_play_page
lazy from jaxcoevo.forage.analysis.running import analysis_page, how_played, load_readings
lazy from jaxcoevo.forage.replication.files import STAGES
lazy from jaxcoevo.forage.replication.report import median_success
lazy from jaxcoevo.report.page import Page
lazy from jaxcoevo.report.statistics import share_of
lazy from jaxcoevo.runs.storage.pages import write_page
lazy from jaxcoevo.runs.summary import runs_page
lazy from jaxcoevo.runs.sweep_report import SWEEP_PLOT, SWEEP_TABLE, sweep_means, sweep_page

# The library's functions take these beside the keys of a config.
_NOT_KEYS = ("out", "config", "progress", "callback", "checkpoint", "sources", "vary")


def study(domain: str, out: Path | None, **options: object) -> None:
    out = out or Path("results", domain)
    page = find_domain(domain).study(out, **_watched(options))
    if domain == "forage":
        _print_medians(out)
    else:
        _print_summary(find_domain(domain).study_page([out]))
    print(f"Report: {page}")


def _print_medians(out: Path) -> None:
    print(
        f"The median champion's success in planar, by where it evolved (on {describe_devices()}):"
    )
    for stage, success in median_success(out).items():
        print(f"  {STAGES[stage]:<16}{success:5.1f}%")


def evolve(out: Path, **options: object) -> None:
    run = forage.evolve(out, **_watched(options))
    if not is_leader():
        return
    config = read_manifest(out).config
    print(f"{config['generations']} generations in {config['world']}, on {describe_devices()}.")
    if (out / START_FILE).exists():
        _print_source("Started from", forage.load_checkpoint(out / START_FILE))
    print(
        "Seed  First generation's mean  Champion's fitness on fresh episodes ± its standard error"
    )
    first = run.metrics[run.metrics.generation == 0].mean_fitness
    for was, row in zip(first, run.champions.itertuples(), strict=True):
        print(f"{row.seed:>4}  {was:>23,.0f}  {row.fitness:>18,.0f} ± {row.fitness_error:,.0f}")
    if len(run.champions) > 1:
        print(f"On episodes that all of them played, the fittest is {pick_champion(out)}.")
    print(f"Run folder: {out}")


def _print_source(lead: str, checkpoint: forage.Checkpoint) -> None:
    origin = checkpoint.origin
    if champion := describe_champion(origin.seed, origin.generation):
        print(f"{lead} {champion}.")


def _print_pick(lead: str, source: str, seed: int | None) -> None:
    if (folder := as_path(source)).is_dir():
        print(f"{lead} {pick_champion(folder, seed)}.")


def sweep(domain: str, out: Path, vary: list[list[object]] | None, **options: object) -> None:
    axes = {str(key): values for key, *values in vary or []}
    if len(axes) < len(vary or []):
        raise InputError("--vary names one setting twice; give all of its values at once")
    result = find_domain(domain).sweep(out, vary=axes or None, **_watched(options))
    if is_leader():
        print(f"Means over seeds, with 95% intervals (on {describe_devices()}):")
        print(sweep_means(result.table, result.varied, result.episodes).to_string(index=False))
        print(f"Table: {out / SWEEP_TABLE}\nPlot: {out / SWEEP_PLOT}\nReport: {out / REPORT}")


def evaluate(checkpoint: str, champion: int | None, as_json: bool, **options: object) -> None:
    result = forage.evaluate(
        forage.load_checkpoint(checkpoint, champion), progress=True, **_settings(options)
    )
    print(json.dumps(result.summary()) if as_json else _describe(result))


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
    _print_summary(cross_play_page([out]))
    print(f"Report: {out / REPORT}")


def _print_summary(page: Page) -> None:
    print(*(textwrap.fill(sentence, 100) for sentence in page.summary), sep="\n")


def replay(checkpoint: str, champion: int | None, out: Path, **options: object) -> None:
    settings = _settings(options)
    if (domain := domain_of(checkpoint)) == "forage":
        loaded = forage.load_checkpoint(checkpoint, champion)
        print(forage.replay(loaded, out, progress=True, **settings))
    else:
        episode = settings.pop("episode", None) or 0
        for name in settings:
            raise InputError(f"--{name.replace('_', '-')} is for foraging, and this is {domain}")
        print(cast(Any, find_domain(domain)).replay(checkpoint, out, champion, episode))
        _print_pick("It is", checkpoint, champion)
    print(f"Wrote {out}")


def export(folder: str, out: Path, seed: int | None) -> None:
    if domain_of(folder) == "morphology":
        morphology.save_mjcf(morphology.load_body(folder, seed), out)
        print(f"Wrote {out}")
        _print_pick("It is", folder, seed)
        return
    checkpoint = forage.load_checkpoint(folder, seed)
    if not checkpoint.fits_the_authors:
        raise InputError(
            f"{folder}: the authors' format holds only a GRU or an MLP of 16 units; the files in a "
            "run's champions folder are checkpoints for jaxcoevo"
        )
    forage.save_checkpoint(checkpoint, out)
    print(f"Wrote {out}")
    _print_source("It is", checkpoint)
    if "social" not in out.name and checkpoint.origin.controller == "gru":
        print("Note: the authors' essim3d.py needs a name with 'social' in it.", file=sys.stderr)
    if caveat := checkpoint.caveat():
        print(f"Note: {caveat}.", file=sys.stderr)


def report(folders: list[Path], out: Path | None) -> None:
    kinds = {read_manifest(folder).kind: folder for folder in folders}
    (kind, folder), *others = sorted(kinds.items(), reverse=True)
    if others:
        raise InputError(f"{folder}: is a {kind}, and is not reported with a {others[0][0]}")
    out = out or folders[0] / REPORT
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report's name ends in .html")
    check_replaceable(out)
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


def _describe(result: forage.Evaluation) -> str:
    about = result.conditions
    details = [
        describe_champion(about["champion"], about["generation"]),
        describe_conditions(about),
        about["muted"] and "muted",
        about["swap_turns"] and "turns swapped",
        f"on {about['devices']}",
    ]
    lines = [f"{about['episodes']:,} episodes: {', '.join(part for part in details if part)}"]
    lines += _results(result)
    if other := result.mirrored:
        turns = "its turns swapped" if other.conditions["swap_turns"] else "its turns as they are"
        cause = "The published rules exchange left and right between grid and physics."
        if about["champion"] is None:
            cause += " This file does not say where it evolved."
        lines += ["", cause, f"The same episodes, with {turns}:", *_results(other)]
    return "\n".join(lines)


def _results(result: forage.Evaluation) -> list[str]:
    lines = [f"{'Steps':>10}  {'Success of A (95% interval)':<30}Success of B"]
    for steps in result.budgets:
        counts, episodes = result.outcome.success(steps).sum(axis=0), len(result.outcome.steps)
        a, b = (format(share_of(int(count), episodes), ".1%") for count in counts)
        lines.append(f"{steps:>10,}  {a:<30}{b}")
    lines.append("Time stalled before arrival: A {:.1%}, B {:.1%}".format(*result.stalled))
    return [*lines, f"Non-finite episodes, counted as failures: {result.non_finite}"]
