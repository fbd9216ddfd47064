"""The kit and the experiments, with another task: three robots on continuous wheels."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from flax import struct
from gather import make_gather
from helpers import KEY, assert_identical

import jaxcoevo
from jaxcoevo import InputError, experiments, forage, robots
from jaxcoevo.cli import main
from jaxcoevo.robots.engines.base import count_steps

ENV = make_gather()
SIZES = {"population": 40, "shared_brain": True}
OPEN = robots.surveyed(robots.make_arena(1.5), 0.06)
slow = pytest.mark.slow


class Line(struct.PyTreeNode):
    """It cuts the motors past a line, and flags each step that began behind it."""

    x: float

    def cuts_motors(self, x, y):
        return x > self.x

    def flags(self, step):
        return (step.x <= self.x,)


def drive(engine, start, speeds, decisions, hook):
    def decide(bodies, key):
        bodies, (behind,) = engine.drive(key, OPEN, bodies, speeds, hook)
        return bodies, (engine.look(OPEN, bodies)[0], count_steps(behind))

    keys = jax.random.split(KEY, decisions)
    return jax.jit(lambda: jax.lax.scan(decide, engine.place(OPEN, start), keys)[1])()


@pytest.mark.parametrize(
    "world", ["planar", *(pytest.param(w, marks=slow) for w in ("mjx", "pybullet"))]
)
def test_an_engine_collides_any_two_of_four_robots_and_obeys_the_hook(world):
    if world == "pybullet":
        pytest.importorskip("pybullet")
    # The first and the third meet head on. The second stands still, and the last passes the line.
    start = robots.Pose(*jnp.array([[-0.5, 0, 0], [0, -0.5, 0], [-0.3, 0, np.pi], [0.1, 0.4, 0]]).T)
    speeds = jnp.array([0.15, 0, 0.15, 0.15])
    pose, behind = drive(forage.make_task(world).world, start, (speeds, speeds), 32, Line(0.2))
    apart = np.hypot(pose.x[:, 0] - pose.x[:, 2], pose.y[:, 0] - pose.y[:, 2])
    assert 0.072 < apart.min() < 0.08
    assert np.hypot(pose.x[-1, 1], pose.y[-1, 1] + 0.5) < 0.002
    assert 0.23 < pose.x[-1, 3] < 0.29  # it has coasted; driven, it would be at 0.4
    assert behind[:, :3].min() == 15 and behind[:, 3].sum() == pytest.approx(
        0.1 / 0.15 * 240, abs=20
    )


def test_a_robots_description_sets_its_turning_and_its_rays():
    engine = forage.make_task().world
    wide = dataclasses.replace(
        engine.robot, half_track=0.068, wheel_reach=0.073, rays=12, ray_range=1.0
    )
    alone, spin = robots.Pose(*jnp.zeros((3, 1))), (jnp.array([-0.1]), jnp.array([0.1]))
    engine = engine.replace(robot=wide)
    pose, _ = drive(engine, alone, spin, 16, Line(1.0))
    assert pose.yaw[-1, 0] == pytest.approx(0.1 / 0.068, rel=0.12)
    angles = np.radians(30 * np.arange(12))
    to_wall = 0.74 / np.maximum(abs(np.cos(angles)), abs(np.sin(angles)))
    np.testing.assert_allclose(
        engine.look(OPEN, engine.place(OPEN, alone))[1][0], 1 - to_wall, atol=1e-5
    )


@pytest.mark.parametrize(
    ("change", "heard", "bearing", "distance"),
    [
        ({}, [1, 1, 1], [0.5, 0.75, -0.25], [0.3, 0.3 * 2**0.5, 0.3 * 2**0.5]),
        ({"muted": True}, [0, 0, 0], None, None),
        ({"muted": True, "forced": True}, [1, 1, 1], [0.5, -1, -0.5], [0.3] * 3),
        ({"shuffled": True}, [1, 1, 1], [0.5] * 3, [0.3, 0.3 * 2**0.5, 0.3 * 2**0.5]),
    ],
)
def test_each_robot_hears_the_nearest_sender(change, heard, bearing, distance):
    pose = robots.Pose(jnp.array([0, 0.3001, 0]), jnp.array([0, 0, 0.3]), jnp.zeros(3))
    sending, channel = jnp.array([False, True, True]), robots.Channel(0.5, **change)
    found = robots.receive(channel, pose, sending, jnp.full(3, 0.75))
    assert found.heard.tolist() == heard
    if bearing:
        np.testing.assert_allclose(
            np.cos(np.pi * (found.bearing - np.array(bearing))), 1, atol=1e-4
        )
        np.testing.assert_allclose(found.strength, np.exp(-2 * np.array(distance)), rtol=1e-3)


def test_a_lone_sender_hears_nothing():
    pose = robots.Pose(*jnp.eye(3))
    found = robots.receive(robots.Channel(1.0), pose, jnp.array([False, True, False]), jnp.zeros(3))
    assert found.heard.tolist() == [True, False, True]


def test_a_team_gives_each_robot_its_roles_brain():
    team = robots.Team(robots.MLP(2, 3, 1), robots.Continuous(("x",)), roles=(1, 0, 1))
    assert team.assign({"w": np.array([5, 7])})["w"].tolist() == [7, 5, 7]
    assert team.assign({"w": np.array([5])})["w"].tolist() == [5, 5, 5]


def test_sampled_poses_are_clear_of_everything():
    layout = robots.make_arena(0.8, rectangles=[robots.Rectangle(pos=(0, 0), size=(0.3, 0.3))])
    pose = jax.jit(jax.vmap(lambda key: robots.sample_poses(key, layout, 8, 0.05)))(
        jax.random.split(KEY, 200)
    )
    places = np.asarray(pose.x + 1j * pose.y)
    assert (abs(places[:, None] - places[..., None]) + np.eye(8)).min() >= 0.1
    assert layout.obstacles.squared_distance(pose.x, pose.y).min() >= 0.05**2
    assert 0.33 < abs(pose.x).max() < 0.34 and pose.yaw.std() > 1.7


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return experiments.evolve(ENV, tmp_path_factory.mktemp("gather"), generations=30, **SIZES)


@slow
def test_three_robots_learn_to_gather_by_their_calls(run):
    spread = run.metrics.spread
    assert spread.iloc[-3:].mean() < 0.75 * spread.iloc[0]
    muted = ENV.replace(channel=ENV.channel.replace(muted=True))
    heard, deaf = (experiments.evaluate(env, run.folder) for env in (ENV, muted))
    assert heard.returns.shape == (1000, 3) and heard.finite.all() and (heard.steps == 1200).all()
    assert heard.spread.mean() < 0.7 * deaf.spread.mean()
    champion = run.champions.iloc[0]
    assert heard.returns.mean() == pytest.approx(champion.fitness, abs=6 * champion.fitness_error)


@slow
def test_a_run_resumes_exactly_reports_and_knows_its_task(run, tmp_path):
    experiments.evolve(ENV, tmp_path, generations=3, **SIZES)
    again = experiments.evolve(ENV, tmp_path, generations=6)
    assert again.metrics.equals(run.metrics[:6])
    (environment,) = json.loads((tmp_path / "manifest.json").read_text())["environments"]
    assert environment["engine"] == "planar 3" and main(["report", str(tmp_path)]) == 0
    with pytest.raises(InputError, match="env Gather, whose code or values have changed"):
        experiments.evolve(ENV.replace(channel=robots.Channel(0.6)), tmp_path, generations=7)
    with pytest.raises(InputError, match="partners needs two brains"):
        experiments.evolve(ENV, tmp_path / "other", algorithm="partners")


@slow
def test_a_sweeps_point_is_the_run_of_its_settings(run, tmp_path):
    vary = {"ga.mutation_std": [0.12, 0.5]}
    swept = experiments.sweep(ENV, tmp_path, vary=vary, seeds=1, generations=30, **SIZES)
    assert swept.table.fitness[0] == run.champions.fitness[0] != swept.table.fitness[1]
    assert "Champion&#39;s fitness" in (tmp_path / "report.html").read_text()


@slow
def test_a_replay_shows_the_episode_that_evaluate_plays(run, tmp_path):
    played = experiments.evaluate(ENV, run.folder, steps=150)
    for name in ("replay.gif", "replay.html"):
        shown = experiments.replay(ENV, run.folder, tmp_path / name, episode=2, steps=150)
        np.testing.assert_allclose(shown.returns, played.returns[2], rtol=1e-3)
        assert (tmp_path / name).stat().st_size > 5000


@slow
def test_the_adapters_give_each_robot_its_own_reward_for_continuous_actions():
    from pettingzoo.test import parallel_api_test

    from jaxcoevo.experiments.adapters.jaxmarl import JaxMARLAdapter
    from jaxcoevo.experiments.adapters.pettingzoo import PettingZooAdapter

    parallel_api_test(zoo := PettingZooAdapter(ENV, steps=45))
    zoo.reset(seed=3)
    actions = {agent: np.float32([1, index / 2, 1]) for index, agent in enumerate(zoo.agents)}
    observations, rewards, _, truncated, _ = zoo.step(actions)
    assert len(set(rewards.values())) == 3 and not any(truncated.values())
    np.testing.assert_array_equal([*rewards.values()], zoo.episode.outcome.returns)

    marl = JaxMARLAdapter(ENV, steps=15)
    _, state = marl.reset(robots.episode_keys(3, 1)[0])
    seen, _, earned, dones, info = jax.jit(marl.step_env)(KEY, state, actions)
    assert dones["__all__"] and info["truncated"].all()
    assert_identical(
        *(
            jax.tree.map(lambda x: np.round(np.float32(x), 3), each)
            for each in ((seen, earned), (observations, rewards))
        )
    )


@slow
def test_the_commands_take_a_task_by_name_and_its_keywords_as_settings(tmp_path, capsys):
    def run(words):
        status = main([*words.split(), "--task", "gather:make_gather"])
        assert status == 0, capsys.readouterr().err
        return capsys.readouterr().out

    sizes = "--population 40 --set shared_brain=true --generations 2 --seeds 1"
    run(f"sweep --out {tmp_path} {sizes} --vary robots_in_all 3 2")
    assert "--task gather:make_gather" in jaxcoevo.status(tmp_path).command
    assert "robots_in_all=2" in run(f"compare {tmp_path} --episodes 16 --steps 150")
    run(f"trace {tmp_path} --steps 150 --generation 1 --out {tmp_path / 'trace.csv'}")
    table = pd.read_csv(tmp_path / "trace.csv")
    assert table.groupby("run").robot.nunique().tolist() == [2, 3]
    np.testing.assert_allclose(np.tanh(table.output_call), table.action_call, atol=1e-5)
    point = tmp_path / "task.robots_in_all=3"
    played = experiments.evaluate(ENV, point, 10, steps=150, generation=1)
    earned = table[table.run == point.name].groupby(["episode", "robot"]).reward.sum()
    np.testing.assert_allclose(earned.unstack(), played.returns, rtol=1e-4)
    run(f"export {point} --best 2 --out {tmp_path / 'best'}")
    assert len([*tmp_path.glob("best/*.json")]) == 2
    assert main(["trace", str(point), "--out", "x.csv"]) == 2  # a file never causes an import
    assert "name that again" in capsys.readouterr().err
