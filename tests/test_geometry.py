import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_identical, pose, scene

from jaxcoevo.arrays.lanes import episodes_last, fused
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin, wrap
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.robots.engines.solids import nearest_boxes
from jaxcoevo.robots.geometry import signed_distance
from jaxcoevo.robots.sensing.rays import proximity


def test_trigonometry_has_32_bit_precision():
    angles = np.linspace(-7, 7, 10_001, dtype=np.float32)
    cos, sin = cos_sin(jnp.asarray(angles))
    np.testing.assert_allclose([cos, sin], [np.cos(angles), np.sin(angles)], atol=1e-6)
    x, y = np.random.default_rng(0).normal(size=(2, 10_000)).astype(np.float32)
    x[:4], y[:4] = (0, 0, 1, -1), (0, 1, 0, 0)
    np.testing.assert_allclose(arctan2(y, x), np.arctan2(y, x), atol=1e-6)
    np.testing.assert_allclose(wrap(jnp.array([4.0, -4.0])), [4 - 2 * np.pi, 2 * np.pi - 4], 1e-6)


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        ((3.0, 0.5), (1, 1, 0)),
        ((0.0, -4.0), (3, 0, -1)),
        ((-5.0, 5.0), (5, -0.6, 0.8)),
        ((1.0, 0.75), (-0.25, 0, 1)),
    ],
)
def test_signed_distance(point, expected):
    np.testing.assert_allclose(signed_distance(*jnp.array(point), 2.0, 1.0), expected, atol=1e-6)


def test_rays_see_walls_and_obstacles_anticlockwise_from_the_heading():
    readings = proximity(ROBOT, scene((0.15, 0, 0.1, 0.3)), pose((0, 0, 0), (0.69, 0, np.pi / 2)))
    diagonal, near_diagonal = 1 - 0.1 * 2**0.5 / 0.2, 1 - 0.05 * 2**0.5 / 0.2
    np.testing.assert_allclose(readings[0], [0.5, diagonal, 0, 0, 0, 0, 0, diagonal], atol=1e-5)
    on_the_right = [0, 0, 0, 0, 0, near_diagonal, 0.75, near_diagonal]
    np.testing.assert_allclose(readings[1], on_the_right, atol=1e-5)


def test_the_two_nearest_boxes_are_found_among_many():
    boxes = [(x, -0.5, 0.02, 0.02) for x in np.linspace(-0.5, 0.5, 11).tolist()]
    find = episodes_last(nearest_boxes)
    first, second = find(scene(*boxes), jnp.array([0.12, 0.7]), jnp.array([-0.45, 0.68]))
    np.testing.assert_allclose([first.x[0], second.x[0]], [0.1, 0.2], atol=1e-6)
    faces = first.x[1] - first.half_width[1], second.y[1] - second.half_height[1]
    np.testing.assert_allclose(faces, [0.74, 0.74], atol=1e-6)


def test_nested_vmaps_share_one_trailing_axis():
    seen = []

    @episodes_last
    def scaled_difference(values, scale):
        seen.append(values.shape)
        return (values[0] - values[1]) * scale

    values, scales = jnp.arange(24.0).reshape(3, 4, 2) ** 2, jnp.arange(3.0)
    result = jax.vmap(jax.vmap(scaled_difference, (0, None)))(values, scales)
    np.testing.assert_array_equal(result, (values[..., 0] - values[..., 1]) * scales[:, None])
    assert seen[0] == (2, 1)


def test_a_fused_function_gives_the_plain_ones_results():
    def function(x, count, scale):
        return {"scaled": x * scale, "more": x + count, "also": x - 1, "large": x > count}

    arguments = jnp.linspace(-3, 9, 24).reshape(2, 12), jnp.arange(12), jnp.float32(0.5)
    assert_identical(jax.jit(fused(function))(*arguments), function(*arguments))


@pytest.mark.parametrize("shape", [(), (1,), (1, 1), (5, 1), (3, 40)])
def test_a_fused_function_gives_the_plain_ones_results_at_any_shape(shape):
    def plain(x, count):
        return 2 * x + count, x > 3, count - 1

    x = jnp.arange(np.prod(shape, dtype=int), dtype=jnp.float32).reshape(shape)
    xs, kernel = jnp.stack([x, x + 5]), fused(plain)
    counts = jnp.full(xs.shape, 7, jnp.int32)
    for found in (kernel(x, counts[0]), jax.jit(kernel)(x, counts[0])):
        np.testing.assert_array_equal(found, plain(x, counts[0]))
    np.testing.assert_array_equal(jax.jit(jax.vmap(kernel))(xs, counts), plain(xs, counts))
