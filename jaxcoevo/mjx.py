"""MJX and what imports it, without the noise that they make and the slowest of its kernels."""

import contextlib
import io
import warnings
from unittest import mock

import jax

from jaxcoevo.arrays.cholesky import upper_cholesky

with contextlib.redirect_stdout(io.StringIO()):  # it announces that the optional Warp is absent
    from mujoco import mjx

__all__ = ["mjx", "mjx_step"]


def mjx_step(model: mjx.Model, data: mjx.Data) -> mjx.Data:
    """Return `mjx.step`'s next data."""
    with contextlib.ExitStack() as stack:
        # NumPy 2.6 warns about how MJX builds its index tables.
        stack.enter_context(warnings.catch_warnings(action="ignore", category=FutureWarning))
        if jax.default_backend() == "cpu":
            # MJX has no hook for its factorisation, which would take a third of a step.
            stack.enter_context(mock.patch.object(jax.scipy.linalg, "cho_factor", _cho_factor))
        return mjx.step(model, data)


def _cho_factor(matrix: jax.Array) -> tuple[jax.Array, bool]:
    return upper_cholesky(matrix).astype(matrix.dtype), False
