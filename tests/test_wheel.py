"""The built wheel, installed outside the checkout, runs the foraging study."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import figures_of

from jaxcoevo import forage
from jaxcoevo.cli import main
from jaxcoevo.forage.analysis.running import ANALYSES

ROOT = Path(__file__).parents[1]
SMALL = (
    "population = 8\ngrid_generations = 3\nphysics_generations = 2\n"
    "test_steps = 600\ntest_episodes = 64\nmjx_episodes = 0\n"
)
# It is stopped within its tests, goes on, and then gains a seed.
PROGRAM = """
import jaxcoevo.cli, jaxcoevo.forage.replication.study as transfer
assert "site" in jaxcoevo.__file__
measured, measure = [], transfer.take_readings
def once(*args, **options):
    measured.append(1)
    if len(measured) == 3:
        raise KeyboardInterrupt
    return measure(*args, **options)
transfer.take_readings = once
study = ["study", "--config", "small.toml", "--seeds"]
assert [jaxcoevo.cli.main([*study, "1"]) for _ in range(2)] == [130, 0] and len(measured) == 4
assert jaxcoevo.cli.main([*study, "2"]) == 0
"""


@pytest.mark.slow
def test_the_wheel_is_whole_and_its_study_resumes_grows_and_reports(tmp_path, capsys):
    pip, site = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "site"
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True
    )
    files = [path for path in ROOT.glob("jaxcoevo/**/*.*") if "__pycache__" not in path.parts]
    assert [path for path in files if not (site / path.relative_to(ROOT)).exists()] == []
    assert (site / "jaxcoevo/py.typed").exists() and (site / "bin/jaxcoevo").exists()

    (tmp_path / "small.toml").write_text(SMALL)
    cache = jax.config.jax_compilation_cache_dir
    own = {"PYTHONPATH": str(site), "JAX_COMPILATION_CACHE_DIR": cache, "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=os.environ | own, check=True)

    out = tmp_path / "results/forage"
    page, names = (out / "report.html").read_text(), [*ANALYSES, "learning", "trajectories"]
    assert figures_of(out) >= {*names, "task", "comparison"} and "each of 2 seeds" in page
    assert "Fine-tuned less scratch in planar" in page
    assert "In planar" in page and not re.search(r"\bnan\b", re.sub('src=".*"', "", page))
    assert all(url.startswith(("data:", "#")) for url in re.findall('(?:src|href)="(.*?)"', page))
    (ancestor,) = forage.load_checkpoint(out / "transferred", 1).origin.ancestry
    assert (ancestor.world, ancestor.seed, ancestor.from_scratch) == ("grid", 1, True)

    tests = pd.read_csv(out / "tests_planar.csv").query(
        "stage == 'scratch' and seed == 1 and ~muted"
    )
    again = forage.evaluate(
        forage.load_checkpoint(out / "scratch", 1), steps=600, episodes=64, seed=1
    )
    np.testing.assert_array_equal(tests[["arrival_a", "arrival_b"]], again.outcome.arrival)

    (out / "report.html").unlink()
    assert (
        main(["study", "--out", str(out), "--config", str(tmp_path / "small.toml"), "--seeds", "2"])
        == 0
    )
    assert "Testing" not in capsys.readouterr().err and (out / "report.html").exists()
