"""Two e-pucks, hidden food and one bit. `docs/recruit.md` is the guide.

Pass "recruit" as the task to the functions of `jaxcoevo.experiments`.
"""

from jaxcoevo.recruit.env import Recruit
from jaxcoevo.recruit.robot import EPUCK
from jaxcoevo.recruit.task import TASK, make_env
lazy from jaxcoevo.recruit.commands import measure_conditions, replay, stored_job, sweep
lazy from jaxcoevo.recruit.replication.report import study_page
lazy from jaxcoevo.recruit.replication.study import study

__all__ = [
    "EPUCK",
    "TASK",
    "Recruit",
    "make_env",
    "measure_conditions",
    "replay",
    "stored_job",
    "study",
    "study_page",
    "sweep",
]
