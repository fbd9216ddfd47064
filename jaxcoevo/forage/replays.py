"""Show one episode: as an animation from above, or as an interactive 3D page."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from jaxcoevo.arrays import take
from jaxcoevo.errors import InputError
from jaxcoevo.forage.animation import animate
from jaxcoevo.forage.checkpoint import Checkpoint
from jaxcoevo.forage.evaluation import CROSSED, plan_asked_tests
from jaxcoevo.forage.viewer import viewer_page
from jaxcoevo.inputs import Index, Positive, Settings, parse
from jaxcoevo.paths import as_path
from jaxcoevo.report import SIGNATURE
from jaxcoevo.runs.folder import write_whole
from jaxcoevo.runs.picking import describe_champion
from jaxcoevo.runs.replacing import check_replaceable

MAX_REPLAY_STEPS = 100_000


class _Showing(Settings):
    episode: Index
    speed: Annotated[Positive, Field(ge=0.05, le=1000)]


def replay(
    checkpoint: Checkpoint | str | Path,
    out: str | Path,
    *,
    episode: int = 0,
    speed: float = 2.0,
    progress: bool = False,
    **settings: Any,
) -> str:
    """Write one of `evaluate`'s episodes to `out`, a .gif, .mp4 or .html; say how it ended.

    `speed` is a multiple of real time, and `settings` are `evaluate`'s.
    """
    path, shown = as_path(out), parse(_Showing, {"episode": episode, "speed": speed})
    if path.suffix.lower() not in (".gif", ".mp4", ".html") or path.is_dir():
        raise InputError(f"{path}: a replay is a file whose name ends in .gif, .mp4 or .html")
    if settings.get("episodes") is not None:
        raise InputError("episodes: a replay shows one, which episode chooses")
    check_replaceable(path)
    tests = plan_asked_tests(checkpoint, settings)
    if tests.budgets[-1] > MAX_REPLAY_STEPS:
        raise InputError(f"steps: a replay has at most {MAX_REPLAY_STEPS:,}")
    course = take(tests.record(1, shown.episode), 0)
    if not course.outcome.finite:
        raise InputError(f"episode {shown.episode} met a NaN or an infinity, so it cannot be shown")
    if path.suffix.lower() == ".html":
        write_whole(
            path, f"{viewer_page(tests.task, course, shown.speed)}<!-- {SIGNATURE.decode()} -->"
        )
    else:
        animate(tests.task, course, shown.speed, path, progress)
    ends = (
        f"arrived at step {s:,}" if s >= 0 else "did not arrive" for s in course.outcome.arrival
    )
    champion = describe_champion(tests.conditions["champion"], tests.conditions["generation"])
    about = [champion, CROSSED * tests.conditions["crossed"]]
    played = ", ".join(filter(None, [f"{shown.episode} in {tests.task.world.name}", *about]))
    return "Episode {}: A {}, and B {}.".format(played, *ends)
