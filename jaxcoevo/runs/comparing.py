"""Test the champions of several conditions on the same episodes, and compare them by seed."""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcoevo.aliases import Table, Values
from jaxcoevo.domains import DOMAINS, find_domain
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import error_context, parse_json, set_in
from jaxcoevo.paths import as_path
from jaxcoevo.runs.champions import check_run, domain_of, file_values
from jaxcoevo.runs.contents import Source, runs_of, shortened
from jaxcoevo.runs.picking import Pick, Which, pick_many
from jaxcoevo.runs.reports.comparisons import Comparison, Measured, Measurements
from jaxcoevo.runs.reports.sweep_figures import point_words
from jaxcoevo.runs.settings.grids import axes_of, grid_points, label_of
from jaxcoevo.runs.storage.folder import is_output
from jaxcoevo.runs.storage.merging import group_folders
from jaxcoevo.runs.storage.pages import page_path, write_page

type Sources = Source | Mapping[str, Source | Sequence[Source]]


class Condition(NamedTuple):
    """Champions that count as one group, and how their test differs from the others'."""

    sources: Sequence[Source]
    changes: Table


def compare(
    *sources: Sources,
    out: str | Path | None = None,
    vary: Values | None = None,
    progress: bool = False,
    **settings: object,
) -> Comparison:
    """Compare runs with the first; with `out`, an .html file, also write a page.

    A source is a run folder, a sweep or a study, or in foraging any checkpoint. A mapping gives
    labels to runs, or to lists of them. `vary` tests each under several values of a setting, and
    `settings` are those of the domain's `evaluate`.
    """

    def measure(conditions: dict[str, Condition]) -> Measurements:
        domains = {domain_of(s): s for each in conditions.values() for s in each.sources}
        (domain, source), *others = domains.items()
        if others:
            raise InputError(f"{source} is of {domain}, and {others[0][1]} of {others[0][0]}")
        if domain not in DOMAINS:
            raise InputError(f"{source}: is of your own task; use experiments.compare(env, ...)")
        return find_domain(domain).measure_conditions(conditions, set_in(settings), progress)

    return compare_with(measure, sources, out, vary)


def compare_with(
    measure: Callable[[dict[str, Condition]], Measurements],
    sources: Sequence[Sources],
    out: str | Path | None,
    vary: Values | None,
) -> Comparison:
    path, groups = None if out is None else page_path(out), _groups(sources)
    conditions = {}
    for name, point in itertools.product(groups, grid_points(axes_of(vary)) if vary else [{}]):
        words = point_words([*point], [*map(label_of, point.values())])
        label = ", ".join(filter(None, [name * (len(groups) > 1 or not words), words]))
        if label in conditions:
            raise InputError(f"{label} is in the comparison twice")
        conditions[label] = Condition(groups[name], point)
    if len(conditions) < 2:
        raise InputError("nothing to compare: name a second run, a sweep or a study, or use --vary")
    comparison = Comparison(measure(conditions))
    if path:
        write_page(path, comparison.page)
    return comparison


def _groups(sources: Sequence[Sources]) -> dict[str, list[Source]]:
    """Folders that differ only in their seeds are merged, unless that would leave one group."""
    groups: dict[str, list[Source]] = {}
    unlabelled: list[str] = []
    for source in sources:
        if isinstance(source, Mapping):
            found = {
                str(label): [each] if isinstance(each, str | Path) else list(each)
                for label, each in source.items()
            }
        elif isinstance(source, str | Path):
            found = {name: [run] for name, run in runs_of(source).items()}
            unlabelled += found
        else:
            raise InputError(
                f"a source should be a path or a mapping of labels (got {source!r:.60})"
            )
        for name in found.keys() & groups.keys():
            raise InputError(f"{name} is in the comparison twice")
        groups |= found
    runs = {as_path(name): name for name in unlabelled if is_output(as_path(name))}
    names = {name: short for short, name in shortened({n: n for n in unlabelled}).items()}
    with contextlib.suppress(InputError):  # they repeat a seed, so each is a group of its own
        merged = group_folders([*runs])
        for first, *rest in merged if len(merged) > 1 else ():
            groups[runs[first]] += [groups.pop(runs[each])[0] for each in rest]
            names[runs[first]] += f" and {len(rest)} more" * bool(rest)
    return {names.get(name, name): group for name, group in groups.items()}


def champions_in[T](
    conditions: Mapping[str, Condition], domain: str, build: Callable[[Table], T]
) -> dict[str, list[tuple[Pick, T]]]:
    """For a companion: every seed's champion, with what `build` makes of its file's values."""
    found: dict[str, list[tuple[Pick, T]]] = {label: [] for label in conditions}
    for label, condition in conditions.items():
        if condition.changes:
            raise InputError(f"vary: a {domain} champion is tested in only one way")
        for folder in map(as_path, condition.sources):
            check_run(folder, domain)
            picks = pick_many(folder, Which(champion="all"))
            with error_context(folder):
                found[label] += [(p, build(file_values(parse_json(p.text), domain))) for p in picks]
    return found


def measured(champions: Sequence[tuple[Pick, object]], measures: Values) -> Measured:
    picks = [pick for pick, _ in champions]
    return Measured([p.seed for p in picks], [p.generation for p in picks], dict(measures))
