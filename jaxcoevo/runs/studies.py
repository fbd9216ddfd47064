"""A study in any domain: a folder of runs, and the page that compares them."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from jaxcoevo.errors import InputError
from jaxcoevo.report.page import Page
from jaxcoevo.runs.folder import REPORT, UNFINISHED, Manifest, claim, disown, write_manifest
from jaxcoevo.runs.merging import merged_table
from jaxcoevo.runs.pages import write_page

_GROWING = {"seeds", "generations", "methods"}


@contextlib.contextmanager
def study_folder(
    folder: Path,
    domain: str,
    config: dict[str, Any],
    page: Callable[[Sequence[Path]], Page],
    implied: Mapping[str, Any] | None = None,
    fixed: Collection[str] = (),
) -> Iterator[bool]:
    """Hold `folder` while a study's runs are made, then write its page. Yield whether it grew.

    Each run guards its own settings, so a study may gain seeds, generations or methods, but
    for those that are `fixed`.
    """
    if jax.process_count() > 1:
        raise InputError("a study runs in one process; split its seeds over a job array")
    wanted, marker = Manifest(kind="study", domain=domain, config=config), folder / UNFINISHED
    with claim(folder, wanted, _GROWING.difference(fixed), implied) as stored:
        dropped = {*stored.config.get("methods", ())} - {*config.get("methods", ())}
        if dropped and (folder / REPORT).exists():
            raise InputError(
                f"{folder}: also holds {min(dropped)}; name it, or choose a new folder"
            )
        was_growing = marker.exists()
        grew = was_growing or any(stored.config.get(key) != config.get(key) for key in _GROWING)
        if grew:
            marker.touch()
        try:
            yield grew
        except InputError:  # a run refused, so the corrected command must not be
            if not was_growing:
                marker.unlink(missing_ok=True)
            disown(folder)
            raise
        write_manifest(folder, wanted)
        marker.unlink(missing_ok=True)
        write_page(folder / REPORT, page([folder]))


def tables_of(group: Sequence[Path], runs: Iterable[str], name: str) -> dict[str, pd.DataFrame]:
    """One table of each of a study's runs, merged over the folders of a job array."""
    return {run: merged_table([folder / run / name for folder in group]) for run in runs}
