"""What is done with the champions of any task: test, compare, trace, replay, export."""

import dataclasses
import functools
from pathlib import Path
from typing import Unpack

import jax
import pydantic
lazy import pandas as pd

from jaxcoevo.aliases import PyTree, Table, Values
from jaxcoevo.arrays import stack, take
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.episodes import (
    USUAL_EPISODES,
    USUAL_LISTENED,
    USUAL_SLOW_EPISODES,
    USUAL_TRACED,
    EpisodeSet,
)
from jaxcoevo.experiments.genomes import Loaded, check_senses, flat_bytes, read_genomes
from jaxcoevo.experiments.limits import check_tile
from jaxcoevo.experiments.lineups import (
    Lineup,
    evaluate_lineups,
    measure_lineups,
    usual_measures,
)
from jaxcoevo.experiments.settings import Episodes, Steps
from jaxcoevo.experiments.tasks import TaskChoice, TaskMaker
from jaxcoevo.experiments.training import stored_job, weights_text
from jaxcoevo.inputs import Index, error_context, flatten, parse, set_in
from jaxcoevo.paths import as_path
from jaxcoevo.robots.catalogue import ControllerChoice, controllers_for
from jaxcoevo.robots.env import Env, agent_names, communicating
from jaxcoevo.robots.geometry import Pose
from jaxcoevo.robots.starts import load_starts
from jaxcoevo.robots.teams import make_team
from jaxcoevo.runs.champions import (
    member_name,
)
from jaxcoevo.runs.contents import Source, runs_of, shortened
from jaxcoevo.runs.picking import Which, WhichKeys
from jaxcoevo.runs.settings.config import Config
from jaxcoevo.runs.settings.evolution import Tile
from jaxcoevo.runs.settings.unread import refuse_unread
from jaxcoevo.runs.storage.folder import atomic_write
from jaxcoevo.runs.storage.replacing import check_outside_run, check_replaceable
lazy from jaxcoevo.experiments.signals.report import Communication, measure_communication
lazy from jaxcoevo.experiments.traces import trace_lineups, write_traces
lazy from jaxcoevo.experiments.viewing.replays import ReplaySettings, replay_path, write_replay
lazy from jaxcoevo.runs.comparing import Condition, Sources, compare_with
lazy from jaxcoevo.runs.reports.comparisons import Comparison, Measurements


class _PlaySettings(Config):
    steps: Steps | None = None
    episodes: Episodes | None = None
    seed: Index = 0
    tile: Tile | None = None
    starts: Path | None = None
    mute: pydantic.StrictBool = False
    task: Table = {}  # noqa: RUF012 (pydantic copies defaults)


class PlayKeys(WhichKeys, total=False):
    controller: ControllerChoice | None  # needed again if it was your own
    task: Values | None  # changes to the settings that it evolved with
    steps: int | None
    seed: int | None
    starts: str | Path | None
    mute: bool | None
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
        env,
        source,
        {
            **settings,
            "episodes": USUAL_TRACED
            if episodes is None and not settings.get("starts")
            else episodes,
        },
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
    measure = functools.partial(
        measure_conditions,
        TaskMaker.of(env),
        settings={**settings, "episodes": episodes},
        progress=progress,
    )
    return compare_with(measure, sources, out, vary)


def measure_conditions(
    maker: TaskMaker, conditions: dict[str, Condition], settings: Values, progress: bool
) -> Measurements:
    """Runs of different worlds meet in that of the last."""
    given = {"champion": "all", **set_in(settings)}
    last = make_lineup(
        maker, [*conditions.values()][-1].sources[-1], given | [*conditions.values()][-1].changes
    )
    if (
        "world" in maker.settings.model_fields
        and not {"world", "task.world"} & dict(flatten(given)).keys()
    ):
        given["task.world"] = last.episodes.env.engine.name
    lineups = {
        label: [make_lineup(maker, source, given | each.changes) for source in each.sources]
        for label, each in conditions.items()
    }
    return measure_lineups(lineups, progress)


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
    maker, chosen, path = TaskMaker.of(env), Which.take_from(dict(which)), as_path(out)
    found, kind = load_genomes(maker, source, chosen, controller), path.suffix.lower()
    if chosen.is_one != (kind in (".json", ".npy")):
        raise InputError(
            f"{path}: one genome goes into a .json or a .npy, and several into a folder"
        )
    paths = [path] if chosen.is_one else [path / member_name(*each.member) for each in found]
    for path in paths:
        check_outside_run(path)
        check_replaceable(path, f'"domain": "{maker.domain}"'.encode())
    for path, each in zip(paths, found, strict=True):
        atomic_write(
            path,
            flat_bytes(maker, each)
            if kind == ".npy"
            else weights_text(maker.domain, each.values, each.genome),
        )
    return paths


