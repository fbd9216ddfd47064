"""Sweeps, and reports that merge the folders of a job array."""

import dataclasses
import json
import logging
import shutil
from xml.etree import ElementTree

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical

import jaxcoevo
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
    first, second = sorted(path.name for path in later.glob("*=*"))[:2]
    page = tmp_path / "page.html"

    def report(*folders):
        return main(["report", *map(str, folders), "--out", str(page)])

    assert report(later, swept.folder) == 0 and "4 seeds evolved at each" in page.read_text()
    assert report(later / first, swept.folder / first, later / second) == 0
    assert "and 1 more: 4 seeds" in page.read_text() and ": 2 seeds" in page.read_text()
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
    for seeds in ([0, 1], [2, 3]):
        assert scale.gap(pd.Series([100.0, 100]), pd.Series(0.0, seeds)).estimate.interval[1] == 100
        assert scale.gap(pd.Series([50.0] * 2), pd.Series(50.0, seeds)).estimate.interval[1] > 20
    assert Scale().mean([3, 3]).interval is None


def test_two_keys_give_a_heat_map_for_every_budget_and_one_key_a_line(swept):
    maps = {axes.get_title(): axes for axes in swept.figure.axes if axes.get_title()}
    assert len(maps) == 4
    rows = swept.table[swept.table.steps == 40]
    means = rows.groupby([*VARY][::-1]).success_b.mean().to_numpy()
    (cells,) = maps["Success of B (%)\nby 40 steps"].collections
    np.testing.assert_allclose(cells.get_array().ravel(), 100 * means)
    one_key = dataclasses.replace(swept, varied=[*VARY][:1]).figure
    assert [text.get_text() for text in one_key.legends[0].texts] == ["by 40 steps", "by 80 steps"]


@pytest.mark.slow
def test_arenas_vary_and_their_names_stay_text(tmp_path):
    name, odd = "=1+<b>$x^$/..", tmp_path / "odd.json"
    block = {"rectangles": [{"pos": [0, 0], "size": [0.3, 0.1]}], "food_pos": [0, 0.4]}
    odd.write_text(json.dumps(block | {"name": name}))
    (tmp_path / "plain.json").write_text(json.dumps(block))
    folder, vary = tmp_path / "sweep", {"arena": [odd, tmp_path / "plain.json"]}
    table = forage.sweep(folder, vary=vary, **SMALL, **TESTS).table
    odd.unlink()
    pd.testing.assert_frame_equal(forage.sweep(folder).table, table)
    assert table.arenas.unique().tolist() == [name, "plain"]
    assert pd.read_csv(folder / "sweep.csv").arenas[0] == f"'{name}"
    page = (folder / "report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "in grid, on random_obstacles" in page
    assert name in ElementTree.parse(folder / "report_files/lines.svg").getroot().itertext()
    assert jaxcoevo.status(folder).done == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "values", "recorded"),
    [
        ("world", ["grid", "planar"], "world"),
        ("algorithm", ["ga", "Open_ES"], "algorithm.name"),
        ("controller", ["gru", "mlp"], "controller"),
    ],
)
def test_what_a_run_is_made_of_varies(key, values, recorded, tmp_path):
    sizes = {name: value for name, value in (SMALL | TESTS).items() if name != key}
    swept = forage.sweep(tmp_path, vary={key: values}, **sizes)
    assert jaxcoevo.load_results(tmp_path)["settings"][
        recorded
    ].dropna().sort_values().tolist() == sorted(values)
    row = swept.table.set_index([recorded, "seed", "steps"]).loc[values[0], 1, 80]
    first = forage.load_checkpoint(tmp_path / f"{recorded}={values[0]}", 1)
    world = "planar" if key == "world" else "grid"
    tested = forage.evaluate(first, world=world, steps=80, episodes=64, seed=1)
    assert [row.success_a, row.success_b] == pytest.approx(tested.success[80])
    assert len(forage.sweep(tmp_path, generations=4).table) == len(swept.table)
