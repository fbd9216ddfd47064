"""Weights that a run keeps besides its champions, as NumPy's .npz files."""

import contextlib
import io
import zipfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.runs.storage.folder import atomic_write

KEPT = "kept"

_USUAL_INTERVAL = 10
_PREFIX = "weights/"

type Arrays = dict[str, np.ndarray]


def is_kept(generation: int, every: int | None) -> bool:
    """Unless `every` is set, the interval grows tenfold at generation 1,000, 10,000 and so on.

    >>> [g for g in range(995, 1300) if is_kept(g, None)], is_kept(1, 5), is_kept(1, 0)
    ([1000, 1100, 1200], True, False)
    """
    if every is None:
        every = max(_USUAL_INTERVAL, 10 ** (len(str(generation)) - 2))
    return bool(every) and (generation == 1 or generation % every == 0)


class Kept:
    """One cohort's. A file has each seed's best of one generation, or its whole last population."""

    def __init__(self, folder: Path, first_seed: int) -> None:
        self._folder, self._ending = folder / KEPT, f"_from_seed_{first_seed}.npz"

    def best(self, generation: int) -> Path:
        """Its arrays are [seeds, ...]."""
        return self._folder / f"best_{generation}{self._ending}"

    def population(self, generation: int) -> Path:
        """Its arrays are [seeds, members, ...], the best member first."""
        return self._folder / f"population_{generation}{self._ending}"

    @property
    def generations(self) -> list[int]:
        names = (path.name.split("_")[1] for path in self._folder.glob(f"best_*{self._ending}"))
        return sorted(int(name) for name in names if name.isdecimal())

    def go_on_from(self, generation: int) -> None:
        """Drop what a crash left past the saved state, and a population that is no longer last."""
        later = [self.best(each) for each in self.generations if each > generation]
        for path in [*later, *self._folder.glob(f"population_*{self._ending}")]:
            path.unlink()


class Writer(contextlib.AbstractContextManager):
    """Writes in the background, one file at a time, so that evolution need not wait."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._last: Future | None = None

    def write(self, path: Path, weights: Arrays) -> None:
        self.wait()
        self._last = self._pool.submit(write_weights, path, weights)

    def wait(self) -> None:
        if self._last:
            self._last.result()

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown()


def write_weights(path: Path, weights: Arrays) -> None:
    arrays: Table = {_PREFIX + name: values for name, values in weights.items()}
    np.savez(file := io.BytesIO(), **arrays)
    atomic_write(path, file.getvalue())


def read_weights(path: Path) -> Arrays:
    try:
        with np.load(path, allow_pickle=False) as file:
            return {name.removeprefix(_PREFIX): file[name] for name in file}
    except (zipfile.BadZipFile, EOFError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged: {one_line(error)}") from None
