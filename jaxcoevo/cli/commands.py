"""What each command does. Results go to standard output, and everything else to standard error."""

import datetime
import importlib
import json
import sys
import textwrap
from pathlib import Path
from typing import Any

import jaxcoevo
from jaxcoevo import forage
from jaxcoevo.cli.parser import DOMAINS
from jaxcoevo.errors import InputError
from jaxcoevo.forage.evaluation import describe_conditions
from jaxcoevo.inputs import set_in
from jaxcoevo.runs.champions import domain_of
from jaxcoevo.runs.devices import describe_devices
from jaxcoevo.runs.folder import REPORT, read_manifest
from jaxcoevo.runs.hosts import is_leader
lazy from jaxcoevo import morphology
lazy from jaxcoevo.forage.analysis.running import analysis_page
lazy from jaxcoevo.forage.crossing import cross_play_page
lazy from jaxcoevo.forage.sweep_report import sweep_means, sweep_page
lazy from jaxcoevo.forage.transfer_files import STAGES
lazy from jaxcoevo.forage.transfer_report import median_success
lazy from jaxcoevo.report.statistics import share_of
lazy from jaxcoevo.runs.pages import write_page
lazy from jaxcoevo.runs.summary import runs_page
lazy from jaxcoevo.runs.sweeps import SWEEP_PLOT, SWEEP_TABLE


def study(domain: str, out: Path | None, **settings: Any) -> None:
    out = out or Path("results", domain)
    page = _package(domain).study(out, **_watched(settings))
    if domain == "forage":
        _print_medians(out)
    else:
        _print_summary(_package(domain).study_page([out]))
    print(f"Report: {page}")


def _print_medians(out: Path) -> None:
    print(
        f"The median champion's success in planar, by where it evolved (on {describe_devices()}):"
    )
    for stage, success in median_success(out).items():
        print(f"  {STAGES[stage]:<16}{success:5.1f}%")


def evolve(out: Path, **settings: Any) -> None:
    run = forage.evolve(out, **_watched(settings))
    if not is_leader():
        return
    config = read_manifest(out).config
    print(f"{config['generations']} generations in {config['world']}, on {describe_devices()}.")
    print("Seed  First generation's best  Champion's fitness")
    first = run.metrics[run.metrics.generation == 0].best_fitness
    for seed, was, now in zip(run.champions.seed, first, run.champions.fitness, strict=True):
        print(f"{seed:>4}  {was:>23,.0f}  {now:>18,.0f}")
    print(f"Run folder: {out}")


def sweep(out: Path, vary: list[list[Any]] | None, **settings: Any) -> None:
    axes = {str(key): values for key, *values in vary or []}
    if len(axes) < len(vary or []):
        raise InputError("--vary names one setting twice; give all of its values at once")
    result = forage.sweep(out, vary=axes or None, **_watched(settings))
    if is_leader():
        print(f"Means over seeds, with 95% intervals (on {describe_devices()}):")
        print(sweep_means(result.table, result.varied).to_string(index=False))
        print(f"Table: {out / SWEEP_TABLE}\nPlot: {out / SWEEP_PLOT}\nReport: {out / REPORT}")


def evaluate(checkpoint: str, champion: int | None, as_json: bool, **settings: Any) -> None:
    result = forage.evaluate(
        forage.load_checkpoint(checkpoint, champion), progress=True, **settings
    )
    print(json.dumps(result.summary()) if as_json else _describe(result))


def analyse(sources: list[str], out: Path | None, **settings: Any) -> None:
    out = out or Path(f"results/analysis/{datetime.datetime.now():%Y%m%d-%H%M%S}")
    for finding in forage.analyse(sources, out=out, progress=True, **settings).values():
        words = textwrap.fill(" ".join(finding.sentences), 100)
        table = finding.shown.set_index("Measure").rename_axis(None).to_string()
        print(finding.title.upper(), words, table, sep="\n", end="\n\n")
    print(f"On {describe_devices()}. Report, with tables and figures beside it: {out / REPORT}")


def cross_play(sources: list[str], out: Path | None, **settings: Any) -> None:
    out = out or Path(f"results/cross-play/{datetime.datetime.now():%Y%m%d-%H%M%S}")
    forage.cross_play(sources, out, progress=True, **settings)
    _print_summary(cross_play_page([out]))
    print(f"Report: {out / REPORT}")


def _print_summary(page: Any) -> None:
    print(*(textwrap.fill(sentence, 100) for sentence in page.summary), sep="\n")


def replay(checkpoint: str, champion: int | None, out: Path, **settings: Any) -> None:
    if (domain := domain_of(checkpoint)) == "forage":
        loaded = forage.load_checkpoint(checkpoint, champion)
        print(forage.replay(loaded, out, progress=True, **set_in(settings)))
    else:
        episode = settings.pop("episode")
        for name in (name for name, value in settings.items() if value):
            raise InputError(f"--{name.replace('_', '-')} is for foraging, and this is {domain}")
        print(_package(domain).replay(checkpoint, out, champion, episode))
    print(f"Wrote {out}")


def export(folder: str, out: Path, seed: int | None) -> None:
    if domain_of(folder) == "morphology":
        morphology.save_mjcf(morphology.load_body(folder, seed), out)
        print(f"Wrote {out}")
        return
    checkpoint = forage.load_checkpoint(folder, seed)
    if not checkpoint.fits_the_authors:
        raise InputError(
            f"{folder}: the authors' format holds only a GRU or an MLP of 16 units; the files in a "
            "run's champions folder are checkpoints for jaxcoevo"
        )
    forage.save_checkpoint(checkpoint, out)
    seed = checkpoint.origin.seed
    print(f"Wrote {out}" + ("" if seed is None else f": the champion of seed {seed}"))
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
    pages = {"analysis": analysis_page, "cross-play": cross_play_page, "sweep": sweep_page}
    page = _package(domain_of(folder)).study_page if kind == "study" else pages.get(kind, runs_page)
    write_page(out, page(folders))
    print(f"Report: {out}")


def _package(domain: Any) -> Any:
    if domain not in DOMAINS:  # it may come from a file
        raise InputError(f"unknown domain {domain!r:.40}")
    return importlib.import_module(f"jaxcoevo.{domain}")


def _watched(settings: dict[str, Any]) -> dict[str, Any]:
    callback = jaxcoevo.tensorboard if settings.pop("tensorboard") else None
    return settings | {"progress": True, "callback": callback}


def _describe(result: forage.Evaluation) -> str:
    about = result.conditions
    details = [
        about["champion"] is not None and f"champion of seed {about['champion']}",
        describe_conditions(about),
        about["muted"] and "muted",
        about["swap_turns"] and "turns swapped",
        f"on {about['devices']}",
    ]
    lines = [
        f"{about['episodes']:,} episodes: {', '.join(str(part) for part in details if part)}",
        f"{'Steps':>10}  {'Success of A (95% interval)':<30}Success of B",
    ]
    for steps in result.budgets:
        counts = result.outcome.success(steps).sum(axis=0)
        a, b = (format(share_of(int(count), about["episodes"]), ".1%") for count in counts)
        lines.append(f"{steps:>10,}  {a:<30}{b}")
    lines.append("Time stalled before arrival: A {:.1%}, B {:.1%}".format(*result.stalled))
    lines.append(f"Non-finite episodes, counted as failures: {result.non_finite}")
    return "\n".join(lines)
