"""A run's table of metrics, which grows by appending, and those who watch it grow."""

from pathlib import Path

import numpy as np
import pandas as pd
lazy from tensorboardX import SummaryWriter

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.runs.storage.tables import METRICS, append_rows, read_table, write_table


class MetricsLog:
    """The rows of some seeds, from the generation `done` on."""

    def __init__(self, folder: Path, seeds: list[int], done: int) -> None:
        self._path, self._seeds, self._written = folder / METRICS, seeds, done
        self._waiting: dict[int, Table] = {}
        self._columns: pd.Index | None = None
        self._earlier: pd.DataFrame | None = None
        if self._path.exists():
            # Rows past the checkpoint are left by a crash, and will be made again.
            table = read_table(self._path)
            self._earlier = table[~table.seed.isin(seeds) | (table.generation < done)]
        if done and self._earlier is None:
            raise InputError(f"{folder}: its {METRICS} is gone, so it cannot go on")
        if (
            done
            and self._earlier is not None
            and self._earlier.seed.isin(seeds).sum() != done * len(seeds)
        ):
            raise InputError(f"{self._path}: damaged: some rows are gone or repeated")

    def add(self, generation: int, metrics: Table) -> None:
        index = {"generation": np.full(len(self._seeds), generation), "seed": self._seeds}
        self._waiting[generation] = index | metrics

    def rows(self, first: int, stop: int) -> pd.DataFrame:
        parts = [self._waiting[generation] for generation in range(first, stop)]
        return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})

    def write(self, generations: int) -> None:
        """Make the file cover this many generations."""
        rows = self.rows(self._written, generations)
        if self._columns is None:
            table = pd.concat([self._earlier, rows])
            write_table(self._path, table)
            self._columns, self._earlier = table.columns, None
        else:
            append_rows(self._path, rows.reindex(columns=self._columns))
        self._written, self._waiting = generations, {}


def tensorboard(metrics: pd.DataFrame) -> None:
    """A callback that logs each metric's median over seeds to the run's folder, `tensorboard`."""
    first = metrics.iloc[0]
    writer = _writer(Path(first["run"], "tensorboard", f"from_seed_{first['seed']}"))
    medians = metrics.drop(columns=["run", "generation", "seed"]).median().dropna()
    for name, value in medians.items():
        writer.add_scalar(name, value, first["generation"])


_open: dict[Path, SummaryWriter] = {}


def _writer(folder: Path) -> SummaryWriter:
    """Runs come one after another, so only the newest one's writer is kept open."""
    if folder not in _open or not folder.exists():
        while _open:
            _open.popitem()[1].close()
        _open[folder] = SummaryWriter(str(folder.resolve()), flush_secs=10)
    return _open[folder]
