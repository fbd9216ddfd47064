"""What is done with the champions of a user's own task: test, compare, trace, replay, export."""

import dataclasses
from pathlib import Path
from typing import Unpack

lazy import pandas as pd

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.arrays import stack, take
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.episodes import (
    USUAL_EPISODES,
    USUAL_SLOW_EPISODES,
    USUAL_TRACED,
    EpisodeSet,
)
from jaxcoevo.experiments.limits import check_tile
from jaxcoevo.experiments.lineups import (
    Lineup,
    Member,
    evaluate_lineups,
    measure_lineups,
    usual_measures,
)
from jaxcoevo.experiments.settings import Episodes, Steps
from jaxcoevo.experiments.tasks import TaskChoice, TaskMaker
from jaxcoevo.experiments.training import CUSTOM_DOMAIN, stored_job, weights_in, weights_text
from jaxcoevo.inputs import Index, error_context, parse, parse_json, set_in
from jaxcoevo.paths import as_path
from jaxcoevo.robots.catalogue import ControllerChoice, controllers_for
from jaxcoevo.robots.controllers import Weights
from jaxcoevo.robots.teams import make_team
from jaxcoevo.runs.champions import (
    check_file_choice,
    check_run,
    file_values,
    member_name,
    read_champion,
)
from jaxcoevo.runs.contents import Source, runs_of, shortened
from jaxcoevo.runs.picking import Which, WhichKeys, pick_many
from jaxcoevo.runs.settings.config import Config
from jaxcoevo.runs.settings.evolution import Tile
from jaxcoevo.runs.storage.folder import atomic_write
from jaxcoevo.runs.storage.replacing import check_outside_run, check_replaceable
lazy from jaxcoevo.experiments.traces import trace_lineups, write_traces
lazy from jaxcoevo.experiments.viewing.replays import ReplaySettings, replay_path, write_replay
lazy from jaxcoevo.runs.comparing import Condition, Sources, compare_with
lazy from jaxcoevo.runs.reports.comparisons import Comparison, Measurements


class _PlaySettings(Config):
    steps: Steps | None = None
    episodes: Episodes | None = None
    seed: Index = 0
    tile: Tile | None = None
    task: Table = {}  # noqa: RUF012 (pydantic copies defaults)


class PlayKeys(WhichKeys, total=False):
    controller: ControllerChoice | None  # needed again if it was your own
    task: Values | None  # changes to the settings that it evolved with
    steps: int | None
    seed: int | None
    tile: int | None


