"""The commands, end to end."""

import json
import re
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, homing_pair

from jaxcoevo import forage
from jaxcoevo.cli import main

SMALL = ["--world", "grid", "--population", "16", "--generations", "25"]


@pytest.fixture
def run(capsys):
    def command(*words):
        assert main([str(word) for word in words]) == 0
        return capsys.readouterr()

    return command


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    assert main(["evolve", "--out", str(out), "--seeds", "3", *SMALL]) == 0
    return out


def test_evolution_improves_every_seed(folder):
    metrics = pd.read_csv(folder / "metrics.csv").pivot(index="generation", columns="seed")
    assert (metrics.navigation.iloc[-1] > metrics.navigation.iloc[0] + 20_000).all()
    assert not metrics.non_finite_episodes.to_numpy().any()


def test_a_seed_alone_and_resumed_equals_that_seed_among_others(folder, run, tmp_path):
    alone = "evolve", "--out", tmp_path, "--first-seed", 1, *SMALL
    assert "10/10" in run(*alone, "--generations", 10).err
    run(*alone)
    assert_identical(forage.load_checkpoint(tmp_path).pair, forage.load_checkpoint(folder, 1).pair)


def test_an_export_evaluates_exactly_as_its_run_does(folder, run, tmp_path):
    assert "default rules" in run("export", folder, "--out", tmp_path / "best.json").err
    of_run, of_export = (
        json.loads(run("evaluate", source, "--json", "--episodes", 300).out)
        for source in (folder, tmp_path / "best.json")
    )
    assert of_run == of_export
    assert (of_run["world"], of_run["rules"]) == ("grid", {"base": "default"})
    champions = pd.read_csv(folder / "champions.csv")
    assert of_run["champion"] == champions.seed[champions.fittest].item()
    assert of_run["generation"] == 25
    assert list(of_run["success"]) == ["50", "100", "200", "500"]


def test_evolving_from_a_checkpoint_begins_at_its_level(folder, run, tmp_path):
    run("evolve", "--out", tmp_path, "--from", folder, "--population", 16, "--generations", 1)
    before, after = (pd.read_csv(path / "metrics.csv").navigation for path in (folder, tmp_path))
    assert after[0] > before[:3].max() + 20_000
    again = ["evolve", "--out", tmp_path, "--population", 16, "--generations", 1, "--from"]
    run(*again, tmp_path / "founder.json")
    assert main([*map(str, again), str(tmp_path / "champions/seed_0.json"), "--swap-turns"]) == 2


def test_evaluate_takes_an_arena_starts_and_budgets(run, tmp_path):
    forage.save_checkpoint(forage.Checkpoint(homing_pair()), tmp_path / "pair.json")
    (tmp_path / "open.json").write_text('{"rectangles": [], "food_pos": [0, 0]}')
    # 0.12, 0.22 and 0.42 m from the food's edge: about 183, 335 and 640 steps.
    rows = ["x_a,y_a,yaw_a,x_b,y_b,yaw_b", "-0.2,0,0,0,-0.5,1", "-0.3,0,0,0,-0.5,1"]
    (tmp_path / "starts.csv").write_text("\n".join(rows))
    command = ["evaluate", tmp_path / "pair.json", "--arena", tmp_path / "open.json"]
    command += ["--starts", tmp_path / "starts.csv", "--episodes", 5, "--steps", 801, 251]
    summary = json.loads(run(*command, "--json").out)
    assert summary["success"] == {"251": [0.6, 0], "801": [1, 1]}
    # Only B pivots, which the published rule now and then calls a stall.
    assert summary["stalled"][0] == 0 and summary["stalled"][1] < 0.05
    assert summary["world"] == "planar"
    assert re.search(r"planar, published.*\n.*\n +251  60\.0%", run(*command).out)
    assert json.loads(run(*command, "--json", "--swap-turns").out)["success"]["801"][1] < 1