def communication(
    env: TaskChoice,
    source: Source,
    control: Source | None = None,
    *,
    out: str | Path | None = None,
    episodes: int | None = None,
    progress: bool = False,
    **settings: Unpack[PlayKeys],
) -> Communication:
    """Measure what every seed's champion signals and hears. `control` evolved with no channel."""
    given = {
        "champion": "all",
        "episodes": USUAL_LISTENED,
        **set_in({**settings, "episodes": episodes}),
    }
    controls = None if control is None else make_lineup(TaskMaker.of(env), control, given)
    return measure_communication(_lineups(env, source, given), controls, out, progress)


def load_genomes(
    maker: TaskMaker, source: Source, which: Which, controller: ControllerChoice | None = None
) -> list[Loaded]:
    path, objects = as_path(source), set_in({"controller": controller})
    return read_genomes(maker, path, which, lambda: stored_job(maker, path, objects))


def _one(env: TaskChoice, source: Source, keywords: Values) -> EpisodeSet:
    if not Which.take_from(dict(keywords)).is_one:
        raise InputError("this takes one genome; evaluate_many and trace take several")
    episodes = make_lineup(TaskMaker.of(env), source, keywords).episodes
    return dataclasses.replace(episodes, genome=take(episodes.genome, 0))


def _lineups(env: TaskChoice, source: Source, keywords: Values) -> dict[str, Lineup]:
    maker = TaskMaker.of(env)
    return {
        name: make_lineup(maker, run, keywords) for name, run in shortened(runs_of(source)).items()
    }


def make_lineup(maker: TaskMaker, source: Source, keywords: Values) -> Lineup:
    given = maker.nested(_PlaySettings.read(None, keywords), _PlaySettings.model_fields)
    which, controller = Which.take_from(given), given.pop("controller", None)
    chosen = parse(_PlaySettings, given)
    members, (values, *_), genomes = zip(
        *load_genomes(maker, source, which, controller), strict=True
    )
    evolved_with = {
        k: v for k, v in values.get("task", {}).items() if k in maker.settings.model_fields
    }
    env, task = maker.make(evolved_with | chosen.task)
    refuse_unread({"task": chosen.task}, [maker.unread(task)], {"task": evolved_with})
    if chosen.mute:
        env = communicating(env).intervened(muted=True)
    with error_context(source):
        check_senses(values, env)
        team = make_team(env, controllers_for(env).restore(values, controller, genomes[0]))
        if brains := {len(each) for each in genomes[0].values()} - {1, team.brains}:
            raise InputError(f"has {min(brains)} brains, and this task needs {team.brains}")
    starts = starts_for(env, chosen.starts) if chosen.starts else None
    usual = USUAL_SLOW_EPISODES if env.engine.slow else USUAL_EPISODES
    count, steps = (
        chosen.episodes or (len(starts.x) if starts else usual),
        chosen.steps or env.episode_steps,
    )
    episodes = EpisodeSet(env, team, stack(genomes), chosen.seed, count, steps, starts, chosen.tile)
    check_tile(env, episodes.lanes)
    fields = maker.settings.model_fields
    changed = (f"{k} = {v}" for k, v in task.items() if k != "world" and v != fields[k].default)
    words = ", ".join([env.engine.name, *changed, *["muted"] * chosen.mute])
    return Lineup(
        [*members], episodes, words, functools.partial(usual_measures, maker.main_metric), [steps]
    )


def starts_for(env: Env, path: str | Path) -> Pose:
    """A task's `start_places` have columns too. Its `layout`, if it has one, spares a reset."""
    layout = getattr(env, "layout", None) or jax.device_get(
        jax.jit(env.reset)(jax.random.key(0), 1).scene
    )
    return load_starts(path, layout, agent_names(env), getattr(env, "start_places", ()))
