"""What each command does. Results go to standard output, and everything else to standard error."""

import json
import sys
from pathlib import Path
from typing import Any

from jaxcoevo import forage
from jaxcoevo.errors import InputError
from jaxcoevo.runs.devices import describe_devices, use_all_cores
from jaxcoevo.runs.folder import flatten, read_manifest, write_whole


def study(domain: str, out: Path, **settings: Any) -> None:
    from jaxcoevo.forage.transfer_files import STAGES
    from jaxcoevo.forage.transfer_report import median_success

    use_all_cores()
    page = forage.study(out, progress=True, **settings)
    print(f"The median champion's success in planar (on {describe_devices()}):")
    for stage, success in median_success(out).items():
        print(f"  {STAGES[stage]:<34}{success:5.1f}%")
    print(f"Report: {page}")


def evolve(out: Path, **settings: Any) -> None:
    use_all_cores()
    run = forage.evolve(out, progress=True, **settings)
    config = read_manifest(out).config
    print(f"{config['generations']} generations in {config['world']}, on {describe_devices()}.")
    print("Seed  First generation's best  Champion's fitness")
    first = run.metrics[run.metrics.generation == 0].best_fitness
    for seed, was, now in zip(run.champions.seed, first, run.champions.fitness, strict=True):
        print(f"{seed:>4}  {was:>23,.0f}  {now:>18,.0f}")
    print(f"Run folder: {out}")


def evaluate(checkpoint: str, champion: int | None, as_json: bool, **settings: Any) -> None:
    use_all_cores()
    result = forage.evaluate(
        forage.load_checkpoint(checkpoint, champion), progress=True, **settings
    )
    print(json.dumps(result.summary()) if as_json else _describe(result))


def export(folder: str, out: Path, seed: int | None) -> None:
    checkpoint = forage.load_checkpoint(folder, seed)
    forage.save_checkpoint(checkpoint, out)
    seed = checkpoint.origin.seed
    print(f"Wrote {out}" + ("" if seed is None else f": the champion of seed {seed}"))
    if caveat := checkpoint.caveat():
        print(f"Note: {caveat}.", file=sys.stderr)


def report(folders: list[Path], out: Path | None) -> None:
    from jaxcoevo.forage.transfer_files import REPORT
    from jaxcoevo.forage.transfer_report import study_page
    from jaxcoevo.runs.summary import runs_page

    studies = [folder for folder in folders if read_manifest(folder).kind == "study"]
    if studies and len(folders) > 1:
        raise InputError(
            f"{studies[0]}: is a study, which is reported alone; name its runs instead"
        )
    out = out or folders[0] / REPORT
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report's name ends in .html")
    write_whole(out, study_page(studies[0]) if studies else runs_page(folders))
    print(f"Report: {out}")


def _describe(result: forage.Evaluation) -> str:
    from jaxcoevo.report.statistics import share_of

    about = result.conditions
    rules = dict(flatten(about["rules"]))
    details = [
        about["champion"] is not None and f"champion of seed {about['champion']}",
        f"{about['world']} world",
        f"{rules.pop('base')} rules",
        *(f"{key} = {value}" for key, value in rules.items()),
        about["arena"],
        about["surface"],
        about["muted"] and "muted",
        about["swap_turns"] and "turns swapped",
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