@pytest.mark.slow
def test_pybullet_and_planar_agree_on_an_open_floor():
    pytest.importorskip("pybullet")
    settings = {"arena": {"rectangles": [], "food_pos": [0, 0]}, "episodes": 6, "steps": 2000}
    checkpoint = forage.Checkpoint(homing_pair())
    ours, reference = (
        forage.evaluate(checkpoint, world=world, **settings).outcome.arrival
        for world in ("planar", "pybullet")
    )
    assert (reference > 0).all()
    assert np.median(np.abs(ours - reference)) <= 15  # one decision


@pytest.mark.slow
def test_evolution_in_mjx_improves_a_small_population(tmp_path):
    rules = {"training": {"episodes": 3, "decisions": 30}}
    sizes = {"seeds": 2, "population": 40, "generations": 30, "champion_rounds": 0}
    metrics = forage.evolve(tmp_path, world="mjx", rules=rules, **sizes).metrics
    navigation = metrics.groupby("generation").navigation.mean()
    assert navigation[-5:].mean() > navigation[:5].mean() + 8000
    assert metrics.non_finite_episodes.sum() == 0


def test_non_finite_episodes_are_counted_as_failures():
    pair = homing_pair()
    pair["w_res"][:] = 3e38  # finite, but the logits overflow
    result = forage.evaluate(forage.Checkpoint(pair), world="grid", rules="default", episodes=20)
    assert result.non_finite == 20 and result.success[500] == [0, 0]
    json.dumps(result.summary(), allow_nan=False)


def test_the_report_of_runs_keeps_their_names_as_text(folder, run, tmp_path):
    link = tmp_path / "<b>$x^$"
    link.symlink_to(folder)
    run("report", link, "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page


def test_importing_is_silent_and_leaves_the_devices_to_be_chosen():
    script = (
        "import os, sys, jaxcoevo.cli; assert 'jax' not in sys.modules; "
        "import jax; before = dict(jax.config.values), dict(os.environ); "
        "import jaxcoevo.forage.worlds.mjx; from jaxcoevo import battle, morphology, tron; "
        "[each.study for each in (jaxcoevo.forage, battle, morphology, tron)]; "
        "assert before[0].items() <= jax.config.values.items(); "
        "assert before[1].get('XLA_FLAGS') == os.environ.get('XLA_FLAGS'); jaxcoevo.use_all_cores()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.slow
def test_64_bit_mode_gives_the_same_kind_of_run(tmp_path):
    with jax.enable_x64(True):
        for generations in (1, 2):
            run = forage.evolve(tmp_path, world="grid", population=2, generations=generations)
    assert np.isfinite(run.metrics.best_fitness).all() and len(run.metrics) == 2


def test_a_missing_ffmpeg_is_named_before_any_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(tmp_path / "absent"))
    assert main(["study", "battle", "--out", str(tmp_path / "out")]) == 2
    assert "needs ffmpeg" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_pair_that_crosses_between_2d_and_physics_gets_both_scores(run):
    test = "evaluate", "champion", "--world", "grid", "--episodes", 64, "--steps", 500
    shipped = json.loads(run(*test, "--json").out)
    assert min(shipped["success"]["500"]) > 0.9 and shipped["mirrored"] is None
    crossed = json.loads(run(*test, "--json", "--rules", "published").out)
    assert crossed["crossed"] and max(crossed["success"]["500"]) < 0.2
    assert crossed["mirrored"]["swap_turns"] and min(crossed["mirrored"]["success"]["500"]) > 0.9
    assert "with its turns swapped:" in run(*test, "--rules", "published").out


def test_an_analysis_counts_steps_in_the_pairs_own_world(folder, run, tmp_path):
    printed = run(
        "analyse", folder, "--only", "ablations", "--steps", 50, "--episodes", 32, "--out", tmp_path
    ).out
    assert "for 50 moves" in printed and "Muted: A's success" in printed
    assert run("analyse", folder, "--out", tmp_path).out == printed


def test_a_report_replaces_only_what_it_wrote(folder, run, tmp_path):
    page, picture = tmp_path / "notes.html", tmp_path / "notes_files/learning.png"
    for _ in range(2):
        run("report", folder, "--out", page)
    for mine in (picture, page):
        mine.write_text("mine")
        assert main(["report", str(folder), "--out", str(page)]) == 2
        assert mine.read_text() == "mine"
        mine.unlink()
