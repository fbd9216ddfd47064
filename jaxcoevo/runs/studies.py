"""A study in any domain: a folder of runs, and the page that compares them."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import jax
import pandas as pd

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import config_context, parse, read_text
from jaxcoevo.report.page import Page, Section
from jaxcoevo.runs.growing import growing_folder, stored_manifest
from jaxcoevo.runs.settings.config import Config
from jaxcoevo.runs.settings.unread import Unread, refuse_unread
from jaxcoevo.runs.storage.folder import REPLAY, REPORT, Manifest, atomic_write, read_manifest
from jaxcoevo.runs.storage.merging import merged_table
from jaxcoevo.runs.storage.pages import write_page

_CAPTION = "replay.txt"

_GROWING = {"seeds", "generations", "methods"}


def read_study[T: Config](
    kind: type[T],
    folder: Path,
    domain: str,
    path: str | Path | None,
    overrides: Values,
    unread: Callable[[T], Unread],
) -> tuple[T, Unread]:
    """Check a companion's settings: `overrides` over the file `path`, over those of `folder`.

    Also return the keys that the folder's study has not read so far, which may still change.
    """
    given, stored = kind.read(path, overrides), {}
    if manifest := stored_manifest(folder, domain, "study"):
        stored = manifest.config
    with config_context(path, overrides):
        chosen = parse(kind, kind.merge(stored, given))
        refuse_unread(given, [unread(chosen)], stored)
    return chosen, unread(parse(kind, read_manifest(folder).config)) if stored else {}


@contextlib.contextmanager
def study_folder(
    folder: Path,
    domain: str,
    config: Table,
    page: Callable[[Sequence[Path]], Page],
    fixed: Collection[str] = (),
    may_change: Collection[str] = (),
    runs: Sequence[str] = (),
) -> Iterator[bool]:
    """Hold `folder` while a study's runs are made, then write its page. Yield whether it grew.

    A study may gain seeds, generations or methods, but for those that are `fixed`. `runs` names
    those that it makes besides its methods'.
    """
    if jax.process_count() > 1:
        raise InputError("a study runs in one process; split its seeds over a job array")
    wanted = Manifest(kind="study", domain=domain, config=config, remembered={"runs": [*runs]})
    growing = _GROWING - {*fixed}

    def report() -> None:
        write_page(folder / REPORT, page([folder]))

    with growing_folder(folder, wanted, growing, report, may_change) as (stored, grew):
        dropped = {*stored.config.get("methods", ())} - {*config.get("methods", ())}
        if dropped and (folder / REPORT).exists():
            raise InputError(
                f"{folder}: also holds {min(dropped)}; name it, or choose a new folder"
            )
        yield grew


def replay_section(folder: Path) -> Section:
    """The picture of a companion's task. Earlier formats pictured the best run, with no words."""
    told = folder / _CAPTION
    caption = read_text(told) if told.exists() else "The best run's champion, so not a typical one."
    return Section("Replay", [caption], animation=(folder / REPLAY).read_bytes())


def lacks_replay(folder: Path) -> bool:
    return not ((folder / REPLAY).exists() and (folder / _CAPTION).exists())


@contextlib.contextmanager
def new_replay(folder: Path, caption: str) -> Iterator[Path]:
    """Yield where a study's replay goes. Its caption is written last, and marks it as done."""
    (folder / _CAPTION).unlink(missing_ok=True)
    yield folder / REPLAY
    atomic_write(folder / _CAPTION, caption)


def tables_of(group: Sequence[Path], runs: Iterable[str], name: str) -> dict[str, pd.DataFrame]:
    """One table of each of a study's runs, merged over the folders of a job array."""
    return {run: merged_table([folder / run / name for folder in group]) for run in runs}
