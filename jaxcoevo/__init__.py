"""Co-evolution experiments in pure JAX. The foraging study is in `jaxcoevo.forage`."""

# Nothing heavy is imported here, so that `jaxcoevo --help` answers at once.
from jaxcoevo.errors import InputError, JobError
from jaxcoevo.runs.devices import setup, use_all_cores
lazy from jaxcoevo.runs.metrics import tensorboard
lazy from jaxcoevo.runs.results import load_results

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "JobError",
    "__version__",
    "load_results",
    "setup",
    "tensorboard",
    "use_all_cores",
]
