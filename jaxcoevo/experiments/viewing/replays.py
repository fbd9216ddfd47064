"""Show one episode: as an animation from above, or as an interactive 3D page."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from jaxcoevo.aliases import PyTree
from jaxcoevo.arrays import take
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.episodes import EpisodeSet
from jaxcoevo.experiments.viewing.animation import animate
from jaxcoevo.experiments.viewing.viewer import viewer_page
from jaxcoevo.inputs import Index, Positive, Settings
from jaxcoevo.paths import as_path
from jaxcoevo.runs.storage.folder import atomic_write
from jaxcoevo.runs.storage.replacing import check_replaceable

MAX_REPLAY_STEPS = 100_000


class ReplaySettings(Settings):
    episode: Index = 0  # of the test episodes
    speed: Annotated[Positive, Field(ge=0.05, le=1000)] = 2.0  # times real time


def replay_path(out: str | Path) -> Path:
    """Check where a replay is to be written."""
    if (path := as_path(out)).suffix.lower() not in (".gif", ".mp4", ".html") or path.is_dir():
        raise InputError(f"{path}: a replay is a file whose name ends in .gif, .mp4 or .html")
    check_replaceable(path)
    return path


def write_replay(
    episodes: EpisodeSet,
    path: Path,
    settings: ReplaySettings,
    progress: bool,
    caption: Callable[[PyTree, int], str] = lambda outcome, step: "",
) -> PyTree:
    """Play one of `episodes`, write it to `path`, and return its outcome."""
    if episodes.steps > MAX_REPLAY_STEPS:
        raise InputError(f"steps: a replay has at most {MAX_REPLAY_STEPS:,}")
    env, trajectory = episodes.env, take(episodes.record([settings.episode]), 0)
    if not (outcome := trajectory.outcome).finite:
        raise InputError(
            f"episode {settings.episode} met a NaN or an infinity, so it cannot be shown"
        )
    if path.suffix.lower() == ".html":
        atomic_write(path, viewer_page(env, trajectory, settings.speed))
    else:
        animate(
            env, trajectory, settings.speed, path, functools.partial(caption, outcome), progress
        )
    return outcome
