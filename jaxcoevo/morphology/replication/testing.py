"""Test bodies on the tasks, by training controllers for them."""

import functools
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from jaxcoevo.aliases import Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import digest_of
from jaxcoevo.morphology.body import Body, build_body
from jaxcoevo.morphology.ppo import evaluate_body
from jaxcoevo.morphology.settings import PPOSettings
from jaxcoevo.paths import as_path
from jaxcoevo.runs.comparing import Condition, champions_in, measured
from jaxcoevo.runs.hardware.processes import map_in_processes
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.reports.comparisons import Measurements
from jaxcoevo.runs.storage.folder import atomic_write, is_output, read_manifest
from jaxcoevo.runs.storage.tables import read_table, write_table

_TESTED = "tested"


def measure_conditions(
    conditions: dict[str, Condition], settings: Values, progress: bool
) -> Measurements:
    """A study's own tests are used again. Any other body has its controllers trained now."""
    for key in settings:
        raise InputError(f"{key}: bodies are compared with no settings")
    champions = champions_in(conditions, "morphology", build_body)
    cases = [(body, pick.seed) for each in champions.values() for pick, body in each]
    if len({body.kind.name for body, _ in cases}) > 1:
        raise InputError("bodies of different kinds have different tasks, so they do not compare")
    runs = [as_path(source) for each in conditions.values() for source in each.sources]
    ppo = (config := read_manifest(runs[0]).config)["ppo"]
    study = runs[0].resolve().parent
    is_alike = is_output(study) and read_manifest(study).config.get("ppo") == ppo
    with tempfile.TemporaryDirectory() as scratch:
        homes = {
            c: study if is_alike and result_path(study, *c).exists() else Path(scratch)
            for c in cases
        }
        test_bodies(
            Path(scratch), [c for c in cases if homes[c] != study], PPOSettings(**ppo), progress
        )
        returns = {
            c: read_table(result_path(homes[c], *c)).set_index("task")["return"] for c in cases
        }
    found = {}
    for label, each in champions.items():
        table = pd.DataFrame([returns[body, pick.seed] for pick, body in each])
        columns = {"mean_return": table.mean(axis=1), **table}
        found[label] = measured(each, {k: v.to_numpy()[:, None] for k, v in columns.items()})
    how = (
        f"For each body, of the kind {config['kind']}, PPO trained a controller on each task for "
        f"{ppo['steps']:,} steps. Bodies of one seed share their starts."
    )
    return Measurements(found, how)


def result_path(folder: Path, body: Body, seed: int) -> Path:
    """Methods that choose the same body share its test."""
    return folder / _TESTED / f"seed_{seed}_{digest_of([body.packed()])[:12]}.csv"


def test_bodies(
    folder: Path, cases: list[tuple[Body, int]], settings: PPOSettings, progress: bool
) -> None:
    """Each body is a new MJX program, so processes compile them side by side."""
    left = [case for case in dict.fromkeys(cases) if not result_path(folder, *case).exists()]
    left.sort(key=lambda case: -case[0].joints)  # the slowest first, so that all end together
    with progress_bar("Training controllers", len(left), "body", progress and bool(left)) as bar:
        for case, (table, qpos) in zip(
            left, map_in_processes(functools.partial(_test, settings), left), strict=True
        ):
            np.save(trajectory := io.BytesIO(), qpos)
            atomic_write(result_path(folder, *case).with_suffix(".npy"), trajectory.getvalue())
            write_table(result_path(folder, *case), table)
            bar.update()


def _test(settings: PPOSettings, case: tuple[Body, int]) -> tuple[pd.DataFrame, np.ndarray]:
    began, result = time.perf_counter(), evaluate_body(*case, settings)
    table = {"seed": case[1], "task": list(result.returns), "return": list(result.returns.values())}
    costs = {"unstable_episodes": result.unstable, "seconds": time.perf_counter() - began}
    return pd.DataFrame(table | costs), result.qpos
