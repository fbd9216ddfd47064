import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY, pose, scene
from scipy import stats

from jaxcoevo import forage
from jaxcoevo.forage.robot import Action
from jaxcoevo.forage.rules import PIXEL

FORWARD, LEFT, RIGHT, REVERSE, SIGNAL = map(int, Action)
DECISIONS = 64  # 4 s of physics
AWAY = (-0.55, -0.55, 0)
THIN_WALL = (0.3, -0.3, 0.004, 0.4)  # x from 0.298 to 0.302, y from -0.5 to -0.1
SCENE = scene(THIN_WALL)

# Each is two starts and their actions. They run as one batch, since `mjx` is slow to compile.
MANOEUVRES = {
    "forward": ((-0.6, 0.2, 0), AWAY, FORWARD, LEFT),
    "reverse": ((0.6, 0.2, 0), AWAY, REVERSE, RIGHT),
    "head_on": ((0.2, -0.3, 0), AWAY, FORWARD, LEFT),
    "glancing": ((0.68, -0.05, 1.35), AWAY, FORWARD, LEFT),
    "corner": ((0.2, -0.066, 0), AWAY, FORWARD, LEFT),
    "past_corner": ((0.2, -0.055, 0), AWAY, FORWARD, LEFT),
    "partners": ((-0.1, 0.2, 0), (0.1, 0.2, np.pi), FORWARD, FORWARD),
    "shove": ((-0.2, 0.6, 0), (-0.05, 0.6, 0), FORWARD, FORWARD),
    "coast": ((0, 0.4, np.pi / 2), AWAY, FORWARD, LEFT),
}


@jax.jit
def play(task, start, actions):
    """Poses after each decision, [decisions, 2], and whether each step was stuck, [steps, 2]."""

    def decide(bodies, key_and_action):
        key, action = key_and_action
        bodies, motion = task.world.step(key, task.rules, SCENE, bodies, action)
        stuck = motion.stuck >> jnp.arange(motion.steps, dtype=jnp.uint32)[:, None] & 1
        return bodies, (task.world.observe(key, task.rules, SCENE, bodies)[0], stuck)

    keys = jax.random.split(KEY, len(actions))
    poses, stuck = jax.lax.scan(decide, task.world.reset(SCENE, start), (keys, actions))[1]
    return poses, stuck.reshape(-1, 2)


