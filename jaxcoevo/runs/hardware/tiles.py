"""Map a function over many items in tiles of one fixed shape, on one device or several.

A tile keeps the working set in a CPU's cache, and its fixed shape keeps rounding, and so every
result, independent of how many items and devices there are.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcoevo.aliases import PyTree
from jaxcoevo.runs.hardware.limits import WIDE_VECTORS

# Takes (shared, items [tile, ...], real [tile]) and returns leaves [tile, ...]. Where `real` is
# False the item is padding, and its result is dropped.
TileFunction = Callable[[PyTree, PyTree, Array], PyTree]

# Every core has a device of its own, so splitting kernels over threads only adds hand-overs.
_CPU_OPTIONS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner", **WIDE_VECTORS}


def map_tiles(
    function: TileFunction,
    shared: PyTree,
    items: PyTree,
    tile: int,
    devices: Sequence[jax.Device] | None = None,
) -> PyTree:
    """Apply `function` to `items`, whose leaves are [count, ...]; return leaves [count, ...].

    Without `devices` this is pure. With them it runs from the host, outside any `jit`, and returns
    NumPy arrays. `function` keys the compilation cache, so define it at module level.
    """
    count = len(jax.tree.leaves(items)[0])
    tiles = _shard(items, tile, len(devices) if devices else 1)
    if devices:
        # The host gathers: XLA's CPU collectives abort when one device lags another by 40 s.
        results = jax.device_get(_on_devices(function, tuple(devices))(shared, tiles))
    else:
        results = _on_one_device(function, shared, tiles)
    return jax.tree.map(lambda leaf: leaf.reshape(tiles[1].size, *leaf.shape[3:])[:count], results)


@functools.partial(jax.jit, static_argnames=("tile", "devices"))
def _shard(items: PyTree, tile: int, devices: int) -> tuple[PyTree, Array]:
    """Hand tiles out in turn, as [rounds, devices, tile, ...], so slow ones are spread."""
    count = len(jax.tree.leaves(items)[0])
    rounds = -(-count // (tile * devices))
    index = jnp.arange(rounds * devices * tile).reshape(rounds, devices, tile)
    return jax.tree.map(lambda leaf: leaf[jnp.minimum(index, count - 1)], items), index < count


@functools.partial(jax.jit, static_argnames="function")
def _on_one_device(function: TileFunction, shared: PyTree, tiles: tuple[PyTree, Array]) -> PyTree:
    share = jax.tree.map(lambda leaf: leaf[:, 0], tiles)
    results = jax.lax.map(lambda tile: function(shared, *tile), share)
    return jax.tree.map(lambda leaf: leaf[:, None], results)


@functools.cache
def _on_devices(function: TileFunction, devices: tuple[jax.Device, ...]) -> Callable[..., PyTree]:
    mesh = Mesh(np.array(devices), ("device",))
    whole, split = PartitionSpec(), PartitionSpec(None, "device")
    sharded = jax.shard_map(
        functools.partial(_on_one_device, function),
        mesh=mesh,
        in_specs=(whole, split),
        out_specs=split,
        check_vma=False,
    )
    shardings = NamedSharding(mesh, whole), NamedSharding(mesh, split)
    options = _CPU_OPTIONS if devices[0].platform == "cpu" else None
    return jax.jit(sharded, in_shardings=shardings, compiler_options=options)
