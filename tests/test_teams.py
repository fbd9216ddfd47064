"""Users' own robots, arenas, teams and tasks."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY

from jaxcoevo import InputError, experiments, forage, robots
from jaxcoevo.evolve import Trial
from jaxcoevo.experiments.partners import PartnerScorer
from jaxcoevo.experiments.selection import TeamScorer
from jaxcoevo.forage.adapters import choose_env
from jaxcoevo.forage.robot import ROBOT
from jaxcoevo.robots.sensing.channel import Air, exchange
from jaxcoevo.robots.sensing.rays import proximity

slow = pytest.mark.slow
SMALL, LARGE = robots.make_robot(), robots.make_robot(0.07, rays=5, ray_range=0.3, top_speed=0.2)
SOLIDS = {
    "rectangles": [{"pos": [0.3, 0.3], "size": [0.4, 0.05], "yaw": 0.6}],
    "circles": [{"pos": [-0.3, 0.2], "radius": 0.12}],
}
WORLDS = ["kinematic", "planar", *(pytest.param(w, marks=slow) for w in ("mjx", "pybullet"))]


class Huddle(robots.Task):
    def sense(self, state):
        return {"proximity": state.proximity, "nearest": robots.nearest_robots(state.pose, 1.0)}

    def reward(self, before, state):
        return -jnp.hypot(state.pose.x, state.pose.y)

    def measure(self, state):
        return {"x": state.pose.x}

    def mark(self, state):
        return {"east": state.pose.x > 0}


def pose_of(*rows):
    return robots.Pose(*jnp.float32(rows).T)


def engine_for(world, robot):
    if world == "pybullet":
        pytest.importorskip("pybullet")
    return robots.make_engine(world, robot)


def drive(engine, layout, start, steer, decisions):
    """The poses after each decision. `steer` maps a pose to the wheels' shares."""
    layout = robots.surveyed(layout, engine.robot.reach)

    def decide(bodies, key):
        speeds = [engine.robot.top_speed * side for side in steer(engine.look(layout, bodies)[0])]
        bodies, _ = engine.drive(key, layout, bodies, (*speeds,), robots.NoHook())
        return bodies, engine.look(layout, bodies)[0]

    keys = jax.random.split(KEY, decisions)
    return jax.jit(lambda: jax.lax.scan(decide, engine.place(layout, start), keys)[1])()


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
    view = robots.ring_camera(SMALL, layout, pose, jnp.float32([0, 0, 1]), reach=0.6)[0]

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


def wrong(**methods):
    return lambda: type("Mine", (Huddle,), methods).make(count=3)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (
            lambda: Huddle.make(count=64, arena=robots.make_arena(0.6)),
            "has room for 19 such robots",
        ),
        (lambda: Huddle.make(robot=robots.make_robot(0.3), arena=robots.make_arena(0.5)), "for 0"),
        (lambda: Huddle.make("mjx", count=20), "at most 16 robots"),
        (lambda: Huddle.make(count=3, roles="ab"), "should be a list"),
        (lambda: Huddle.make(count=3, robot=[SMALL, LARGE]), "count 3, robot 2"),
        (lambda: Huddle.make(robot=[SMALL, ROBOT]), "mixes with no other"),
        (lambda: Huddle.make(channel=robots.Channel(delay=0)), "channel.delay"),
        (lambda: robots.make_robot(rays=[(0.05, 0, 0)]), "ray 0 lies 0.05 m from the centre"),
        (lambda: robots.make_robot(ground_sensors=[(0, 0), (0, 30)]), "ground sensor 1 lies"),
        (lambda: robots.make_robot(mass=150), "are the units kilograms"),
        (lambda: dataclasses.replace(SMALL, mass=-1.0), "has a mass of"),
        (lambda: robots.make_robot(track=0.2), "track should be 0.024 to 0.08 m"),
        (lambda: robots.make_arena(circles=[{"pos": [30, 0], "radius": 5}]), "circles.0 lies out"),
        (lambda: robots.make_arena(zones=[{"pos": [0, 0], "colour": "red"}]), "radius or a size"),
        (lambda: robots.make_arena(rectangles=[SOLIDS["rectangles"][0] | {"yaw": 45}]), "radians"),
        (wrong(reward=lambda s, a, b: b.proximity), r"has the shape \(3, 8\), and should"),
        (wrong(sense=lambda s, a: {"all": a.proximity.T}), r"all has the shape \(8, 3\)"),
        (wrong(sense=lambda s, a: a.proximity), "should return a dictionary"),
        (wrong(ends=lambda s, a: 1 if a.pose.x[0] > 0 else 0), r"test_teams.py:\d+: an `if`"),
        (wrong(update=lambda s, a, b: b.pose.x), "the shapes and types that begin does"),
        (wrong(heard=("nerest",)), "did you mean 'nearest'"),
    ],
)
def test_what_cannot_run_is_refused_in_one_line_before_anything_compiles(make, cause, caplog):
    with jax.log_compiles(), pytest.raises(InputError, match=cause) as caught:
        make()
    assert "\n" not in str(caught.value) and "Compiling" not in caplog.text


