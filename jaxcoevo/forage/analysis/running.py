"""Run analyses on any checkpoints or runs, and write their page."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol, Unpack

import pandas as pd

from jaxcoevo.errors import InputError
from jaxcoevo.forage.analysis.ablations import signal_ablations
from jaxcoevo.forage.analysis.asymmetry import weight_asymmetry
from jaxcoevo.forage.analysis.base import Finding
from jaxcoevo.forage.analysis.bench import AnalysisKeys, AnalysisSettings, Bench
from jaxcoevo.forage.analysis.budget import success_by_budget
from jaxcoevo.forage.analysis.controls import role_controls
from jaxcoevo.forage.analysis.dynamics import POINT, controller_dynamics
from jaxcoevo.forage.analysis.signalling import cue_influence, net_approach, stall_release
from jaxcoevo.forage.analysis.subjects import Sources, Subject, load_subjects
from jaxcoevo.forage.analysis.transfer import transfer_matrix
from jaxcoevo.forage.analysis.turning import turn_bias
from jaxcoevo.forage.arenas import self_contained
from jaxcoevo.forage.checkpoint import SHAPES, Checkpoint, digest
from jaxcoevo.forage.commands.evaluation import refuse_unread_in
from jaxcoevo.forage.worlds import traits
from jaxcoevo.inputs import MAX_INDEX, parse, suggest
from jaxcoevo.paths import as_path
from jaxcoevo.report import counted
from jaxcoevo.report.page import MOST_FINDINGS, Page
from jaxcoevo.robots.catalogue import ControllerChoice
from jaxcoevo.runs.growing import stored_manifest
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.reports.runs import settings_section
from jaxcoevo.runs.settings.unread import Unread, refuse_unread, unread_if
from jaxcoevo.runs.storage.folder import REPORT, Manifest, claim, read_manifest
from jaxcoevo.runs.storage.pages import write_page
from jaxcoevo.runs.storage.tables import read_table, write_table

ANALYSES = {
    analysis.name: analysis
    for analysis in (
        stall_release,
        signal_ablations,
        net_approach,
        cue_influence,
        weight_asymmetry,
        transfer_matrix,
        success_by_budget,
        role_controls,
        turn_bias,
        controller_dynamics,
    )
}
READINGS = "readings.csv"
INTERVALS = (
    "Brackets are 95% intervals: over independent runs where a group has several, and otherwise "
    "over episodes, when they speak only of the pairs at hand. Faint dots are runs. A sentence's "
    "tests are corrected for the number of its groups, and those of asymmetry for their own number."
)

# The order in which a page leads with them.
_LEADING = ("release", "ablations", "transfer", "asymmetry", "budget")
_COMPARE_WORLDS = {transfer_matrix.name, turn_bias.name}
_SHOWN_OPEN = 2
_FEW = 4  # pairs, which can afford a longer look
_WORDS = dict.fromkeys(["group", "pair", "lineage", "evolved_in"], str)


def analyse(
    sources: Sources,
    only: Sequence[str] | None = None,
    *,
    out: str | Path | None = None,
    exclude: Collection[str] = (),
    controller: ControllerChoice | None = None,
    progress: bool = False,
    **settings: Unpack[AnalysisKeys],
) -> dict[str, Finding]:
    """Run the analyses named in `only`, or all of them; with `out`, write their page and files.

    `sources` is a checkpoint, a file, a run folder or a folder of files; a list of those, each a
    group; or a mapping from labels to groups. `controller` plays the pairs that evolved with a
    module of your own. `settings` are those of `AnalysisSettings`.
    """
    given, held = AnalysisSettings.read(None, settings), {}
    if out is not None and (stored := stored_manifest(as_path(out), "forage", "analysis")):
        held = {key: stored.config[key] for key in AnalysisSettings.model_fields}
        only = only or stored.config["analyses"]
    chosen = parse(AnalysisSettings, held | given)
    subjects = load_subjects(sources, exclude, controller)
    names = _names([only] if isinstance(only, str) else only, subjects)
    refuse_unread(given, [_unread(names)], held)
    chosen = _with_reach(chosen, subjects)
    # Each pair of a group has starts of its own, so that their spread includes that of the starts.
    places = pd.Series(subjects).groupby([subject.group for subject in subjects]).cumcount()
    seeds = [chosen.seed + int(place) for place in places]
    if max(seeds) > MAX_INDEX:
        raise InputError(f"seed: the pairs would reach {max(seeds):,}; the last is {MAX_INDEX:,}")
    if _plays(names):  # a mistake shows before anything is played
        benches = [
            Bench(each, chosen, chosen.seed) for each in {s.group: s for s in subjects}.values()
        ]
        compares = _COMPARE_WORLDS & {*names}
        tests = [
            bench.tests(world)
            for bench in benches
            for world in (bench.world, *(bench.worlds if compares else ()))
        ]
        refuse_unread_in(subjects[0].checkpoint.origin, given, tests)

    def measure() -> pd.DataFrame:
        with progress_bar("Analysing", len(subjects), "pair", progress) as bar:
            tables = []
            for subject, seed in zip(subjects, seeds, strict=True):
                tables.append(
                    take_readings(Bench(subject, chosen, seed), names, seed == chosen.seed)
                )
                bar.update()
        return pd.concat(tables, ignore_index=True)

    if out is None:
        return conclude(measure())
    with claim(folder := as_path(out), _manifest(chosen, subjects, names)):
        write_table(folder / READINGS, readings := measure())
        findings = conclude(readings)
        write_page(folder / REPORT, _page(folder, readings, findings))
    return findings


class OneAnalysis(Protocol):
    """`analyse`, for one `Finding`."""

    def __call__(
        self,
        sources: Sources,
        *,
        out: str | Path | None = None,
        exclude: Collection[str] = (),
        controller: ControllerChoice | None = None,
        progress: bool = False,
        **settings: Unpack[AnalysisKeys],
    ) -> Finding: ...


def alone(name: str) -> OneAnalysis:
    return lambda sources, **options: analyse(sources, [name], **options)[name]


def take_readings(bench: Bench, names: Collection[str], drawn: bool) -> pd.DataFrame:
    """Measure one pair: a row for each reading. Only a `drawn` pair keeps its cloud of points."""
    origin, history = bench.subject.checkpoint.origin, bench.subject.history
    about = {
        "group": bench.subject.group,
        "pair": bench.subject.name,
        "seed": bench.seed,
        "lineage": bench.subject.lineage,
        "evolved_in": None if origin.ancestry is None else origin.world,
        "generations": 0 if history is None else len(history),
        "fine_tuned": bool(origin.ancestry),
        "conditions": bench.conditions() if _plays(names) else None,
    }
    return pd.DataFrame(
        about | {"analysis": name} | found._asdict()
        for name in names
        for found in ANALYSES[name].measure(bench)
        if drawn or not found.measure.startswith(POINT)
    )


def load_readings(folders: Sequence[Path]) -> pd.DataFrame:
    options = {"dtype": _WORDS, "keep_default_na": False, "na_values": [""]}
    return pd.concat([read_table(f / READINGS, **options) for f in folders], ignore_index=True)


def conclude(readings: pd.DataFrame) -> dict[str, Finding]:
    """Return the finding of each analysis that has readings."""
    by_name = dict(list(readings.groupby("analysis")))
    return {
        name: each.conclude(by_name[name]) for name, each in ANALYSES.items() if name in by_name
    }


def analysis_page(folders: Sequence[Path]) -> Page:
    """Return the page of a finished analysis."""
    if len(folders) > 1:
        raise InputError("analyses are not merged; name all of their runs in one analyse command")
    readings = load_readings(folders)
    return _page(folders[0], readings, conclude(readings))


def _page(folder: Path, readings: pd.DataFrame, findings: dict[str, Finding]) -> Page:
    leading = sorted(findings, key=lambda name: name not in _LEADING)[:MOST_FINDINGS]
    sections = [finding.section(name) for name, finding in findings.items()]
    groups = readings.groupby("group", sort=False).pair.nunique()
    pairs = "; ".join(f"{name} ({counted(count, 'pair')})" for name, count in groups.items())
    return Page(
        "Analysis",
        f"What do the paper's analyses show of {pairs}?",
        " ".join([*how_played(readings), INTERVALS]),
        [findings[name].sentences[0] for name in leading],
        [
            *(each.fold() if len(sections) > _SHOWN_OPEN else each for each in sections),
            settings_section({"Analysis": read_manifest(folder)}),
        ],
    )


def how_played(readings: pd.DataFrame) -> list[str]:
    """A sentence for each group, with its conditions and its budget."""
    played = readings[["group", "conditions"]].dropna().drop_duplicates().to_numpy()
    return [f"{group} was played in {conditions}." for group, conditions in played]


def _unread(names: list[str]) -> Unread:
    return (
        unread_if(not _plays(names), "asymmetry plays nothing", "", *AnalysisSettings.model_fields)
        | unread_if(not _COMPARE_WORLDS & {*names}, "only transfer and turning read it", "worlds")
        | unread_if(success_by_budget.name not in names, "only budget reads it", "reach")
    )


def _plays(names: Collection[str]) -> bool:
    return bool({*names} - {weight_asymmetry.name})


def _names(only: Sequence[str] | None, subjects: list[Subject]) -> list[str]:
    for name in sorted(set(only or ()) - ANALYSES.keys()):
        raise InputError(f"unknown analysis {name!r}; {suggest(name, ANALYSES)}")
    names = [name for name in ANALYSES if name in (only or ANALYSES)]
    for subject in subjects:
        checkpoint = subject.checkpoint
        is_gru = checkpoint.origin.controller == "gru" and "w_out" in checkpoint.pair
        if is_gru and checkpoint.pair.keys() != SHAPES.keys():
            if only and _plays(names):
                raise InputError(f"{subject.name} has only read-outs, so only asymmetry can be run")
            return [weight_asymmetry.name]
        needs = {
            weight_asymmetry.name: (is_gru, "reads a GRU's weights, which {} is not"),
            controller_dynamics.name: (
                is_gru or _remembers(checkpoint),
                "needs a memory, which {} lacks",
            ),
        }
        for name, (is_met, fault) in needs.items():
            if not is_met and name in (only or ()):
                raise InputError(f"{name} {fault.format(subject.name)}")
            names = [each for each in names if is_met or each != name]
    return names


def _remembers(checkpoint: Checkpoint) -> bool:
    return checkpoint.network().initial_memory().size > 1


def _with_reach(chosen: AnalysisSettings, subjects: list[Subject]) -> AnalysisSettings:
    worlds = {chosen.world or subject.checkpoint.origin.world for subject in subjects}
    usual = (
        4 if any(traits(world).slow for world in worlds) else 64 if len(subjects) <= _FEW else 16
    )
    return chosen.model_copy(update={"reach": chosen.reach or usual})


def _manifest(chosen: AnalysisSettings, subjects: list[Subject], names: list[str]) -> Manifest:
    if chosen.arena is not None:
        chosen = chosen.model_copy(update={"arena": self_contained(chosen.arena)})
    pairs = digest([subject.checkpoint.pair for subject in subjects])
    config = {"analyses": names, "pairs": pairs, **chosen.model_dump(mode="json")}
    return Manifest(kind="analysis", domain="forage", config=config)
