"""What every domain exports, from the commands that any task has."""

import functools
from pathlib import Path

from jaxcoevo.experiments import testing, training
from jaxcoevo.experiments.custom import objects_of
from jaxcoevo.recruit.task import TASK
from jaxcoevo.runs.job import Job
from jaxcoevo.runs.storage.folder import read_manifest

sweep = functools.partial(training.sweep, TASK)
replay = functools.partial(testing.replay, TASK)
measure_conditions = functools.partial(testing.measure_conditions, TASK)


def stored_job(folder: Path) -> Job | None:
    """Return the job that made a run folder, or None if that took objects of a user's own."""
    return (
        None if objects_of(read_manifest(folder).config) else training.stored_job(TASK, folder, {})
    )
