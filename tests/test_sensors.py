"""Shapes, sensors and the channel, for robots of a user's own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY
from own_parts import LARGE, SMALL, SOLIDS, engine_for, pose_of

from jaxcoevo import robots
from jaxcoevo.robots.sensing.channel import Air, exchange
from jaxcoevo.robots.sensing.rays import proximity

slow = pytest.mark.slow


def marched(layout, team, pose):
    """Each ray's reading, found by walking along it."""
    x, y, yaw = (np.float64(part) for part in (pose.x, pose.y, pose.yaw))
    found, radii = np.zeros((len(team), 8)), np.array([each.hull_radius for each in team])
    for index, robot in enumerate(team):
        for number, (ahead, left, angle) in enumerate(robot.mounts):
            way = np.linspace(0, robot.ray_range, 1001) * np.exp(1j * angle)
            at = x[index] + 1j * y[index] + np.exp(1j * yaw[index]) * (ahead + 1j * left + way)
            others = np.delete(abs(at[:, None] - x - 1j * y) < radii, index, axis=1).any(axis=1)
            solid = layout.obstacles.contains(at.real[:, None], at.imag[:, None]).any(axis=1)
            hit = others | solid | ~layout.floor.contains(at.real, at.imag)
            found[index, number] = hit.any() * (1 - hit.argmax() / 1000)
    return found


def test_turned_and_round_shapes_have_their_distances():
    boxes = robots.make_arena(
        rectangles=[{"pos": [0.1, 0], "size": [0.4, 0.2], "yaw": np.pi / 2}],
        circles=[{"pos": [0, 0.5], "radius": 0.1}],
    ).obstacles
    np.testing.assert_allclose(boxes.squared_distance(0.3, 0.1), [0.1**2, 0.4**2], rtol=1e-5)
    assert boxes.contains(0.1, 0.19).tolist() == [True, False]
    assert boxes.contains(0.09, 0.59).tolist() == [False, False]
    np.testing.assert_allclose(boxes.gap(0.3, 0.1), [[0.1, 0.4], [1, 0.6], [0, -0.8]], atol=1e-5)


@pytest.mark.parametrize("team", [[SMALL] * 2, [SMALL, LARGE] * 3, [SMALL, SMALL, LARGE] * 12])
def test_rays_meet_every_kind_of_solid_and_every_other_robot(team):
    layout, engine = robots.make_arena((1.6, 1.3), **SOLIDS), robots.make_engine("kinematic", team)
    pose = robots.sample_poses(KEY, layout, len(team), engine.robot.hull_radius)
    found = jax.jit(proximity)(engine.robot, layout, pose)
    np.testing.assert_allclose(found, marched(layout, team, pose), atol=2e-3)


@slow
def test_pybullet_has_the_same_robots_and_solids():
    team, layout = [SMALL, LARGE] * 4, robots.make_arena((1.2, 1.0), **SOLIDS)
    engine = engine_for("pybullet", team)
    pose = robots.sample_poses(KEY, layout, 8, 1.1 * engine.robot.hull_radius)
    found, wanted = engine.look(layout, engine.place(layout, pose))[1], marched(layout, team, pose)
    assert (wanted > 0).sum() > 15 and (abs(found - wanted) > 0.02).sum() <= 1  # a graze may differ


def test_range_and_bearing_ranks_the_nearest_of_those_it_may_sense():
    pose = pose_of([0, 0, np.pi / 2], [0.3, 0, 0], [0, 0.2, 0], [-0.1, 0, 0], [0, -0.6, 0])
    seen = robots.nearest_robots(pose, 0.5, 3, among=jnp.arange(5) != 3)
    np.testing.assert_allclose(seen[0], [[0.6, 0, 1], [0.4, -1, 0], [0, 0, 0]], atol=1e-4)
    np.testing.assert_allclose(robots.range_and_bearing(pose, -2, 0)[0], [2, 1, 0], atol=1e-4)


def test_ground_sensors_read_the_top_zone():
    zones = [
        {"pos": [0, 0], "size": [1.0, 0.1], "yaw": np.pi / 2, "colour": "black"},
        {"pos": [0, 0.3], "radius": 0.1, "colour": [1, 0, 0]},
    ]
    robot = robots.make_robot(ground_sensors=[(0.03, 0), (-0.03, 0)])
    pose = pose_of([0.05, 0, np.pi], [0, 0.2, np.pi / 2])
    found = robots.ground_colour(robot, robots.make_arena(zones=zones), pose)
    assert found.tolist() == [[[0, 0, 0], [1, 1, 1]], [[1, 0, 0], [0, 0, 0]]]


def test_the_camera_sees_lights_by_sector_unless_they_are_hidden_or_far():
    lamp = {"pos": [0.4, 0], "radius": 0.1}
    screen = {"pos": [0, -0.2], "size": [0.2, 0.02], "yaw": 0.3}
    layout = robots.make_arena(
        lamps=[lamp | {"colour": "red"}], circles=[lamp], rectangles=[screen]
    )
    pose = pose_of([0, 0, 0], [0, 0.2, 0], [0, -0.4, 0], [-0.3, -0.3, 0], [-0.7, 0, 0])
    view = robots.ring_camera(SMALL, layout, pose, jnp.float32([[0, 0, 1]]), reach=0.6)[0]

    def share(radius, distance):
        return 2 * np.arcsin(radius / distance) / (np.pi / 2)

    on_the_border = share(0.04, 0.3 * 2**0.5) / 2
    np.testing.assert_allclose(view[:, 0], [share(0.1, 0.4), 0, 0, 0], atol=2e-3)
    np.testing.assert_allclose(view[:, 2], [0, share(0.04, 0.2), *[on_the_border] * 2], atol=2e-3)


@pytest.mark.parametrize(("kind", "heard"), [("symbols", [0, 1, 0]), ("vector", [-0.5, 0.7, 0.2])])
def test_a_message_arrives_after_its_delay_and_within_its_range(kind, heard):
    channel = robots.Channel(range=0.5, delay=2, **{kind: 3})
    pose, air = (
        pose_of([0, 0, 0], [0, 0.3, 0], [0.6, 0, 0]),
        Air(jnp.zeros(3, "u4"), jnp.zeros((3, 2, 3))),
    )
    content, words, got = jnp.float32([[-0.5, 0.7, 0.2]] * 3), jnp.arange(3, dtype="u4"), []
    for sends in (True, False, False):
        sending = jnp.array([sends, False, False])
        air, parts = exchange(channel, air, pose, sending, content * sends, words)
        got.append(np.hstack(parts))
    np.testing.assert_allclose(got[1][1], [1, -1, 0, np.exp(-0.3), *heard], atol=1e-4)
    assert not np.any([got[0], got[2]]) and not got[1][[0, 2]].any()


def test_however_noisy_a_vector_is_only_its_sender_is_heard():
    pose, air = pose_of([0, 0, 0], [0, 0.3, 0]), Air(jnp.zeros(2, "u4"), jnp.zeros((2, 1, 1)))
    given = jnp.array([True, False]), jnp.zeros((2, 1)), jnp.arange(2, dtype="u4")
    heard = exchange(robots.Channel(vector=1, noise=2.0), air, pose, *given)[1][0]
    assert heard.tolist() == [[0], [1]]
