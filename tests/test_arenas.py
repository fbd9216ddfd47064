import jax
import numpy as np
import pytest
from helpers import KEY, arena, assert_identical

from jaxcoevo import forage
from jaxcoevo.forage.arenas import PLANS
from jaxcoevo.forage.rules import DEFAULT, PIXEL, PUBLISHED_2D
from jaxcoevo.forage.scene import sample_scene, sample_starts


def draw(plan, rules=DEFAULT, count=2000):
    def one(keys):
        scene = sample_scene(keys[0], plan, rules.arena)
        return scene, sample_starts(keys[1], plan, scene, rules.arena)

    return jax.device_get(jax.jit(jax.vmap(one))(jax.random.split(KEY, (count, 2))))


@pytest.mark.parametrize("name", PLANS)
def test_default_starts_are_valid_and_fill_the_arena(name):
    _, start = draw(forage.load_arena(name))
    points = np.stack([start.x, start.y], axis=-1)
    assert 0.67 < np.abs(points).max() <= 0.675
    assert np.linalg.norm(points - PLANS[name].food_pos, axis=-1).min() >= 0.15
    assert np.linalg.norm(points[:, 0] - points[:, 1], axis=-1).min() >= 0.09
    for box in PLANS[name].rectangles:
        assert (np.abs(points - box.pos) - np.divide(box.size, 2)).max(axis=-1).min() >= 0.06 - 1e-6
    assert np.ptp(start.yaw) > 6.27


def test_the_papers_2d_starts_differ_by_role():
    scene, start = draw(forage.load_arena("paper_2d"), PUBLISHED_2D)
    x, y = start.x / PIXEL + 400, start.y / PIXEL + 400
    to_food = np.hypot(x - 400, y - 100)
    assert to_food[:, 0].min() >= 100 and to_food[:, 0].max() <= 300 and y[:, 0].max() <= 300
    assert to_food[:, 1].min() >= 400 and y[:, 1].min() >= 400
    assert (np.cos(start.yaw) * [1, -1] >= 0).all()
    np.testing.assert_allclose(np.ptp(scene.obstacles.x, axis=0) / PIXEL, 80, atol=1)


def test_the_papers_2d_training_falls_back_when_no_start_fits():
    scene, start = draw(forage.load_arena("paper_2d_blocks"), PUBLISHED_2D, count=200)
    fell_back = np.isclose(start.x / PIXEL, -300) & np.isclose(start.y / PIXEL, -300)
    assert 0 < fell_back.mean() < 0.5 and not start.yaw[fell_back].any()
    clearance = scene.obstacles.squared_distance(scene.food_x[:, None], scene.food_y[:, None])
    assert clearance.min() ** 0.5 >= 50 * PIXEL - 1e-6


def test_a_file_gives_the_same_arena_as_its_name(tmp_path):
    path = tmp_path / "arena.json"
    path.write_text(PLANS["u_shape"].model_dump_json(), encoding="utf-8-sig")
    assert_identical(forage.load_arena(path), forage.load_arena("u_shape"))


def test_world_size_moves_the_walls_and_the_starts():
    plan = forage.load_arena({"rectangles": [], "food_pos": [1, 1], "world_size": 3})
    scene, start = draw(plan)
    assert scene.floor.half_width[0] == pytest.approx(1.49)
    assert 1.42 < np.abs(start.x).max() <= 1.425


def test_a_start_that_cannot_be_drawn_is_not_invented():
    crowded = DEFAULT.change(arena={"start_separation": 5.0})
    assert np.isnan(draw(arena(), crowded, count=4)[1].x[:, 1]).all()
