"""Keep episodes on the last axis, whatever `vmap` would do.

`vmap` puts its axis first, which leaves a trailing axis of 2 robots or 8 rays, too short to fill a
CPU's vector registers.
"""

import functools
from collections.abc import Callable
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.aliases import PyTree


def episodes_last[F: Callable[..., PyTree]](function: F, shared: int = 0) -> F:
    """Make `function` see one extra trailing axis, into which every enclosing `vmap` is merged.

    Callers pass and receive the arrays of one episode. Inside, every leaf of every positional
    argument has a trailing episode axis, and every result must have it too. So the body indexes
    and reduces leading axes only, and closes over no arrays. Reverse-mode derivatives do not pass.
    In the first `shared` arguments, that axis stays 1 for a leaf that no `vmap` maps.
    """
    batched = jax.custom_batching.custom_vmap(function)

    @batched.def_vmap
    def merge(size: int, mapped: list[PyTree], *args: PyTree) -> tuple[PyTree, PyTree]:
        lanes = max(leaf.shape[-1] for leaf in jax.tree.leaves(args))

        def fold(may_share: bool, leaf: Array, is_mapped: bool) -> Array:
            if may_share and not is_mapped and leaf.shape[-1] == 1:
                return leaf
            leaf = jnp.broadcast_to(leaf, (size, *leaf.shape[is_mapped:-1], lanes))
            return jax.lax.collapse(jnp.moveaxis(leaf, 0, -2), -2)

        def unfold(leaf: Array) -> Array:
            return jnp.moveaxis(leaf.reshape(*leaf.shape[:-1], size, leaf.shape[-1] // size), -2, 0)

        folds = (functools.partial(fold, place < shared) for place in range(len(args)))
        results = batched(*map(jax.tree.map, folds, args, mapped, strict=True))
        return jax.tree.map(unfold, results), jax.tree.map(lambda _: True, results)

    @functools.wraps(function)
    def one_episode(*args: PyTree) -> PyTree:
        results = batched(*jax.tree.map(lambda leaf: _in_32_bits(leaf)[..., None], args))
        return jax.tree.map(lambda leaf: _in_32_bits(leaf).squeeze(-1), results)

    return cast(F, one_episode)


def _in_32_bits(leaf: ArrayLike) -> Array:
    """Fix a value's type, so that Python numbers and 64-bit mode never change a state's."""
    dtype = np.dtype(jnp.result_type(leaf))
    return jnp.asarray(leaf, {"f": jnp.float32, "i": jnp.int32}.get(dtype.kind, dtype))


def materialise[T](values: T) -> T:
    """Return `values`, computed once and kept in memory.

    XLA's CPU compiler copies a cheap-looking computation into each of its users, which multiplies
    both work and compile time.
    """
    return jax.lax.optimization_barrier(values) if jax.default_backend() == "cpu" else values


def alone(value: Array) -> Array:
    """A firmer `materialise`: on a CPU, nothing that follows shares a kernel with `value`."""
    if jax.default_backend() != "cpu":
        return value
    return jax.lax.cond(materialise(jnp.array(True)), lambda: value, lambda: jnp.zeros_like(value))


def fused[F: Callable[..., PyTree]](function: F) -> F:
    """Make an elementwise `function` of arrays into one kernel, however many results it has.

    Left alone, XLA gives each result a kernel of its own, and either repeats the work that they
    share or passes it through memory. The one loop that it will give many results is a reduction.
    So `function` becomes the reducer of a window that holds one element. The arguments' leaves are
    broadcast together. `function` sees scalars, and closes over no arrays. An accelerator's
    compiler needs no such help, and gets a plain call.
    """
    # As a call, it is also hidden from a StableHLO pass whose time is exponential in its depth.
    scalar = jax.jit(function)

    @functools.wraps(function)
    def kernel(*args: PyTree) -> PyTree:
        if jax.default_backend() != "cpu":
            return scalar(*args)
        leaves, arguments = jax.tree.flatten(jax.tree.map(_in_32_bits, args))
        shape = jnp.broadcast_shapes(*(leaf.shape for leaf in leaves))
        scalars = [jax.ShapeDtypeStruct((), leaf.dtype) for leaf in leaves]
        wanted, results = jax.tree.flatten(
            scalar.eval_shape(*jax.tree.unflatten(arguments, scalars))
        )

        # Each result takes the place of an argument of its type, or of padding.
        places: list[int] = []
        for result in wanted:
            free = (i for i, leaf in enumerate(leaves) if leaf.dtype == result.dtype)
            places.append(next((i for i in free if i not in places), len(leaves)))
            if places[-1] == len(leaves):
                leaves.append(jnp.zeros((), result.dtype))

        def reducer(kept: list[Array], given: list[Array]) -> list[Array]:
            values = jax.tree.leaves(scalar(*jax.tree.unflatten(arguments, given[: len(scalars)])))
            placed = dict(zip(places, values, strict=True))
            return [placed.get(place, other) for place, other in enumerate(kept)]

        # With no axis at all, the operands would come back as they are.
        operands = [jnp.broadcast_to(leaf, shape or (1,)) for leaf in leaves]
        zeros = [np.zeros((), leaf.dtype) for leaf in leaves]
        reduced = jax.lax.reduce_window(operands, zeros, reducer, (1,) * operands[0].ndim)
        return jax.tree.unflatten(results, [reduced[place].reshape(shape) for place in places])

    return cast(F, kernel)
