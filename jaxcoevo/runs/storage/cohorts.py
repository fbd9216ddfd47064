"""A run's seeds, in groups that began together and so share their checkpoints."""

import dataclasses
import itertools
from pathlib import Path

from jaxcoevo.errors import InputError
from jaxcoevo.runs.storage.folder import Manifest
from jaxcoevo.runs.storage.kept import Kept
from jaxcoevo.runs.storage.states import SavedStates


@dataclasses.dataclass(frozen=True)
class Cohort:
    seeds: list[int]
    states: SavedStates
    kept: Kept


def cohorts_of(folder: Path, manifest: Manifest) -> list[Cohort]:
    first, added = manifest.config["first_seed"], manifest.added_seeds
    names = ["checkpoints", *(f"checkpoints_from_seed_{seed}" for seed in added)]
    spans = itertools.pairwise([first, *added, first + manifest.config["seeds"]])
    return [
        Cohort(list(range(*span)), SavedStates(folder / name), Kept(folder, span[0]))
        for span, name in zip(spans, names, strict=True)
    ]


def added_seeds(folder: Path, stored: Manifest, seeds: list[int]) -> list[int]:
    """The first seed of each cohort but the first, once the run has `seeds`.

    A cohort that has saved nothing is forgotten.
    """
    begun = [each for each in cohorts_of(folder, stored) if each.states.folder.exists()]
    if not begun:
        return []
    if (count := begun[-1].seeds[-1] + 1 - seeds[0]) > len(seeds):
        raise InputError(f"{folder}: already has {count} seeds, more than {len(seeds)}")
    return [
        *(seed for seed in stored.added_seeds if seed <= begun[-1].seeds[0]),
        *seeds[count:][:1],
    ]
