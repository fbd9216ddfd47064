"""The helpers that lay work out for a CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcoevo.arrays.compaction import redo
from jaxcoevo.arrays.lanes import episodes_last
from jaxcoevo.arrays.trigonometry import tanh


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_work_is_redone_only_where_it_is_needed(share):
    needed = np.random.default_rng(0).random((2, 21)) < share
    values, scale = np.arange(126.0).reshape(3, 2, 21), np.float32([[2]])
    found = redo(jnp.array(needed), jnp.multiply, (jnp.array(values), scale), -jnp.array(values), 8)
    np.testing.assert_array_equal(found, np.where(needed, 2 * values, -values))


def test_a_shared_argument_has_one_lane_until_any_vmap_maps_it():
    lanes = []

    def add(shared, own):
        lanes.append(shared.shape[-1])
        return shared + own

    inner = jax.vmap(episodes_last(add, shared=1), (None, 0))
    assert inner(1.0, jnp.arange(3.0)).tolist() == [1, 2, 3] and lanes[-1] == 1
    found = jax.vmap(inner, (0, None))(jnp.float32([10, 20]), jnp.arange(3.0))
    assert found.tolist() == [[10, 11, 12], [20, 21, 22]] and lanes[-1] == 6


def test_tanh_is_accurate_and_keeps_a_nan():
    x = np.float32([*np.linspace(-12, 12, 100_001), np.inf, -np.inf, np.nan])
    found = jax.jit(tanh)(x)
    np.testing.assert_allclose(found, np.tanh(np.float64(x)), atol=4e-7, rtol=0)
    assert np.nanmax(abs(found)) <= 1
