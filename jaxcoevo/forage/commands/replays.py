"""Show one foraging episode."""

from pathlib import Path
from typing import Unpack

from jaxcoevo.errors import InputError
from jaxcoevo.experiments.viewing.replays import ReplaySettings, replay_path, write_replay
from jaxcoevo.forage.checkpoint import Checkpoint
from jaxcoevo.forage.commands.evaluation import CROSSED, EvaluateKeys, plan_given_evaluation
from jaxcoevo.forage.episode import Outcome
from jaxcoevo.inputs import parse, set_in
from jaxcoevo.runs.picking import describe_champion


def replay(
    checkpoint: Checkpoint | str | Path,
    out: str | Path,
    *,
    episode: int | None = None,
    speed: float | None = None,
    progress: bool = False,
    **settings: Unpack[EvaluateKeys],
) -> str:
    """Write one of `evaluate`'s episodes to `out`, a .gif, .mp4 or .html; say how it ended.

    `speed` is a multiple of real time, and `settings` are `evaluate`'s.
    """
    path, shown = (
        replay_path(out),
        parse(ReplaySettings, set_in({"episode": episode, "speed": speed})),
    )
    if settings.get("episodes") is not None:
        raise InputError("episodes: a replay shows one, which episode chooses")
    tests = plan_given_evaluation(checkpoint, settings)
    outcome = write_replay(tests.episode_set, path, shown, progress, _arrivals)
    ends = (f"arrived at step {s:,}" if s >= 0 else "did not arrive" for s in outcome.arrival)
    champion = describe_champion(*(tests.conditions[k] for k in ("champion", "generation", "rank")))
    about = [champion, CROSSED * tests.conditions["crossed"]]
    played = ", ".join(filter(None, [f"{shown.episode} in {tests.task.world.name}", *about]))
    return "Episode {}: A {}, and B {}.".format(played, *ends)


def _arrivals(outcome: Outcome, step: int) -> str:
    there = [robot for robot, at in zip("AB", outcome.arrival, strict=True) if 0 <= at < step]
    return f"; {' and '.join(there)} arrived" if there else ""
