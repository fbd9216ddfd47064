"""Co-evolution experiments in pure JAX. The foraging study is in `jaxcoevo.forage`."""

# Nothing heavy is imported here, so that `jaxcoevo --help` answers at once.
from jaxcoevo.errors import InputError
from jaxcoevo.runs.devices import use_all_cores

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "use_all_cores"]
