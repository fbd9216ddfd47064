"""Hold a task's engines against whole episodes in PyBullet, from the same starts.

A recording has a row for each episode: its start, and each robot's value of the main metric.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxcoevo.aliases import Table
from jaxcoevo.columns import read_columns
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.tasks import TaskMaker
from jaxcoevo.experiments.testing import evaluate, make_lineup
from jaxcoevo.inputs import error_context
from jaxcoevo.report.statistics import ratio
from jaxcoevo.robots.env import Env, agent_names
from jaxcoevo.robots.rollouts import episode_keys
from jaxcoevo.robots.starts import start_columns
from jaxcoevo.runs.storage.folder import atomic_write
from validation.measures import Comparison, Tolerance, compare
from validation.parser import OWN_RECORDINGS

_TOLERANCE = Tolerance(0.05, 0.05)
_REPEATS = {"planar": 8, "kinematic": 8}  # of each start; 1 in the others


class RecordedSet(NamedTuple):
    recording: Path
    genome: Path
    settings: Table  # `evaluate`'s


def recorded_sets(maker: TaskMaker, published: Path | None) -> list[RecordedSet]:
    """NAME.csv is of the genome NAME.npy or NAME.json, and NAME_off.csv of it muted."""
    folder = (published / "reference" if published else OWN_RECORDINGS) / str(maker.name)
    sets = [
        RecordedSet(path, genome, {"mute": path.stem.endswith("_off")})
        for path in sorted(folder.glob("*.csv"))
        for genome in folder.glob(f"{path.stem.removesuffix('_off')}.*")
        if genome.suffix in (".npy", ".json")
    ]
    if not sets:
        raise InputError(f"{folder}: holds no recording beside a genome of its name")
    return sets


def record(maker: TaskMaker, recorded: RecordedSet, episodes: int) -> None:
    """Play `evaluate`'s first starts in PyBullet, and write them with their results."""
    settings = {key: value for key, value in recorded.settings.items() if key != "world"}
    tests = make_lineup(maker, recorded.genome, settings | {"world": "kinematic"}).episodes
    env, places = tests.env, getattr(tests.env, "start_places", ())
    first = jax.jit(jax.vmap(lambda key: env.reset(key, 1)))(episode_keys(tests.seed, episodes))
    spots = [part for name in places for part in getattr(first.scene, name)[:2]]
    poses = np.stack([*vars(first.pose).values()], axis=-1).reshape(episodes, -1)
    table = pd.DataFrame(
        np.column_stack([*spots, poses]), columns=start_columns(agent_names(env), places)
    )
    with tempfile.TemporaryDirectory() as scratch:
        table.to_csv(starts := Path(scratch, "starts.csv"), index=False, float_format="%.4f")
        results = _play(maker, recorded._replace(recording=starts), "pybullet", episodes)
    atomic_write(recorded.recording, table.join(results).to_csv(index=False, float_format="%.4f"))


def check(maker: TaskMaker, recorded: RecordedSet, world: str, repeats: int | None) -> Comparison:
    env, _ = maker.make({})
    with error_context(recorded.recording):
        theirs = np.array(read_columns(recorded.recording, _columns(maker, env))[1])
    repeats = repeats or _REPEATS.get(world, 1)
    played = _play(maker, recorded, world, repeats * len(theirs)).to_numpy()
    ours = played.reshape(repeats, len(theirs), -1).swapaxes(0, 1)
    return compare(world, maker.main_metric, ratio(theirs, 1, 0), ratio(ours, 1, 0), _TOLERANCE)


def _columns(maker: TaskMaker, env: Env) -> list[str]:
    return [f"{maker.main_metric}_{name.lower()}" for name in agent_names(env)]


def _play(maker: TaskMaker, recorded: RecordedSet, world: str, episodes: int) -> pd.DataFrame:
    settings: Table = recorded.settings | {"starts": recorded.recording, "world": world}
    outcome = evaluate(maker, recorded.genome, episodes, progress=True, **settings)
    names = _columns(maker, maker.make({})[0])
    if maker.main_metric == "reward":
        return pd.DataFrame(outcome.returns, columns=names)
    return pd.DataFrame({name: outcome.metrics[name] for name in names})