def test_the_conformance_test_passes_a_sound_task_and_names_a_broken_rule():
    robots.check_task(Huddle.make(count=3, channel=robots.Channel(symbols=2, noise=0.1)))

    class Restless(Huddle):
        def step(self, state, action):
            return super().step(state, action)[0], jnp.ones(1)

    with pytest.raises(AssertionError, match="done should earn nothing"):
        robots.check_task(Restless.make(count=1))
    with pytest.raises(AssertionError, match=r"reward has the shape \(1,\), and should"):
        robots.check_task(Restless.make(count=2))


@slow
@pytest.mark.parametrize("world", ["grid", "recruit"])
def test_our_own_tasks_conform(world):
    is_ours = world == "recruit"
    make = experiments.TaskMaker.of("recruit").given if is_ours else choose_env
    robots.check_task(make() if is_ours else make(world))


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


def test_a_task_ends_early_keeps_its_own_state_and_pays_for_signals():
    class Counting(Huddle):
        def begin(self, key, scene):
            return 0

        def update(self, before, state):
            return state.own + 2

        def reward(self, before, state):
            return 1.0

        def measure(self, state):
            return {"own": state.own}

        def ends(self, state):
            return state.own >= 6

    env = Counting.make(channel=robots.Channel(cost=0.25))
    action = jnp.float32([[0, 0, 1], [0, 0, -1]])
    step = lambda state, _: env.step(state, action)  # noqa: E731
    state, _ = jax.jit(lambda: jax.lax.scan(step, env.reset(KEY, 9999), length=5))()
    assert state.terminated and state.outcome.returns.tolist() == [2.25, 3]
    assert jax.tree.map(float, state.outcome.metrics) == {"own": 4, "final_own": 6}
    assert state.inputs[:, env.observation_spec["heard"]].tolist() == [[0], [1]]


def test_foraging_takes_turned_and_round_obstacles_and_knows_when_they_wall_off_the_food():
    arena = forage.load_arena(SOLIDS | {"food_pos": [0, -0.4], "world_size": [2, 1.2]})
    assert arena.floor.half_width == pytest.approx(0.99) and len(arena.obstacles.x) == 2
    with pytest.raises(InputError, match=r"food_pos lies inside circles\.0"):
        forage.load_arena(SOLIDS | {"food_pos": [-0.3, 0.25]})
    wall = {"pos": [0.62, 0.62], "size": [0.6, 0.05], "yaw": -np.pi / 4}
    with pytest.raises(InputError, match="no path leads to the food"):
        forage.load_arena({"rectangles": [wall], "food_pos": [0.72, 0.72]})


@slow
def test_the_colonies_example_runs_its_treatments(tmp_path):
    from colonies import __main__ as study

    table = study.evolve(tmp_path, colonies=10, seeds=2, generations=3, decision_time=0.25)
    assert len(table) == 8 * 2 * 3 and not table[table.muted].lit.any() and table.lit.any()
    assert study.compare(table).index.tolist() == [*study.TREATMENTS]
    study.draw(table, tmp_path / "treatments.png")


@slow
def test_validation_holds_a_described_robot_against_pybullet():
    pytest.importorskip("pybullet")
    from validation.tasks.driving import TOLERANCE, compare_driving

    robot = robots.make_robot(0.085, mass=1.2, wheel_radius=0.03, track=0.13, top_speed=0.3)
    table = compare_driving(robot, robots.make_engine("planar", robot).surface, ["planar"])
    assert len(table) == 7 and table.Difference.abs().max() < TOLERANCE
