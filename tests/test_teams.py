"""How teams move, and how their genomes are selected."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY
from own_parts import LARGE, SMALL, SOLIDS, Huddle, engine_for, pose_of

from jaxcoevo import InputError, experiments, forage, robots
from jaxcoevo.evolve import Trial
from jaxcoevo.experiments.partners import PartnerScorer
from jaxcoevo.experiments.selection import TeamScorer
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.robots.engines import planar

slow = pytest.mark.slow
WORLDS = ["kinematic", "planar", *(pytest.param(w, marks=slow) for w in ("mjx", "pybullet"))]


def drive(engine, layout, start, steer, decisions):
    """The poses after each decision. `steer` maps a pose to the wheels' shares."""
    layout = robots.surveyed(layout, engine.robot.reach)

    def decide(bodies, key):
        speeds = [engine.robot.top_speed * side for side in steer(engine.look(layout, bodies)[0])]
        bodies, _ = engine.drive(key, layout, bodies, (*speeds,), robots.NoHook())
        return bodies, engine.look(layout, bodies)[0]

    keys = jax.random.split(KEY, decisions)
    return jax.jit(lambda: jax.lax.scan(decide, engine.place(layout, start), keys)[1])()


@pytest.mark.parametrize(
    ("world", "team"),
    [
        ("kinematic", [SMALL] * 64),
        ("kinematic", [SMALL, LARGE] * 4),
        ("planar", [SMALL] * 64),
        pytest.param("planar", [SMALL, LARGE] * 8, marks=slow),
        pytest.param("planar", [ROBOT] * 20, marks=slow),
        pytest.param("mjx", [SMALL, LARGE] * 4, marks=slow),
        pytest.param("pybullet", [SMALL, LARGE] * 4, marks=slow),
    ],
)
def test_a_crowd_that_presses_into_a_corner_stays_apart_and_within_the_solids(world, team):
    layout, engine = robots.make_arena(1.4, **SOLIDS), engine_for(world, team)
    radii = np.array([robot.hull_radius for robot in team])

    def steer(pose):
        turn = robots.bearing(pose, -1.0, 1.0)
        return (1 - 6 * turn).clip(-1, 1), (1 + 6 * turn).clip(-1, 1)

    pose = drive(
        engine, layout, robots.sample_poses(KEY, layout, len(team), 1.1 * radii), steer, 240
    )
    x, y = np.asarray(pose.x), np.asarray(pose.y)
    apart = np.hypot(x[:, None] - x[..., None], y[:, None] - y[..., None]) / (
        radii + radii[:, None]
    )
    assert 0.81 < (apart + 9 * np.eye(len(team))).min() < 1.01
    assert (np.maximum(abs(x), abs(y)) + radii).max() < 0.693
    gaps = layout.obstacles.squared_distance(x[..., None], y[..., None]).min(axis=-1) ** 0.5
    assert (gaps - radii).min() > -0.003 and (y[-1] - x[-1]).mean() > 0.4


@pytest.mark.parametrize("world", WORLDS)
def test_described_robots_drive_and_turn_at_their_own_rates(world):
    team = [SMALL, LARGE, robots.make_robot(0.1, mass=4, wheel_radius=0.04, track=0.16)]
    start = pose_of([-1, -1, 0], [-1, 0, 0], [-1, 1, 0])
    tops, tracks = np.array([(each.top_speed, 2 * each.half_track) for each in team]).T
    steer = lambda pose: (jnp.full(3, 0.5), jnp.ones(3))  # noqa: E731
    pose = drive(engine_for(world, team), robots.make_arena(4), start, steer, 32)
    travelled = np.hypot(*np.diff([pose.x[15:], pose.y[15:]], axis=1)).sum(axis=0)
    np.testing.assert_allclose(travelled, 0.75 * tops, rtol=0.04)
    turned = np.diff(np.unwrap(pose.yaw[15:], axis=0), axis=0).sum(axis=0)
    np.testing.assert_allclose(turned, 0.5 * tops / tracks, rtol=0.05)


@pytest.mark.parametrize("world", ["kinematic", pytest.param("planar", marks=slow)])
def test_the_heavier_robot_pushes_the_lighter_back(world):
    team = [robots.make_robot(mass=0.8), robots.make_robot(mass=0.1)]
    start, ahead = pose_of([-0.05, 0, 0], [0.05, 0, np.pi]), lambda pose: (jnp.ones(2),) * 2
    pose = drive(engine_for(world, team), robots.make_arena(), start, ahead, 12)
    assert pose.x[-1, 1] > 0.06


def test_a_large_robot_cannot_drive_over_a_small_one_at_a_wall():
    team = [robots.make_robot(0.06), robots.make_robot(0.03)]
    start, push = pose_of([0.2, 0, 0], [0.4, 0, 0]), lambda pose: (jnp.float32([1, 0]),) * 2
    pose = drive(engine_for("kinematic", team), robots.make_arena(1.0), start, push, 80)
    assert 0.075 < np.diff(pose.x).min() < 0.09


@pytest.mark.parametrize("count", [2, pytest.param(1, marks=slow)])
def test_planar_leaves_out_only_the_contacts_that_would_do_nothing(count, monkeypatch):
    engine, rng = engine_for("planar", ROBOT), np.random.default_rng(0)
    layout = robots.surveyed(
        robots.make_arena(0.5, circles=[{"pos": [0, 0], "radius": 0.05}]), 0.06
    )
    keys = jax.random.split(KEY, 1000)
    starts = jax.vmap(lambda key: robots.sample_poses(key, layout, count, 0.044))(keys)

    def decide(bodies, speeds, key):
        return engine.drive(key, layout, bodies, (*speeds,), robots.NoHook())[0]

    sorted_out = jax.jit(jax.vmap(decide))
    bodies = jax.vmap(lambda start: engine.place(layout, start))(starts)
    for _ in range(30):
        speeds = ROBOT.top_speed * np.float32(rng.uniform(-0.6, 1, (1000, 2, count)))
        before, bodies = bodies, sorted_out(bodies, speeds, keys)
    monkeypatch.setattr(planar, "_by_need", planar._as_few)
    whole = jax.jit(jax.vmap(lambda *given: decide(*given)))(before, speeds, keys)
    apart = np.hypot(whole.frame.x - bodies.frame.x, whole.frame.y - bodies.frame.y)
    # Rounding may tip a wheel's coming loose.
    assert (whole.push.left != 0).sum() > 40 and (apart > 1e-5).mean() < 0.005


