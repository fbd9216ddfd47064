"""Sine, cosine, arctangent and tanh from polynomials, to 32-bit precision.

On a CPU, XLA calls the C library for the first three one value at a time, and then cannot vectorise
whatever it has fused with them.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array


def _fit(function: np.ufunc, reach: float, powers: list[int]) -> list[float]:
    """Coefficients of `powers` that best fit `function` within ±`reach`, the highest first."""
    nodes = reach * np.polynomial.chebyshev.chebpts1(64)
    return np.polynomial.polynomial.polyfit(nodes, function(nodes), powers)[powers][::-1].tolist()


_SINE = _fit(np.sin, np.pi / 2, [1, 3, 5, 7, 9, 11])
_ARCTANGENT = _fit(np.arctan, 1.0, [1, 3, 5, 7, 9, 11, 13, 15, 17])
# tanh(x) / x as a ratio of polynomials in x², with the least greatest error up to the limit.
_TANH_LIMIT = 8.0
_TANH_ABOVE = [1.52924536e-8, 2.19391188e-5, 3.57431299e-3, 0.13446795, 1.0]
_TANH_BELOW = [8.54769133e-7, 3.41571806e-4, 2.61748025e-2, 0.467801243, 1.0]


def _even_polynomial(coefficients: list[float], x: Array) -> Array:
    total = jnp.full_like(x, coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * (x * x) + coefficient
    return total


def _odd_polynomial(coefficients: list[float], x: Array) -> Array:
    return _even_polynomial(coefficients, x) * x


def tanh(x: Array) -> Array:
    """Within 4e-7, in fewer terms than XLA's. A NaN stays one."""
    x = jnp.where(x > _TANH_LIMIT, _TANH_LIMIT, jnp.where(x < -_TANH_LIMIT, -_TANH_LIMIT, x))
    return _odd_polynomial(_TANH_ABOVE, x) / _even_polynomial(_TANH_BELOW, x)


def wrap(angle: Array) -> Array:
    """Wrap to [-π, π)."""
    return angle - 2 * jnp.pi * jnp.floor(angle / (2 * jnp.pi) + 0.5)


def cos_sin(angle: Array) -> tuple[Array, Array]:
    angle = wrap(angle)
    to_quarter = jnp.pi / 2 - jnp.abs(angle)
    folded = jnp.where(to_quarter < 0, jnp.where(angle < 0, -jnp.pi, jnp.pi) - angle, angle)
    return _odd_polynomial(_SINE, to_quarter), _odd_polynomial(_SINE, folded)


def arctan2(y: Array, x: Array) -> Array:
    steep = jnp.abs(y) > jnp.abs(x)
    small, large = jnp.abs(jnp.where(steep, x, y)), jnp.abs(jnp.where(steep, y, x))
    angle = _odd_polynomial(_ARCTANGENT, small / jnp.where(large == 0, 1.0, large))
    angle = jnp.where(steep, jnp.pi / 2 - angle, angle)
    angle = jnp.where(x < 0, jnp.pi - angle, angle)
    return jnp.where(y < 0, -angle, angle)
