"""Sweeps, and reports that merge the folders of a job array."""

import logging
import shutil

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical

from jaxcoevo import InputError, forage
from jaxcoevo.cli import main
from jaxcoevo.report.comparisons import Scale
from jaxcoevo.report.statistics import PERCENT

SMALL = {"world": "grid", "population": 8, "generations": 3, "champion_rounds": 1}
TESTS = {"seeds": 2, "test_steps": [40, 80], "test_episodes": 64}
VARY = {"rules.training.decisions": [20, 60], "ga.mutation_std": [0.05, 1]}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return forage.sweep(tmp_path_factory.mktemp("sweep"), vary=VARY, **SMALL, **TESTS)


def test_a_point_is_the_run_and_the_test_that_its_settings_give(swept, tmp_path):
    assert len(swept.table) == 4 * 2 * 2 and (swept.folder / "sweep.png").exists()
    changes = {"rules": {"training": {"decisions": 60}}, "ga": {"mutation_std": 1}}
    forage.evolve(tmp_path, first_seed=1, **SMALL, **changes)
    point = forage.load_checkpoint(swept.folder / "training.decisions=60,ga.mutation_std=1.0", 1)
    assert_identical(point.pair, forage.load_checkpoint(tmp_path).pair)
    row = swept.table.set_index([*VARY, "seed", "steps"]).loc[60, 1.0, 1, 80]
    tested = forage.evaluate(point, steps=80, episodes=64, seed=1)
    assert [row.success_a, row.success_b] == pytest.approx(tested.success[80])


def test_more_values_extend_a_sweep_and_compile_nothing(swept, tmp_path, caplog):
    forage.sweep(tmp_path, vary={"rules.senses.signal_length": [0.2]}, **SMALL, **TESTS)
    before = (tmp_path / "senses.signal_length=0.2/metrics.csv").stat().st_mtime_ns
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        more = {"rules": {"senses": {"signal_length": [0.2, 1]}}}
        table = forage.sweep(tmp_path, vary=more, **SMALL, **TESTS).table
    assert not [record for record in caplog.records if "Compiling" in record.getMessage()]
    assert table["rules.senses.signal_length"].unique().tolist() == [0.2, 1.0]
    assert (tmp_path / "senses.signal_length=0.2/metrics.csv").stat().st_mtime_ns == before
    with pytest.raises(InputError, match="holds a sweep with varied"):
        forage.sweep(tmp_path, vary=VARY, **SMALL, **TESTS)


def test_the_command_reads_flags_and_prints_each_point(swept, tmp_path, capsys):
    words = f"sweep --out {tmp_path} --world grid --population 8 --generations 1 --seeds 2"
    words += " --test-steps 40 80 --test-episodes 64 --vary rules.senses.muted False TRUE"
    assert main(words.split()) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:4]] == [
        "False",
        "True",
    ]
    assert pd.read_csv(tmp_path / "sweep.csv")["rules.senses.muted"].sum() == 4


def test_a_report_merges_a_job_arrays_seeds_and_refuses_a_repeated_one(swept, tmp_path, capsys):
    later = forage.sweep(tmp_path / "later", vary=VARY, first_seed=2, **SMALL, **TESTS).folder
    first, second = sorted(path.name for path in later.iterdir() if path.is_dir())[:2]
    page = tmp_path / "page.html"

    def report(*folders):
        return main(["report", *map(str, folders), "--out", str(page)])

    assert report(later, swept.folder) == 0 and "4 seed(s) at each point" in page.read_text()
    assert report(later / first, swept.folder / first, later / second) == 0
    assert "and 1 more: 4 seed(s)" in page.read_text() and ": 2 seed(s)" in page.read_text()
    forage.evolve(tmp_path / "0-1", seeds=2, **SMALL)
    forage.evolve(tmp_path / "1-2", seeds=2, first_seed=1, **SMALL)
    assert report(tmp_path / "0-1", tmp_path / "1-2") == 2
    assert "both hold seed 1" in capsys.readouterr().err


def test_a_sweep_keeps_the_settings_and_the_values_that_it_is_not_given(swept, tmp_path):
    folder = shutil.copytree(swept.folder, tmp_path / "sweep")
    pd.testing.assert_frame_equal(forage.sweep(folder).table, swept.table)
    with pytest.raises(InputError, match=r"also holds ga\.mutation_std = 1"):
        forage.sweep(folder, vary={"ga.mutation_std": [0.05]})
    assert len(forage.sweep(folder, vary={"ga.mutation_std": [0.05, 1, 2]}).table) == 6 * 2 * 2


def test_intervals_of_success_are_possible_and_no_narrower_than_the_episodes_allow():
    scale = Scale(PERCENT, trials=8)
    assert scale.mean([25, 50]).interval == (0, 100)
    low, high = scale.mean([12.5] * 10).interval
    assert 0 <= low < 3 and high > 22
    for gap in (scale.paired, scale.unpaired):
        assert gap(np.array([100.0, 100]), np.array([0.0, 0])).interval[1] == 100
        assert gap(np.full(4, 50.0), np.full(4, 50.0)).interval[1] > 20
    assert Scale().mean([3, 3]).interval is None