class Marker(Huddle):
    """A robot earns its own first output, so a genome's fitness shows whose reward it got."""

    def reward(self, before, state):
        return state.action[:, 0]


def marked(values):
    """Perceptrons, [1, members, brains], whose first output is their value."""
    bias = jnp.arctanh(jnp.float32(values))[None, ..., None] * jnp.float32([1, 0])
    return {"w": jnp.zeros((*bias.shape[:-1], 11, 2)), "b": bias}


def scorer_of(env, **kinds):
    team = robots.make_team(env, robots.Perceptron(11, 2))
    return TeamScorer(robots.PopulationScorer(env=env, team=team, episodes=1), **kinds)


TRIAL = Trial(KEY[None], jnp.int32(0), jnp.array(True))


def test_drawn_robots_are_selected_on_their_own_reward_or_on_their_teams():
    env, values = Marker.make(count=3, decisions=1), np.arange(1, 7) ** 2 / 40
    genomes = marked(values[:, None])
    own = scorer_of(env, is_drawn=True, is_individual=True)(genomes, TRIAL).fitness[0]
    np.testing.assert_allclose(own, values, atol=1e-5)
    shared = np.asarray(
        scorer_of(env, is_drawn=True, is_individual=False)(genomes, TRIAL).fitness[0]
    )
    for fitness in np.unique(shared):
        assert (shared == fitness).sum() == 3
        assert values[shared == fitness].mean() == pytest.approx(fitness, abs=1e-5)


@slow
def test_clones_are_selected_as_individuals_by_any_one_of_them():
    class Numbered(Huddle):
        def reward(self, before, state):
            return jnp.arange(3)

    score = scorer_of(Numbered.make(count=3, decisions=1), is_drawn=False, is_individual=True)
    fitness = score(marked(np.zeros((60, 1))), TRIAL).fitness[0]
    assert np.bincount(np.int32(fitness), minlength=3).min() > 10


@slow
def test_rival_roles_each_get_their_own_reward():
    env = Marker.make(roles=["hunter", "prey", "hunter"], decisions=1)
    values = [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]]
    company = jax.tree.map(lambda leaf: leaf.swapaxes(1, 2), marked([[0.9, 0.8]] * 2))
    score = PartnerScorer(scorer_of(env, is_drawn=False, is_individual=True))
    earned = score(marked(values), TRIAL.replace(company=company)).objectives[0]
    np.testing.assert_allclose(earned, np.stack([values] * 2, axis=-1), atol=1e-5)


@slow
def test_unlike_robots_with_unlike_controllers_evolve_resume_and_replay(tmp_path):
    arena = robots.make_arena(**SOLIDS, zones=[{"pos": [0, 0], "radius": 0.2, "colour": "gold"}])
    channel = robots.Channel(vector=2, cost=0.01)
    env = Marker.make(robot=[SMALL, LARGE, SMALL], arena=arena, channel=channel, decisions=40)
    settings = {"controller": "gru,perceptron", "population": 16, "episodes": 4}
    experiments.evolve(env, run := tmp_path / "run", generations=2, **settings)
    assert experiments.evolve(env, run, generations=30).metrics.mean_fitness[0] < 15
    assert (experiments.evaluate(env, run, 20).returns.mean(axis=0) > 30).all()  # of 40
    assert json.loads((run / "champions/seed_0.json").read_text())["controller"] == "gru,perceptron"
    table = experiments.trace(env, run, episodes=2)
    assert not table[table.robot == "B"].filter(like="memory").fillna(0).to_numpy().any()
    assert table[table.robot == "C"].memory_0.abs().max() > 0
    assert len(experiments.communication(env, run, episodes=20).table) == 1
    for name in ("replay.gif", "replay.html"):
        assert experiments.replay(env, run, tmp_path / name).finite


def test_foraging_takes_turned_and_round_obstacles_and_knows_when_they_wall_off_the_food():
    arena = forage.load_arena(SOLIDS | {"food_pos": [0, -0.4], "world_size": [2, 1.2]})
    assert arena.floor.half_width == pytest.approx(0.99) and len(arena.obstacles.x) == 2
    with pytest.raises(InputError, match=r"food_pos lies inside circles\.0"):
        forage.load_arena(SOLIDS | {"food_pos": [-0.3, 0.25]})
    wall = {"pos": [0.62, 0.62], "size": [0.6, 0.05], "yaw": -np.pi / 4}
    with pytest.raises(InputError, match="no path leads to the food"):
        forage.load_arena({"rectangles": [wall], "food_pos": [0.72, 0.72]})


@slow
def test_validation_holds_a_described_robot_against_pybullet():
    pytest.importorskip("pybullet")
    from validation.tasks.driving import TOLERANCE, compare_driving

    robot = robots.make_robot(0.085, mass=1.2, wheel_radius=0.03, track=0.13, top_speed=0.3)
    table = compare_driving(robot, robots.make_engine("planar", robot).surface, ["planar"])
    assert len(table) == 7 and table.Difference.abs().max() < TOLERANCE
