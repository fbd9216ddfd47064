"""Several processes in one job, by way of `jax.distributed`.

Each holds the whole state and scores a share of the tiles, so a run may resume on any number of
them. The first, the leader, alone reads and writes the folder. In a job of one process, everything
here returns what it is given.
"""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcoevo.aliases import PyTree, Table
from jaxcoevo.arrays import take
from jaxcoevo.errors import InputError, JobError
from jaxcoevo.runs.hardware.tiles import TileFunction, map_tiles

_BY_HAND = {"num_processes": "JAXCOEVO_PROCESSES", "process_id": "JAXCOEVO_PROCESS_ID"}


def join_job() -> None:
    """Meet the job's other processes, which a scheduler or the environment names."""
    # Or JAX would swallow a scheduler's SIGTERM.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        given: Table = {
            key: int(os.environ[name]) for key, name in _BY_HAND.items() if name in os.environ
        }
        # JAX would listen on every interface, whichever address was named.
        named = os.environ.get("JAX_COORDINATOR_ADDRESS")
        bound = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", named)
        jax.distributed.initialize(**given, coordinator_bind_address=bound)
    except ValueError as error:
        raise InputError(
            f"cannot join a job ({error}); start it with srun or mpirun, or set "
            f"JAX_COORDINATOR_ADDRESS, {' and '.join(_BY_HAND.values())}"
        ) from None
    sys.excepthook = functools.partial(_fail_at_once, sys.excepthook)
    gather(np.zeros(1))  # connecting waits only 30 s for the slowest, so it is done at once


def leave_job(status: int) -> NoReturn:
    """Exit at once, so that the others notice. JAX's own way out waits minutes for them."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _fail_at_once(report: Callable[..., None], *error: object) -> None:
    report(*error)
    leave_job(1)


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(values: PyTree) -> PyTree:
    """Return every process' `values` as NumPy arrays, [processes, ...]."""
    if jax.process_count() == 1:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], values)
    apart, together = _exchange()
    parts = jax.tree.map(
        lambda leaf: jax.make_array_from_process_local_data(apart, np.asarray(leaf)[None]), values
    )
    try:
        # Leaf by leaf, since exchanges that run side by side can cross.
        return jax.tree.map(lambda leaf: np.asarray(together(leaf).addressable_data(0)), parts)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise JobError("another process of this job has stopped") from error


def from_leader(values: PyTree) -> PyTree:
    """Return the leader's `values`. The others pass arrays of the same shapes and types."""
    if jax.process_count() == 1:
        return values

    def share(leaf: np.ndarray) -> np.ndarray:
        # In pieces, so that the others' copies never take more memory than the array.
        pieces = np.array_split(np.ravel(leaf), min(jax.process_count(), np.size(leaf)))
        return np.concatenate([gather(piece)[0].copy() for piece in pieces]).reshape(np.shape(leaf))

    return jax.tree.map(share, values)


def text_from_leader(text: str) -> str:
    """Return the leader's `text`."""
    data = np.frombuffer(text.encode() + b"\0", np.uint8)
    size = int(from_leader(np.int32(len(data))))
    return from_leader(np.resize(data, size)).tobytes()[:-1].decode()


def map_tiles_over_hosts(
    function: TileFunction,
    shared: PyTree,
    items: PyTree,
    tile: int,
    devices: Sequence[jax.Device] | None,
) -> PyTree:
    """`map_tiles`, in which `devices` may include other processes'. All of them must call it."""
    local = [each for each in devices or () if each.process_index == jax.process_index()]
    if not devices or len(local) == len(devices):
        return map_tiles(function, shared, items, tile, devices)
    count = len(jax.tree.leaves(items)[0])
    share = -(-count // (tile * jax.process_count())) * tile
    own = np.minimum(jax.process_index() * share + np.arange(share), count - 1)
    results = map_tiles(function, shared, take(items, own), tile, local)
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[:count], gather(results))


@functools.cache
def _exchange() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    # One device stands for each process, since they need not have equally many.
    firsts = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    mesh = Mesh(np.array(firsts), ("process",))
    together = jax.jit(lambda leaf: leaf, out_shardings=NamedSharding(mesh, PartitionSpec()))
    return NamedSharding(mesh, PartitionSpec("process")), together
