"""MJX and what imports it, without the noise that they make."""

import contextlib
import io
import warnings
from typing import Any

with contextlib.redirect_stdout(io.StringIO()):  # it announces that the optional Warp is absent
    from mujoco import mjx

lazy from brax.io import html as brax_html

__all__ = ["brax_html", "mjx", "mjx_step"]


def mjx_step(model: Any, data: Any) -> Any:
    """Return `mjx.step`'s next data."""
    # NumPy 2.6 warns about how MJX builds its index tables.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return mjx.step(model, data)
