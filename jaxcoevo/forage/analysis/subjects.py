"""The pairs that an analysis looks at, in groups, and which of them are independent."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from jaxcoevo.errors import InputError
from jaxcoevo.forage.checkpoint import (
    SHAPES,
    SHIPPED,
    Checkpoint,
    load_collection,
    parse_checkpoint,
)
from jaxcoevo.forage.scoring import READ_OUTS
from jaxcoevo.inputs import suggest
from jaxcoevo.paths import as_path
from jaxcoevo.robots.catalogue import CUSTOM, ControllerChoice
from jaxcoevo.runs.picking import Which, pick_many
from jaxcoevo.runs.storage.folder import is_output, read_manifest
from jaxcoevo.runs.storage.merging import group_folders
from jaxcoevo.runs.storage.tables import METRICS, read_table

# Unrelated read-outs correlate at 0 ± 0.06, and the authors' fine-tuned ones at 0.77 or more.
_KINSHIP = 0.5

type Source = Checkpoint | str | Path
type Sources = Source | Iterable[Source] | Mapping[str, Source | Iterable[Source]]


@dataclasses.dataclass(frozen=True)
class Subject:
    """One pair. Pairs of one `lineage` descend from one run, and count once between them."""

    group: str
    name: str
    checkpoint: Checkpoint
    history: pd.DataFrame | None = None  # its run's metrics
    lineage: str = ""


def load_subjects(
    sources: Sources, exclude: Collection[str] = (), controller: ControllerChoice | None = None
) -> list[Subject]:
    """Load checkpoints, files, run folders or folders of files: one, a list, or lists by label.

    In a list each is a group, but for the folders of a job array, which are merged.
    """
    if not isinstance(sources, Mapping):
        sources = _labelled(_listed(sources))
    subjects = [
        Subject(
            str(label),
            name,
            checkpoint.with_controller(
                controller if checkpoint.origin.controller == CUSTOM else None
            ),
            history,
        )
        for label, group in sources.items()
        for source in _listed(group)
        for name, checkpoint, history in _members(source)
    ]
    if controller is not None and not any(
        s.checkpoint.origin.controller == CUSTOM for s in subjects
    ):
        raise InputError("controller: none of these pairs evolved with a module of your own")
    names = {subject.name for subject in subjects}
    for name in sorted(set(exclude) - names):
        raise InputError(f"cannot exclude {name!r}; {suggest(name, sorted(names)[:12])}")
    if not (subjects := [subject for subject in subjects if subject.name not in exclude]):
        raise InputError("there is no checkpoint to analyse")
    lineages = _lineages([subject.checkpoint for subject in subjects])
    return [
        dataclasses.replace(s, lineage=name) for s, name in zip(subjects, lineages, strict=True)
    ]


def _listed(sources: Source | Iterable[Source]) -> list[Source]:
    listed = [sources] if isinstance(sources, str | Path | Checkpoint) else sources
    return [
        each if isinstance(each, Checkpoint) or each in SHIPPED else as_path(each)
        for each in listed
    ]


def _labelled(sources: list[Source]) -> dict[str, list[Source]]:
    runs = [Path(s) for s in sources if not isinstance(s, Checkpoint) and _is_run(Path(s))]
    merged = {group[0]: group for group in group_folders(runs)}
    labelled: dict[str, list[Source]] = {}
    for source in sources:
        if isinstance(source, Checkpoint):
            labelled.setdefault("checkpoints", []).append(source)
        elif Path(source) not in runs:
            labelled[str(source).removesuffix(".json")] = [source]
        elif group := merged.get(Path(source)):
            labelled[str(source) + (f" and {len(group) - 1} more" if group[1:] else "")] = [*group]
    names = [Path(label).name for label in labelled]
    distinct = len(set(names) - {""}) == len(names)
    return dict(zip(names, labelled.values(), strict=True)) if distinct else labelled


def _is_run(path: Path) -> bool:
    manifest = read_manifest(path) if is_output(path) else None
    return manifest is not None and (manifest.kind, manifest.domain) == ("run", "forage")


def _members(source: Source) -> Iterable[tuple[str, Checkpoint, pd.DataFrame | None]]:
    if isinstance(source, Checkpoint):
        return [("checkpoint", source, None)]
    if _is_run(path := Path(source)):
        metrics = read_table(path / METRICS).groupby("seed")
        return [
            (f"seed {each.seed}", parse_checkpoint(each.text), metrics.get_group(each.seed))
            for each in pick_many(path, Which(champion="all"))
        ]
    files = sorted(path.glob("*.json")) if path.is_dir() and not is_output(path) else []
    named: Sequence[str | Path] = files or [source]
    return [(*item, None) for file in named for item in load_collection(file).items()]


def _read_outs(checkpoint: Checkpoint) -> np.ndarray:
    """Zeros, which correlate with nothing, for a controller that is not the paper's."""
    sizes = {name: (2, *SHAPES[name]) for name in READ_OUTS}
    if any(np.shape(checkpoint.pair.get(name, 0)) != size for name, size in sizes.items()):
        return np.zeros(sum(map(np.prod, sizes.values())))
    return np.hstack([np.ravel(checkpoint.pair[name]) for name in READ_OUTS])


def _lineages(checkpoints: list[Checkpoint]) -> list[str]:
    """Name each pair's line by its record and, where that is incomplete, by its weights."""
    roots = [checkpoint.line()[0] for checkpoint in checkpoints]
    # Runs from scratch with one seed share their first population, whatever else differs.
    names = np.array([f"seed {r.seed}" if r.from_scratch else r.weights[:19] for r in roots])
    kin, unsure = names[:, None] == names, np.array([not root.from_scratch for root in roots])
    if unsure.any():
        weights = [_read_outs(checkpoint) for checkpoint in checkpoints]
        with np.errstate(invalid="ignore", divide="ignore"):
            kin |= (np.corrcoef(weights) > _KINSHIP) & (unsure[:, None] | unsure)
    _, family = connected_components(kin, directed=False)
    return pd.Series(names).groupby(family).transform("first").tolist()
