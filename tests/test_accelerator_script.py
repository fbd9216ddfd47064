"""The script for those who have an accelerator, at its small size on the CPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts/check_accelerator.py"


@pytest.mark.slow
def test_every_step_passes_and_every_world_is_timed(tmp_path):
    out = tmp_path / "check.json"
    subprocess.run([sys.executable, SCRIPT, "--small", "--out", out], check=True)
    report = json.loads(out.read_text())
    timed = [step for step in report["steps"].values() if step.get("steps_per_second", 0) > 0]
    checked = [step["passed"] for step in report["steps"].values() if "passed" in step]
    assert report["finished"] and len(timed) == 9 and checked == [True] * 8
