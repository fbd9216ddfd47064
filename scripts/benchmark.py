"""Time jaxcoevo's worlds beside PyBullet and MuJoCo in one run; write JSON and a plot.

    python scripts/benchmark.py --out results/benchmark

Each group of jobs runs in a process of its own, with an empty compilation cache. Only the steps of
episodes that had not yet ended are counted. On an accelerator the jobs grow to fill it.
"""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from jaxcoevo.report.figures import COLOURS, panels
from jaxcoevo.runs.hardware.limits import core_count

# Each names a function in benchmark_jobs.py and its arguments. A "1:" keeps it to one CPU core.
GROUPS = [
    "1:evaluate pybullet",
    "1:mujoco_in_c",
    "1:plain_mjx",
    "1:evaluate mjx",
    "1:evolve mjx",
    "1:evaluate grid",
    "1:evolve grid",
    "1:evaluate planar",
    "1:evolve planar",
    "1:under_jit",
    "1:arithmetic",
    "many_episodes",
    "many_seeds",
    "commands",
]


def run_group(group: str) -> list[dict[str, Any]]:
    one_core, _, words = group.rpartition(":")
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, str(Path(__file__).with_name("benchmark_jobs.py"))]
        command += [scratch, "one" if one_core else "all", *words.split()]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{scratch}/cache"}
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(scratch, "timings.json").read_text("utf-8"))


def with_ratios(timings: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(timings)
    table["steps_per_second"] = table.steps.astype(float) / table.seconds
    baseline = table.steps_per_second[table.engine == "pybullet"].max()  # NaN without PyBullet
    return table.assign(times_pybullet=table.steps_per_second / table.devices / baseline)


def draw(table: pd.DataFrame, path: Path) -> None:
    table = table.dropna(subset="steps_per_second")[::-1]
    figure, axes = panels(1, 1, height=1.2 + 0.26 * len(table))
    colours = [COLOURS[0] if ours else "#8c959f" for ours in table.ours]
    bars = axes[0, 0].barh(
        table.engine + ": " + table.job + " (" + table.hardware + ")",
        table.steps_per_second,
        color=colours,
        log=True,
    )
    axes[0, 0].bar_label(bars, [f" {rate:,.0f}" for rate in table.steps_per_second], fontsize=8)
    axes[0, 0].set(xlabel="Steps per second; peers are grey", xmargin=0.2, ymargin=0.01)
    axes[0, 0].tick_params(axis="y", labelsize=8)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("results/benchmark"), metavar="DIR")
    parser.add_argument("--only", nargs="+", default=[""], help="groups with one of these words")
    options = parser.parse_args()
    groups = [group for group in GROUPS if any(word in group for word in options.only)]
    if not importlib.util.find_spec("pybullet"):
        print("PyBullet is not installed, so there are no ratios to it.", file=sys.stderr)
        groups = [group for group in groups if "pybullet" not in group]
    if not groups:
        parser.error(f"--only matches none of: {', '.join(GROUPS)}")
    options.out.mkdir(parents=True, exist_ok=True)
    versions = {name: importlib.metadata.version(name) for name in ("jax", "mujoco-mjx")}
    timings: list[dict[str, Any]] = []
    for group in groups:
        print(f"Timing {group.removeprefix('1:')}", file=sys.stderr, flush=True)
        timings += run_group(group)
        table = with_ratios(timings)
        rows = json.loads(table.to_json(orient="records"))
        report = {"versions": versions, "cores": core_count(), "timings": rows}
        (options.out / "benchmark.json").write_text(json.dumps(report, indent=2), "utf-8")
    if table.steps.notna().any():
        draw(table, options.out / "benchmark.png")
    shown = table.drop(columns=["ours", "devices", "steps"]).dropna(axis=1, how="all")
    print(shown.to_string(index=False, float_format="{:,.1f}".format, na_rep=""))


if __name__ == "__main__":
    main()