@functools.cache
def trajectories(world, surface="slippery"):
    """Every manoeuvre, and under "random" some wandering beside the thin wall."""
    rng = np.random.default_rng(0)
    starts = [pose(a, b) for a, b, *_ in MANOEUVRES.values()]
    actions = [np.tile(case[2:], (DECISIONS, 1)) for case in MANOEUVRES.values()]
    for yaw_a, yaw_b in rng.uniform(-np.pi, np.pi, (23, 2)):
        starts.append(pose((0.35, -0.3, yaw_a), (0.44, -0.3, yaw_b)))
        actions.append(rng.choice([0, 0, 0, 1, 2, 3, 4], (DECISIONS // 4, 2)).repeat(4, axis=0))
    starts = jax.tree.map(lambda *leaves: jnp.stack(leaves), *starts)
    task = forage.make_task(world, surface=surface)
    results = jax.device_get(jax.vmap(play, (None, 0, 0))(task, starts, np.stack(actions)))
    index = {name: place for place, name in enumerate(MANOEUVRES)}
    index["random"] = slice(len(MANOEUVRES), None)
    return {name: jax.tree.map(lambda x, at=at: x[at], results) for name, at in index.items()}


physical = pytest.mark.parametrize("world", ["planar", pytest.param("mjx", marks=pytest.mark.slow)])


@physical
def test_steady_speeds_are_pybullets(world):
    for name, speed, turn in (("forward", 9.82e-3, 0.128), ("reverse", -4.92e-3, -0.128)):
        trajectory, _ = trajectories(world)[name]
        assert np.diff(trajectory.x[4:, 0]).mean() == pytest.approx(speed, rel=0.02)
        assert np.diff(np.unwrap(trajectory.yaw[4:, 1])).mean() == pytest.approx(turn, rel=0.03)


@physical
def test_grip_limits_acceleration(world):
    x = trajectories(world)["forward"][0].x[:, 0]
    assert x[0] + 0.6 < 0.8 * (x[5] - x[4])


@physical
def test_a_pivot_is_never_stuck_for_25_steps(world):
    stuck = trajectories(world)["forward"][1][30:, 1]
    assert 0.3 < stuck.mean() < 0.8
    assert np.convolve(stuck, np.ones(25), "valid").max() < 25


@physical
def test_a_thin_wall_stops_the_hull(world):
    trajectory, _ = trajectories(world)["head_on"]
    assert trajectory.x[:, 0].max() == pytest.approx(0.298 - 0.0385, abs=0.001)


@physical
def test_a_wheel_turns_a_glancing_robot_along_a_wall_unless_it_is_grippy(world):
    slippery, grippy = (
        trajectories(world, surface)["glancing"][0] for surface in ("slippery", "grippy")
    )
    assert slippery.yaw[-1, 0] == pytest.approx(np.pi / 2, abs=0.05) and slippery.y[-1, 0] > 0.5
    assert grippy.y[-1, 0] < 0.3


@physical
def test_a_corner_catches_only_a_robot_that_overlaps_it(world):
    caught, clear = (trajectories(world)[name][0] for name in ("corner", "past_corner"))
    assert np.abs(caught.yaw[:30, 0]).max() > 0.1 and caught.x[15, 0] < clear.x[15, 0] - 0.005
    assert np.abs(clear.yaw[:30, 0]).max() < 0.05


@physical
def test_robots_block_each_other_and_push_one_that_is_parked(world):
    trajectory, _ = trajectories(world)["partners"]
    apart = np.hypot(np.diff(trajectory.x), np.diff(trajectory.y))
    assert apart.min() == pytest.approx(0.077, abs=0.002)
    assert trajectories(world)["shove"][0].x[30, 1] > -0.03


@physical
def test_the_motors_stop_at_the_food_and_the_robot_coasts(world):
    trajectory, _ = trajectories(world)["coast"]
    assert trajectory.y[-1, 0] - 0.52 == pytest.approx(0.06, abs=0.012)
    assert abs(trajectory.y[-1, 0] - trajectory.y[-2, 0]) < 1e-4


@physical
@pytest.mark.parametrize("surface", ["slippery", "grippy"])
def test_random_actions_never_enter_a_wall_or_the_partner(world, surface):
    trajectory, _ = trajectories(world, surface)["random"]
    assert np.isfinite(trajectory.yaw).all()
    assert max(np.abs(trajectory.x).max(), np.abs(trajectory.y).max()) < 0.74 - 0.036
    assert SCENE.obstacles.squared_distance(trajectory.x, trajectory.y).min() > 0.036**2
    assert np.hypot(np.diff(trajectory.x), np.diff(trajectory.y)).min() > 0.072


def grid_step(a, b, actions, rules="default"):
    trajectory, _ = play(forage.make_task("grid", rules), pose(a, b), jnp.array([actions]))
    return np.stack([trajectory.x[0], trajectory.y[0], trajectory.yaw[0]], axis=1)


def test_grid_strides_and_turns():
    moved = grid_step((0, 0, 0), (0, 0.2, np.pi / 2), (SIGNAL, REVERSE))
    np.testing.assert_allclose(moved[:, :2], [[8 * PIXEL, 0], [0, 0.2 - 6 * PIXEL]], atol=1e-6)
    for rules, left in (("default", 20), ("published", -20)):
        turned = grid_step((0, 0, 0), AWAY, (LEFT, RIGHT), rules)
        np.testing.assert_allclose(np.degrees(turned[:, 2]), [left, -left], atol=1e-4)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((0.25, -0.3, 0), (0.69, 0, 0)),  # an obstacle; the edge
        ((0, 0, 0), (0.1, 0, -np.pi)),  # each other, and neither goes first
        ((0, 0.55, 0), (0.05, 0.6, 0)),  # at the food
    ],
)
def test_grid_cancels_a_blocked_move(a, b):
    np.testing.assert_allclose(
        grid_step(a, b, (FORWARD, FORWARD))[:, :2], [a[:2], b[:2]], atol=1e-7
    )


def test_taking_turns_lets_a_move_first():
    rules = {"grid": {"take_turns": True}}
    moved = grid_step((0, 0, 0), (0.1, 0, np.pi), (FORWARD, FORWARD), rules)
    np.testing.assert_allclose(moved[:, 0], [0.015, 0.1], atol=1e-6)


def test_published_grid_rays_see_the_partner_in_whole_pixels_with_noise():
    robots = pose((0.74 - 54.5 * PIXEL, 0, 0), (0.74 - 54.5 * PIXEL, 32.8 * PIXEL, 0))
    task = forage.make_task("grid", "published")
    keys = jax.random.split(KEY, 4000)
    readings = jax.vmap(lambda key: task.world.observe(key, task.rules, SCENE, robots)[1][0])(keys)
    np.testing.assert_allclose(readings.mean(axis=0)[::2][:2], [0.5, 0.8], atol=0.002)
    assert readings[:, 0].std() == pytest.approx(0.03, rel=0.05)
    assert stats.normaltest(np.asarray(readings[:, 0])).pvalue > 0.001
    assert np.abs(np.corrcoef(readings.T) - np.eye(8)).max() < 0.06