def evaluate(
    env: TaskChoice,
    source: Source,
    episodes: int | None = None,
    *,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> PyTree:
    """Play a run's champion in `env`; return the outcomes, as NumPy arrays, [episodes, ...]."""
    return _one(env, source, {**settings, "episodes": episodes}).play(progress)


def evaluate_many(
    env: TaskChoice,
    source: Source,
    episodes: int | None = None,
    *,
    out: str | Path | None = None,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> pd.DataFrame:
    """Test several genomes on the same episodes, and return a row for each."""
    return evaluate_lineups(
        _lineups(env, source, {**settings, "episodes": episodes}), out, progress
    )


def trace(
    env: TaskChoice,
    source: Source,
    out: str | Path | None = None,
    *,
    episodes: int | None = None,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> pd.DataFrame | int:
    """Return `evaluate`'s first episodes as a table, or write it to `out` and count its rows."""
    lineups = _lineups(
        env, source, {**settings, "episodes": USUAL_TRACED if episodes is None else episodes}
    )
    return trace_lineups(lineups, progress) if out is None else write_traces(lineups, out, progress)


def compare(
    env: TaskChoice,
    *sources: Sources,
    out: str | Path | None = None,
    vary: Values | None = None,
    episodes: int | None = None,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> Comparison:
    """`jaxcoevo.compare`, for runs of `env`."""
    maker, given = TaskMaker.of(env), {"champion": "all", **set_in(settings), "episodes": episodes}

    def measure(conditions: dict[str, Condition]) -> Measurements:
        lineups = {
            label: [_lineup(maker, source, given | each.changes) for source in each.sources]
            for label, each in conditions.items()
        }
        return measure_lineups(lineups, progress)

    return compare_with(measure, sources, out, vary)


def replay(
    env: TaskChoice,
    source: Source,
    out: str | Path,
    *,
    episode: int | None = None,
    speed: float | None = None,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> PyTree:
    """Write one of `evaluate`'s episodes to `out`, a .gif, .mp4 or .html; return its outcome."""
    path = replay_path(out)
    shown = parse(ReplaySettings, set_in({"episode": episode, "speed": speed}))
    return write_replay(_one(env, source, settings), path, shown, progress)


def export(
    env: TaskChoice,
    source: Source,
    out: str | Path,
    controller: ControllerChoice | None = None,
    **which: Unpack[WhichKeys],
) -> list[Path]:
    """Write one of a run's genomes to the file `out`, or several into that folder."""
    chosen = Which.take_from(dict(which))
    found = _read(TaskMaker.of(env), as_path(source), chosen, controller)
    paths = (
        [as_path(out)] if chosen.is_one else [as_path(out) / member_name(*m) for m, _, _ in found]
    )
    for path in paths:
        check_outside_run(path)
        check_replaceable(path, f'"domain": "{CUSTOM_DOMAIN}"'.encode())
    for path, (_, values, genome) in zip(paths, found, strict=True):
        atomic_write(path, weights_text(values, genome))
    return paths


def _one(env: TaskChoice, source: Source, keywords: Values) -> EpisodeSet:
    if not Which.take_from(dict(keywords)).is_one:
        raise InputError("this takes one genome; evaluate_many and trace take several")
    episodes = _lineup(TaskMaker.of(env), source, keywords).episodes
    return dataclasses.replace(episodes, genome=take(episodes.genome, 0))


def _lineups(env: TaskChoice, source: Source, keywords: Values) -> dict[str, Lineup]:
    maker = TaskMaker.of(env)
    return {name: _lineup(maker, run, keywords) for name, run in shortened(runs_of(source)).items()}


def _lineup(maker: TaskMaker, source: Source, keywords: Values) -> Lineup:
    given = _PlaySettings.read(None, keywords)
    which, controller = Which.take_from(given), given.pop("controller", None)
    chosen, path = parse(_PlaySettings, given), as_path(source)
    members, (values, *_), genomes = zip(*_read(maker, path, which, controller), strict=True)
    evolved_with = {
        k: v for k, v in values.get("task", {}).items() if k in maker.settings.model_fields
    }
    env, task = maker.make(evolved_with | chosen.task)
    with error_context(path):
        if brains := {len(each) for each in genomes[0].values()} - {1, env.num_agents}:
            raise InputError(f"has {min(brains)} brains, and this task has {env.num_agents} robots")
        team = make_team(env, controllers_for(env).restore(values, controller, genomes[0]))
    count = chosen.episodes or (USUAL_SLOW_EPISODES if env.engine.slow else USUAL_EPISODES)
    steps = chosen.steps or env.episode_steps
    episodes = EpisodeSet(env, team, stack(genomes), chosen.seed, count, steps, tile=chosen.tile)
    check_tile(env, episodes.lanes)
    words = [
        env.engine.name,
        *(f"{key} = {value}" for key, value in task.items() if key != "world"),
    ]
    return Lineup([*members], episodes, ", ".join(words), usual_measures, [steps])


def _read(
    maker: TaskMaker, path: Path, which: Which, controller: ControllerChoice | None
) -> list[tuple[Member, Table, Weights]]:
    """Each genome, with the values of its champion's file."""
    if not path.is_dir():
        check_file_choice(path, which)
        seed = None if which.champion == "all" else which.champion
        values, genome = read_champion(path, CUSTOM_DOMAIN, seed, lambda v: (v, weights_in(v)))
        return [(Member(values.get("seed"), None, None), values, genome)]
    check_run(path, CUSTOM_DOMAIN)
    picks = pick_many(
        path, which, lambda: stored_job(maker, path, set_in({"controller": controller}))
    )
    with error_context(path):
        files = {
            text: file_values(parse_json(text), CUSTOM_DOMAIN) for text in {p.text for p in picks}
        }
        return [
            (
                Member(p.seed, p.generation, p.rank),
                files[p.text],
                p.weights or weights_in(files[p.text]),
            )
            for p in picks
        ]
