"""The cross-check's own statistics and files."""

import numpy as np
import pandas as pd
import pytest
from helpers import arena, homing_pair

from jaxcoevo import InputError, forage
from jaxcoevo.cli import run_command
from jaxcoevo.forage.commands.evaluation import plan_evaluation
from jaxcoevo.report.statistics import percent
from validation import episodes
from validation.measures import Tolerance, compare
from validation.parser import build_parser

THREE_POINTS = Tolerance(3)


def verdict(reference, ours):
    return compare(
        "planar", "", percent(reference / 100), percent(ours / 100), THREE_POINTS
    ).verdict


def run(*argv):
    return run_command(build_parser(), "validation.commands", [str(part) for part in argv])


def test_pairing_resolves_a_difference_that_the_spread_of_starts_would_hide():
    reference = np.random.default_rng(0).uniform(0, 90, 200)
    assert [verdict(reference, reference + shift) for shift in (1, 3, 5)] == [
        "pass",
        "inconclusive",
        "fail",
    ]


def test_a_few_starts_that_agree_prove_nothing():
    assert verdict(np.full(8, 100), np.full(8, 100)) == "inconclusive"


def test_the_interval_covers_the_truth_95_times_in_100():
    rng, covered = np.random.default_rng(0), []
    for _ in range(5000):
        chance = rng.uniform(0, 0.9, (150, 1))
        reference, ours = rng.random((150, 1)) < chance, rng.random((150, 8)) < chance + 0.05
        found = compare("", "", percent(reference), percent(ours), THREE_POINTS)
        covered.append(found.low < 5 < found.high)
    assert 0.94 < np.mean(covered) < 0.97


HEADER = ",".join([*episodes.COLUMNS, *episodes.RESULTS])
ROWS = [
    "0,0,0,0.3,0,0,99,-1,10,100,4,1,0,0,0,0,0,0",
    "0,0,0,0.3,0,0,100,-1,0,0,0,0,5,3,4,1,0,0",
    "0,0,1,0.3,0,0,-1,50,0,0,0,0,0,0,0,0,5,3",
]


def read(tmp_path, rows, steps=200):
    (tmp_path / "a.csv").write_text("\n".join([HEADER, *rows]))
    return episodes.read_recording(tmp_path / "a.csv", arena(), steps)


def test_a_recordings_measures_pool_the_repeats_of_a_start(tmp_path):
    found = episodes.measures(read(tmp_path, ROWS), [100, 200])
    assert [measure.value for measure in found.values()] == pytest.approx(
        [100 / 3, 100 / 3, 200 / 3, 100 / 3, 1000 / 399, 10000 / 450, 60 - 25]
    )
    assert found["success of A by 100, %"].units == 2


def test_a_recording_that_is_longer_or_ambiguous_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 3: an arrival is past 100 steps"):
        read(tmp_path, ROWS, steps=100)
    with pytest.raises(InputError, match=r"arrival_a is '1\.000', not a whole number"):
        read(tmp_path, [ROWS[0].replace("99", "1.000")])


@pytest.fixture
def homing(tmp_path):
    forage.save_checkpoint(forage.Checkpoint(homing_pair()), tmp_path / "homing.json")
    return tmp_path / "homing.json"


@pytest.mark.slow
def test_a_world_that_differs_from_the_recording_fails_the_command(homing, tmp_path, capsys):
    tests = plan_evaluation(homing, steps=1500)
    recording = episodes.play(tests, episodes.sample_starts(tests, 128), repeats=1)
    episodes.write_recording(tmp_path / "true.csv", recording)
    episodes.write_recording(tmp_path / "false.csv", recording.assign(arrival_a=-1))
    for name, status in (("true", 0), ("false", 1)):
        given = "--recording", tmp_path / f"{name}.csv", "--out", tmp_path / name
        assert run("cross-check", homing, "--worlds", "planar", "--steps", 1500, *given) == status
    assert "fail" in capsys.readouterr().out
    verdicts = pd.read_csv(tmp_path / "false/measures.csv").set_index("measure").verdict
    assert verdicts["success of A by 1,500, %"] == "fail"
    assert run("cross-check", homing, "--out", tmp_path / "true") == 2


@pytest.mark.slow
def test_the_cross_check_plays_pybullet_live(homing, tmp_path):
    pytest.importorskip("pybullet")
    sizes = "--steps", 900, "--episodes", 24, "--repeats", 1
    assert run("cross-check", homing, "--worlds", "planar", *sizes, "--out", tmp_path / "out") == 0
    table = pd.read_csv(tmp_path / "out/measures.csv").set_index("measure")
    assert table.value["one decision: position error, mm"] < 1
    theirs, ours = (pd.read_csv(tmp_path / f"out/{world}.csv") for world in ("pybullet", "planar"))
    assert (theirs.arrival_a >= 0).sum() > 2
    assert (abs(theirs.arrival_a - ours.arrival_a) < 30).mean() > 0.8
    assert {"arrivals.png", "trajectories.png"} < {
        path.name for path in (tmp_path / "out").iterdir()
    }


@pytest.mark.slow
def test_calibration_recovers_from_wrong_constants(monkeypatch):
    from validation import calibration, motion
    from validation.parser import OWN_RECORDINGS

    right = calibration.fitted("planar")
    wrong = right | {"traction": right["traction"].replace(coast_rate=6.0)}
    monkeypatch.setattr(calibration, "fitted", lambda _: wrong)
    tracks = {"slippery": motion.manoeuvre_tracks(OWN_RECORDINGS, "slippery", 1, 12)}
    constants, (before, after) = calibration.calibrate("planar", tracks, 15, 8, 16)
    assert after < before and constants["traction"]["coast_rate"] < 5
