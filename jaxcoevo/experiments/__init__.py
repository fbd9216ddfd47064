"""For any robot task, from the host: evolve, sweep, test, trace, replay, and the adapters."""

lazy from jaxcoevo.experiments.tasks import TaskMaker
lazy from jaxcoevo.experiments.testing import (
    communication,
    compare,
    evaluate,
    evaluate_many,
    export,
    replay,
    trace,
)
lazy from jaxcoevo.experiments.training import evolve, sweep

__all__ = [
    "TaskMaker",
    "communication",
    "compare",
    "evaluate",
    "evaluate_many",
    "evolve",
    "export",
    "replay",
    "sweep",
    "trace",
]
