"""No robot passes through a solid, however many are near it and however it is shoved."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY, arena

from jaxcoevo import forage
from jaxcoevo.forage.arenas import PLANS
from jaxcoevo.forage.commands.variation import shifting
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.robots.arenas import is_sparse, stack_layouts, surveyed

LANES, DECISIONS = 32, 240


def wall(gap, pieces=1, copies=1):
    """Across the floor at y = 0, with a gap in the middle."""
    edges = np.linspace(gap / 2, 0.5, pieces + 1)
    halves = [((a + b) / 2, b - a) for a, b in itertools.pairwise(edges)] * copies
    return arena(
        *((side * float(x), 0, float(width), 0.04) for x, width in halves for side in (1, -1))
    )


def narrow_gaps():
    return [wall(0.07), wall(0.07, copies=2), wall(0.07, pieces=45), wall(0.074, 20, copies=3)]


@jax.jit
def shove(task, floor):
    """B drives into A, which is at the gap and writhes. Return the poses, [lanes, decisions, 2]."""

    def play(key):
        x, yaw = jax.random.uniform(key, (2, 2), minval=-1)
        start = forage.Pose(0.01 * x, jnp.array([-0.065, -0.15]), jnp.pi / 2 + 0.2 * yaw)
        writhing = jax.random.choice(key, jnp.array([0, 0, 1, 2]), (DECISIONS // 8,)).repeat(8)
        episode = task.reset(key, floor, 10**6, start)

        def decide(episode, action):
            a, b = (jax.tree.map(lambda leaf, r=r: leaf[r], episode.pose) for r in (0, 1))
            off = jnp.sin(jnp.arctan2(a.y - b.y, a.x - b.x) - b.yaw)
            chase = jnp.where(abs(off) < 0.2, 0, jnp.where(off > 0, 1, 2))
            return task.step(episode, jnp.array([action, chase])), episode.pose

        return jax.lax.scan(decide, episode, writhing.at[:16].set(0))[1]

    return jax.vmap(play)(jax.random.split(KEY, LANES))


@functools.cache
def played(world):
    """The poses at each of the narrow gaps, and last at a wide one."""
    task = forage.make_task(world, {"instincts": {"assist_probability": 0, "assist_growth": 0}})
    floors = [*narrow_gaps(), wall(0.11, pieces=45)]
    stacked = stack_layouts(floors, ROBOT.reach)  # so that all share one compiled program
    return [shove(task, jax.tree.map(lambda x, i=i: x[i], stacked)) for i in range(len(floors))]


def clearance(floor, pose):
    return float(
        floor.obstacles.squared_distance(pose.x[..., None], pose.y[..., None]).min() ** 0.5
    )


@pytest.mark.parametrize("world", ["planar", pytest.param("mjx", marks=pytest.mark.slow)])
def test_a_narrow_gap_holds_and_a_wide_one_lets_through_however_they_are_built(world):
    *held, _, through = played(world)
    assert all(pose.y.max() < -0.02 for pose in held)
    assert (through.y[:, :, 0].max(axis=1) > 0.06).mean() > 0.5


@pytest.mark.parametrize("world", ["planar", pytest.param("mjx", marks=pytest.mark.slow)])
def test_a_shove_neither_sinks_a_robot_into_a_solid_nor_forces_the_tightest_gap(world):
    for floor, pose in zip(narrow_gaps(), played(world)[:-1], strict=True):
        assert pose.y.max() < -0.02
        assert ROBOT.hull_radius - 0.002 < clearance(floor, pose) < ROBOT.hull_radius + 0.001


def test_only_an_arena_that_never_has_three_solids_in_reach_is_sparse():
    assert all(is_sparse(forage.load_arena(name), ROBOT.reach) for name in PLANS)
    assert is_sparse(arena((-0.1, 0, 0.1, 0.1), (0.1, 0, 0.1, 0.1)), ROBOT.reach)
    corner = arena((0.65, 0.65, 0.05, 0.05), food=(0, 0))
    for crowded in (wall(0.07, copies=2), corner, shifting(forage.load_arena(), 0.2)):
        assert not is_sparse(crowded, ROBOT.reach)
    traced = []
    jax.eval_shape(lambda floor: traced.append(is_sparse(floor, ROBOT.reach)), forage.load_arena())
    assert traced == [False]


def test_only_an_arena_with_no_narrow_gap_leaves_out_the_work_of_wedging():
    def is_open(floor):
        return surveyed(floor, ROBOT.reach).open_within > 0

    assert all(is_open(forage.load_arena(name)) for name in PLANS)
    assert not is_open(arena((-0.09, 0, 0.1, 0.1), (0.09, 0, 0.1, 0.1)))
    assert not is_open(arena((0.65, 0, 0.1, 0.1)))  # beside a wall
    assert not is_open(forage.load_arena("u_shape").replace(jitter=np.float32(0.05)))  # it may part
