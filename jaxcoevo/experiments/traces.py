"""Episodes as a tidy table: a row for each episode, decision and robot."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import take
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.experiments.lineups import Lineup, Member
from jaxcoevo.paths import as_path
from jaxcoevo.report import SIGNATURE
from jaxcoevo.robots.env import Env, agent_names
from jaxcoevo.robots.rollouts import Trajectory
from jaxcoevo.robots.specs import NO_CHOICE, Discrete
from jaxcoevo.runs.progress import progress_bar
from jaxcoevo.runs.storage.replacing import check_replaceable
from jaxcoevo.runs.storage.tables import as_text

MAX_TRACED_STEPS = 100_000

_PIECE = 2**18  # rows that are recorded at once, which bounds the memory
_HEADER = b'"run","seed","generation","rank","episode","decision","robot",'


def trace_lineups(lineups: Mapping[str, Lineup], progress: bool) -> pd.DataFrame:
    return pa.concat_tables(_pieces(lineups, progress)).to_pandas()


def write_traces(lineups: Mapping[str, Lineup], out: str | Path, progress: bool) -> int:
    """Write a .csv or a .parquet in pieces, and return how many rows it has."""
    if (kind := (path := as_path(out)).suffix.lower()) not in (".csv", ".parquet"):
        raise InputError(f"{path}: a trace is a file whose name ends in .csv or .parquet")
    check_replaceable(path, _HEADER)
    is_csv = kind == ".csv"
    pieces = _pieces(lineups, progress, as_text if is_csv else str)
    piece, rows = next(pieces), 0
    schema = piece.schema.with_metadata({"comment": SIGNATURE})
    words = [field.name for field in schema if not pa.types.is_floating(field.type)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch, "trace")
        with (
            partial.open("wb") as file,
            pa.csv.CSVWriter(file, schema)
            if is_csv
            else pa.parquet.ParquetWriter(file, schema, use_dictionary=words) as writer,
            ThreadPoolExecutor(1) as pool,
        ):
            while piece is not None:  # each is written while the next is played
                written, rows = pool.submit(writer.write_table, piece), rows + len(piece)
                piece = next(pieces, None)
                written.result()
        partial.replace(path)
    return rows


def _pieces(
    lineups: Mapping[str, Lineup], progress: bool, text: Callable[[str], str] = str
) -> Iterator[pa.Table]:
    sets = [lineup.episodes for lineup in lineups.values()]
    if max(each.steps for each in sets) > MAX_TRACED_STEPS:
        raise InputError(f"steps: a trace has at most {MAX_TRACED_STEPS:,}")
    hidden = max(each.team.initial_memory().shape[1] for each in sets)
    total = sum(len(each.members) * each.episodes.count for each in lineups.values())
    with progress_bar("Tracing", total, "episode", progress) as bar:
        for run, lineup in lineups.items():
            for index, member in enumerate(lineup.members):
                episodes = dataclasses.replace(
                    lineup.episodes, genome=take(lineup.episodes.genome, index)
                )
                for numbers, trajectory in _recorded(episodes):
                    columns = _columns(episodes.env, numbers, trajectory, hidden, text)
                    yield _labelled(columns, text(run), member, text)
                    bar.update(len(numbers))


def _recorded(episodes: EpisodeSet) -> Iterator[tuple[np.ndarray, Trajectory]]:
    """In blocks of one size, so that one program plays them."""
    env, count = episodes.env, episodes.count
    most = max(1, _PIECE * env.engine.steps_per_decision // (episodes.steps * env.num_agents))
    size = -(-count // -(-count // most))
    for first in range(0, count, size):
        numbers = np.arange(first, min(first + size, count))
        played = episodes.record(np.resize(numbers, size) if env.engine.pure else numbers)
        yield numbers, take(played, slice(len(numbers)))


def _columns(
    env: Env, numbers: np.ndarray, played: Trajectory, hidden: int, text: Callable[[str], str]
) -> dict[str, pa.Array]:
    """A row has what a robot sensed where it stood, and what followed. The last has no decision."""
    each, steps = env.engine.steps_per_decision, played.outcome.steps
    lengths = -(-steps // each)
    is_row = np.arange(played.inputs.shape[1])[:, None] <= lengths[:, None, None]
    episode, decision, robot = np.nonzero(is_row.repeat(env.num_agents, axis=2))
    is_last = decision == lengths[episode]
    seen, done = (episode, decision, robot), (episode, decision - is_last, robot)

    def named(names: Sequence[str], values: PyTree, mask: np.ndarray | None) -> dict[str, pa.Array]:
        return {
            name: pa.array(column, mask=mask) for name, column in zip(names, values.T, strict=True)
        }

    def words(indices: PyTree, names: Sequence[str], mask: np.ndarray | None = None) -> pa.Array:
        return pa.array([*map(text, names)]).take(pa.array(indices, mask=mask))

    spec = env.action_spec
    senses = [
        f"sense_{sense.name}" + f"_{index}" * (sense.size > 1)
        for sense in env.observation_spec.senses
        for index in range(sense.size)
    ]
    columns = {
        "episode": pa.array(numbers[episode]),
        "decision": pa.array(decision),
        "robot": words(robot, agent_names(env)),
        "step": pa.array(np.minimum(decision * each, steps[episode])),
        **{name: pa.array(values[seen]) for name, values in vars(played.pose).items()},
        **named(senses, played.inputs[seen], None),
    }
    lead = "logit" if isinstance(spec, Discrete) else "output"
    columns |= named(
        [f"{lead}_{name}" for name in spec.names],
        played.outputs[done][:, : len(spec.names)],
        is_last,
    )
    for kind, values in (("choice", played.choice[done]), ("action", played.action[done])):
        if isinstance(spec, Discrete):
            columns[kind] = words(values, spec.names, is_last | (values == NO_CHOICE))
        else:
            columns |= named([f"{kind}_{name}" for name in spec.names], values, is_last)
    columns["reward"] = pa.array(np.where(is_last, np.float32(0), played.reward[done]))
    for name, values in played.marks.items():
        columns[f"mark_{name}" if name in columns else name] = pa.array(values[done] & ~is_last)
    memory = [f"memory_{index}" for index in range(hidden)]
    columns |= dict.fromkeys(memory, pa.nulls(len(robot), pa.float32()))  # past a small network's
    return columns | named(memory[: played.memory.shape[-1]], played.memory[done], is_last)


def _labelled(
    columns: dict[str, pa.Array], run: str, member: Member, text: Callable[[str], str]
) -> pa.Table:
    labels = {"run": pa.scalar(run)} | {
        k: pa.scalar(v, pa.int64()) for k, v in member._asdict().items()
    }
    repeated = {name: pa.repeat(value, len(columns["robot"])) for name, value in labels.items()}
    return pa.table(repeated | {text(name): values for name, values in columns.items()})
