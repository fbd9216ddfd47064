"""Writing a task: what is refused, and what a task gets."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY
from own_parts import LARGE, SMALL, SOLIDS, Huddle

from jaxcoevo import InputError, experiments, robots
from jaxcoevo.experiments.training import plan_task
from jaxcoevo.forage.adapters import choose_env
from jaxcoevo.forage.robot import ROBOT

slow = pytest.mark.slow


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
        (wrong(ends=lambda s, a: 1 if a.pose.x[0] > 0 else 0), r"test_own_tasks.py:\d+: an `if`"),
        (wrong(update=lambda s, a, b: b.pose.x), "the shapes and types that begin does"),
        (wrong(measure=lambda s, a: {"seed": 7.0}), "'seed' is the kit's own"),
        (wrong(measure=lambda s, a: {"x": 1.0, "final_x": 2.0}), "'final_x' is the kit's own"),
        (wrong(end=lambda s, a: True), "end is never called; name it ends"),
        (
            wrong(sense=lambda s, a: robots.ring_camera(s.robot, a.scene, a.pose, a.pose.x)),
            "lights",
        ),
        (lambda: Huddle.make(decisons=60), "did you mean 'decisions'"),
        (lambda: Huddle.make(roles=[]), "count"),
        (lambda: Huddle.make(channel=3), "should be a robots.Channel"),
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


@slow
def test_the_colonies_example_runs_its_treatments(tmp_path):
    from colonies import __main__ as study

    table = study.evolve(tmp_path, colonies=10, seeds=2, generations=3, decision_time=0.25)
    assert len(table) == 8 * 2 * 3 and not table[table.muted].lit.any() and table.lit.any()
    assert study.compare(table).index.tolist() == [*study.TREATMENTS]
    study.draw(table, tmp_path / "treatments.png")


def test_only_eight_of_a_colony_can_feed():
    from colonies import FOOD, make

    env, angles = make(), np.linspace(0, 2 * np.pi, 10, endpoint=False)
    away = np.linspace(0.16, 0.2, 10)
    start = robots.Pose(FOOD[0] + away * np.cos(angles), FOOD[1] + away * np.sin(angles), angles)
    earned = jax.jit(lambda: env.reward(*[env.reset(KEY, 1, start)] * 2))()
    assert (earned > 0).tolist() == [True] * 8 + [False] * 2


def test_each_method_draws_its_own_random_numbers():
    class Noisy(robots.Task):
        def sense(self, state):
            return {"noise": jax.random.uniform(state.key, (2,))}

        reward = lambda self, before, state: self.sense(state)["noise"]  # noqa: E731
        begin = lambda self, key, scene: jnp.zeros(2)  # noqa: E731
        update = reward

    env = Noisy.make()
    state, reward = jax.jit(lambda: env.step(env.reset(KEY, 99), jnp.zeros((2, 2))))()
    assert len(np.unique([state.inputs[:, 0], reward, state.own])) == 6


def test_a_channel_keeps_the_order_of_a_tasks_own_actions():
    class Grabbing(Huddle):
        actions = ("left", "right", "signal", "grab")

    names = Grabbing.make(channel=robots.Channel(vector=1)).action_spec.names
    assert names == (*Grabbing.actions, "content_0")


def test_shuffling_a_camera_moves_lights_between_sectors_and_keeps_their_colours():
    class Blue(Huddle):
        heard = ("view",)

        def sense(self, state):
            return {"view": jnp.zeros((20, 4, 3)).at[:, 0, 2].set(1)}

    env = Blue.make(count=20).intervened(shuffled=True)
    view = jax.jit(lambda: env.reset(KEY, 1).inputs)().reshape(20, 4, 3)
    assert view.sum(axis=1).tolist() == [[0, 0, 1]] * 20 and view[..., 2].any(axis=0).all()


def test_a_setting_changes_one_of_a_tasks_defaults_and_keeps_the_others():
    defaults = {"teammates": "drawn", "ga": {"elites": 0, "mutation_std": 0.4}}
    maker = experiments.TaskMaker(lambda bonus=1.0: Huddle.make(), defaults=defaults)
    config = plan_task(maker, {"ga": {"mutation_std": 0.2}}).config
    assert (config.ga.elites, config.ga.mutation_std, config.shared_brain) == (0, 0.2, True)
    with pytest.raises(InputError, match="did you mean 'bonus'"):
        plan_task(maker, {"bonsu": 2})


@slow
def test_a_champion_is_never_played_with_its_senses_in_another_order(tmp_path):
    class Reordered(Huddle):
        def sense(self, state):
            return dict(reversed(super().sense(state).items()))

    sizes = {"generations": 1, "population": 8, "champion_rounds": 0}
    experiments.evolve(Huddle.make(decisions=2), tmp_path / "run", **sizes)
    with pytest.raises(InputError, match=r"evolved with the senses \['proximity \(8\)', 'nea"):
        experiments.evaluate(Reordered.make(), tmp_path / "run", 2)
    with pytest.raises(InputError, match="evolved with the senses"):
        experiments.evolve(Reordered.make(), tmp_path / "on", checkpoint=tmp_path / "run")
