"""Run folders that releases wrote. They must open in every later one: never rewrite them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxcoevo import forage
from jaxcoevo.runs.folder import read_manifest

STORED = [Path(__file__).parent / "stored" / name for name in ("format_1", "format_2")]


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_and_goes_on(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "run")
    champion = forage.load_checkpoint(folder, 0)
    assert (champion.origin.world, champion.origin.rules) == ("grid", {"base": "default"})

    seeds = read_manifest(folder).config["seeds"]
    run = forage.evolve(folder, world="grid", population=2, generations=3, seeds=seeds)
    assert run.metrics.generation.tolist() == np.repeat([0, 1, 2], seeds).tolist()
    assert not [*folder.glob("*/damaged_*")]
    before, after = (pd.read_csv(path / "metrics.csv", dtype=str) for path in (stored, folder))
    assert after[before.columns][: len(before)].equals(before)
    # One generation on, the champion is still a close relative of the stored one.
    genes = [
        pair["w_gru"].ravel() for pair in (champion.pair, forage.load_checkpoint(folder, 0).pair)
    ]
    assert np.corrcoef(genes)[0, 1] > 0.4
