"""A study in any domain: a folder of runs, and the page that compares them."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from jaxcoevo.errors import InputError
from jaxcoevo.report.page import Page
from jaxcoevo.runs.folder import REPORT, Manifest, claim, write_manifest
from jaxcoevo.runs.merging import merged_table
from jaxcoevo.runs.pages import write_page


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
    wanted, growing = (
        Manifest(kind="study", domain=domain, config=config),
        {"seeds", "generations", "methods"},
    )
    with claim(folder, wanted, growing.difference(fixed), implied) as stored:
        yield any(stored.config.get(key) != config.get(key) for key in growing)
        write_manifest(folder, wanted)
        write_page(folder / REPORT, page([folder]))


def tables_of(group: Sequence[Path], runs: Iterable[str], name: str) -> dict[str, pd.DataFrame]:
    """One table of each of a study's runs, merged over the folders of a job array."""
    return {run: merged_table([folder / run / name for folder in group]) for run in runs}
