import os
from pathlib import Path

import jax
import pytest

import jaxcoevo
from jaxcoevo import forage

# Most of the tests' time is compiling, and this saves a third of that.
_LIGHTER = "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
if _LIGHTER not in (flags := os.environ.get("XLA_FLAGS", "")):
    os.environ["XLA_FLAGS"] = f"{flags} {_LIGHTER}".strip()
# Two devices on any machine, so that sharding is always exercised.
jax.config.update("jax_num_cpu_devices", 2)
# Its XLA flags key the compilation cache, so they must not change when a test first runs a command.
jaxcoevo.setup(cache=False)

OUTSIDE_DATA = Path(os.environ.get("JAXCOEVO_TEST_DATA", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session", autouse=True)
def compile_each_program_once(tmp_path_factory):
    """Share compiled programs between tests, and between the workers of one test run."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR", str(root / "compiled"))
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


@pytest.fixture(scope="session")
def outside_data():
    """The authors' checkpoints (`published/`) and recordings of them (`reference/`)."""
    if not (OUTSIDE_DATA / "published").is_dir():
        pytest.skip("the authors' checkpoints are not part of this repository")
    return OUTSIDE_DATA


@pytest.fixture(scope="session")
def pair():
    return jax.device_get(forage.make_task().random_pair(jax.random.key(0)))


@pytest.fixture
def checkpoint_file(pair, tmp_path):
    path = tmp_path / "pair.json"
    forage.save_checkpoint(forage.Checkpoint(pair), path)
    return path
