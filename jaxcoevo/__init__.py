"""Co-evolution experiments in pure JAX. The foraging study is in `jaxcoevo.forage`."""

# Nothing heavy is imported here, so that `jaxcoevo --help` answers at once.
from jaxcoevo.errors import InputError, JobError
from jaxcoevo.runs.hardware.devices import setup, use_all_cores
from jaxcoevo.version import __version__
lazy from jaxcoevo.runs.comparing import compare
lazy from jaxcoevo.runs.status import status
lazy from jaxcoevo.runs.storage.metrics import tensorboard
lazy from jaxcoevo.runs.storage.results import load_results

__all__ = [
    "InputError",
    "JobError",
    "__version__",
    "compare",
    "load_results",
    "setup",
    "status",
    "tensorboard",
    "use_all_cores",
]
