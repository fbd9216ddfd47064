"""Recruitment: its senses, its files, its engines, and the measures of communication."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY, homing_pair

import jaxcoevo
from jaxcoevo import InputError, experiments, forage, recruit, robots
from jaxcoevo.cli import main
from jaxcoevo.experiments.signals.measures import information
from jaxcoevo.robots.starts import Start
from validation.tasks import episodes as recordings

slow = pytest.mark.slow
ENV = recruit.make_env(compass=True)
STEP, RESET = (jax.jit(getattr(recruit.Recruit, name)) for name in ("step", "reset"))
STILL, CALLING = np.float32([0, 0, -1]), np.float32([0, 0, 1])


def begin(a, b, food=(-0.3, -0.3), env=ENV):
    return RESET(env, KEY, 7200, Start(*np.float32([a, b]).T, {"food": (*np.float32(food),)}))


def test_infrared_sees_a_wall_and_the_partner_by_the_published_curve():
    # A's right sensor is 20 mm from a wall along its tilted ray, and its left one 30 mm from B.
    flat = np.cos(np.radians(9.17))
    y = -0.5 + 0.031 + 0.02 * flat
    seen = begin((0, y, 0), (0, y + 0.031 + 0.03 * flat + 0.038, 0)).inputs[0]
    expected = np.log(np.array([383.84, 234.93]) / 67.19) / np.log(2000 / 67.19)
    np.testing.assert_allclose(seen[np.array([2, 5])], expected, atol=0.02)
    assert seen[0] < 0.05 and seen[7] < 0.05


def test_two_ground_sensors_of_three_earn_and_the_drives_follow():
    # A's left sensor is just off the food, and only B's right one is on it.
    state = begin((-0.03, 0.095, 0), (0.03, -0.105, np.pi), food=(0, 0))
    np.testing.assert_allclose(state.inputs[:, 8:11], [[0, 1, 1], [0, 0, 1]], atol=0.02)
    state, reward = STEP(ENV, state, np.stack([STILL] * 2))
    np.testing.assert_allclose(reward, [1 / 900, 0])
    drives = [[0.999**2, 0.1 * 0.995**2], [0.9 * 0.999**2, 0.2 * 1.005**2]]
    np.testing.assert_allclose(state.inputs[:, 15:17], drives, rtol=1e-5)
    assert state.inputs[1, 18] == pytest.approx(np.exp(-2 * np.hypot(0.03, 0.105)), rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "heard_at"),
    [
        ({}, [2]),
        ({"signal_delay": 4}, [4]),
        ({"muted": True}, []),
        ({"signal_range": 0.19}, []),
        ({"signal_noise": 1.0}, [0, 1, 3, 4, 5]),
    ],
)
def test_a_bit_arrives_late_with_its_bearing_and_strength(settings, heard_at):
    env = recruit.make_env(compass=True, signal_cost=0.5, **settings)
    states = [begin((0, 0, 0), (0, 0.2, 0), env=env)]
    for decision in range(5):
        states.append(STEP(env, states[-1], np.stack([STILL, STILL if decision else CALLING]))[0])
    heard = np.array([state.inputs[0, 11:15] for state in states])
    assert np.flatnonzero(heard[:, 0]).tolist() == heard_at
    np.testing.assert_allclose(heard[heard_at] - [1, 1, 0, 0.25], 0, atol=1e-5)
    np.testing.assert_allclose(states[-1].outcome.returns, [0, -0.5 / 900])


def test_layouts_keep_the_published_distances():
    state = jax.jit(jax.vmap(lambda key: ENV.reset(key, 1)))(jax.random.split(KEY, 2000))
    places, food = state.pose.x + 1j * state.pose.y, state.scene.food.x + 1j * state.scene.food.y
    found = abs(places - food[:, None]).min(), abs(places[:, 0] - places[:, 1]).min()
    found += 0.5 - abs(places.real).max(), 0.5 - abs(food.imag).max()
    np.testing.assert_allclose(found, np.add([0.3, 0.15, 0.08, 0.12], 0.002), atol=0.002)


def test_kinematic_discs_slide_push_and_do_not_pass_a_narrow_gap():
    posts = [robots.Rectangle(pos=(0, side * 0.135), size=(0.02, 0.2)) for side in (1, -1)]
    layout, speeds = robots.make_arena(1.02, rectangles=posts), jnp.array([0.1, 0.1, 0.1, 0])
    start = robots.Pose(
        *jnp.array([[-0.1, 0, 0], [0.45, 0, np.pi / 6], [-0.4, 0.4, 0], [-0.3, 0.4, 0]]).T
    )

    def decide(pose, _):
        return ENV.engine.drive(KEY, layout, pose, (speeds, speeds), robots.NoHook())[0], None

    end, _ = jax.lax.scan(decide, start, length=60)
    assert end.x[0] < -0.01
    np.testing.assert_allclose([end.x[1], end.y[1]], [0.462, 0.2], atol=1e-4)
    assert end.x[3] - end.x[2] == pytest.approx(0.076, abs=1e-4) and end.x[3] > -0.15


def planted(path, signals=False, obeys=False):
    """It wanders, turns from walls and stops on the food. It may call there, and follow a call."""
    direct, bias = np.zeros((17, 4)), np.array([2.0, 2.0, -1.0, 0])
    direct[[0, 1, 6, 7], 0] = -9
    direct[8:11, :2] = -2 / 3
    direct[9, 2] = 2 * signals
    direct[12, :2] = obeys * np.array([-4, 4])
    np.save(path, np.concatenate([np.zeros(33 * 48 + 48 + 64), bias, direct.ravel()]))
    return path


def test_the_measures_tell_planted_pairs_apart(tmp_path):
    def measure(**kind):
        genome = planted(tmp_path / "planted.npy", **kind)
        return experiments.communication("recruit", genome, episodes=200, steps=3200).table.iloc[0]

    obeyed, ignored, silent = (
        measure(signals=True, obeys=True),
        measure(signals=True),
        measure(obeys=True),
    )
    assert [each.verdict for each in (obeyed, ignored, silent)] == ["calls", "ignored", "silent"]
    assert obeyed.off == pytest.approx(ignored.score) and silent.score == pytest.approx(obeyed.off)
    assert max(obeyed.off, obeyed.shuffled, obeyed.replayed) < obeyed.score - 0.03
    assert ignored.off == ignored.shuffled == ignored.replayed == ignored.score
    assert obeyed.influence > 0.02 and ignored.influence == 0 and np.isnan(silent.influence)
    assert ignored.emits_on_food > 0.95 > 0.05 > ignored.emits_not_on_food
    assert ignored.bits > 0.2 > 0.05 > ignored.null_bits and silent.bits == pytest.approx(0)


def test_information_is_not_fooled_by_what_goes_with_time():
    rng, time = np.random.default_rng(0), np.arange(100)[:, None]
    sent, late = (time > rng.integers(30, 70, (200, 1, 2)) for _ in range(2))
    bits, null = information(sent, late[..., None], np.ones_like(sent), rng)
    assert bits > 0.3 and 0.02 < (null >= bits).mean() < 0.98
    bits, null = information(~late, late[..., None], np.ones_like(sent), rng)
    assert bits == pytest.approx(1, abs=0.01) and null.max() < 0.6


def test_a_flat_genome_thinks_as_its_author_says_and_exports_unchanged(tmp_path, capsys):
    flat = np.random.default_rng(0).normal(0, 0.5, 1872).astype("f4").astype(float)
    np.save(source := tmp_path / "in.npy", flat)
    rows = experiments.trace("recruit", source, episodes=1, steps=80).query("robot == 'B'")[:-1]
    gates, bias, out, last, direct = np.split(flat, np.cumsum([35 * 48, 48, 64, 4]))
    gates, memory = gates.reshape(35, 48), np.zeros(16)
    for x, action in zip(
        *(rows.filter(like=n).to_numpy() for n in ("sense_", "action_")), strict=True
    ):
        update, reset = np.split(1 / (1 + np.exp(-np.r_[x, memory] @ gates[:, :32] - bias[:32])), 2)
        memory += update * (np.tanh(np.r_[x, reset * memory] @ gates[:, 32:] + bias[32:]) - memory)
        y = memory @ out.reshape(16, 4) + last + x @ direct.reshape(19, 4)
        np.testing.assert_allclose(action, np.tanh(y[:3]), atol=1e-4)
    for _ in range(2):
        assert main(f"export {source} --task recruit --out {tmp_path / 'out.npy'}".split()) == 0
    assert np.array_equal(again := np.load(tmp_path / "out.npy"), flat) and again.dtype == float
    assert main(f"export {tmp_path / 'out.npy'} --task recruit --out {source}".split()) == 2


@pytest.mark.parametrize(
    ("genome", "cause"),
    [
        (np.zeros(1767), "a genome has 1,768, or 1,872 with compass"),
        (np.zeros(1785), "basal-ganglia"),
        (np.zeros((2, 884)), "one flat vector"),
        (np.zeros(1768, int), "floating-point"),
        (np.r_[np.zeros(1767), np.nan], "number 1,767 is nan"),
        (np.array([print] * 1768), "not a .npy file of plain numbers"),
        (b"1,2,3", "not a .npy file"),
        (b"", "not a .npy file"),
    ],
)
def test_a_wrong_genome_gets_one_line(genome, cause, tmp_path, capsys):
    path = tmp_path / "genome.npy"
    path.write_bytes(genome) if isinstance(genome, bytes) else np.save(path, genome)
    assert main(["evaluate", str(path), "--task", "recruit"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_foraging_can_blind_a_robot_and_move_the_food_and_charges_only_for_chosen_signals():
    changes = {"senses": {"compass_b": False}, "arena": {"food_moves": True}}
    task, arena = forage.make_task("grid", changes), forage.load_arena()
    first = jax.jit(jax.vmap(lambda key: task.reset(key, arena, 9)))(jax.random.split(KEY, 300))
    assert first.inputs[:, 0, 8:10].all() and not first.inputs[:, 1, 8:10].any()
    assert first.scene.food_x.std() > 0.3
    food = first.scene.food_x[:, None], first.scene.food_y[:, None]
    assert arena.obstacles.squared_distance(*food).min() >= 0.08**2

    task = forage.make_task(
        "grid", {"fitness": {"signal_cost": 7.0}, "instincts": {"recruit_probability": 1.0}}
    )
    at_food = forage.Pose(
        jnp.full(2, arena.food_region.x) + jnp.array([-0.05, 0.05]),
        jnp.full(2, arena.food_region.y),
        jnp.zeros(2),
    )
    after = jax.jit(lambda: task.step(task.reset(KEY, arena, 9, at_food), jnp.array([4, 0])))()
    assert after.action.tolist() == [4, 4] and after.outcome.fitness.social == -7


@slow
def test_foragings_instincts_are_told_from_the_networks_own_signals():
    origin = forage.load_checkpoint("braitenberg").origin.model_copy(update={"controller": "gru"})
    found = forage.communication(forage.Checkpoint(homing_pair(), origin), world="grid", steps=100)
    row = found.table.iloc[0]
    assert row.own_signals == 0 and row.emits_arrived > 0.8 and row.verdict == "ignored"


@slow
@pytest.mark.parametrize("world", ["planar", "mjx"])
def test_time_on_the_food_is_that_of_pybullets_recordings(world):
    sets = recordings.recorded_sets(recruit.TASK, None)
    for recorded in sets if world == "planar" else sets[-1:]:
        found = recordings.check(recruit.TASK, recorded, world, None)
        # mjx plays each start once, so its estimate is too rough to be held to the tolerance.
        assert found.verdict != "fail", recorded.recording
        assert world == "mjx" or abs(found.difference) < found.tolerance, recorded.recording


@slow
def test_a_controller_that_slides_along_walls_is_caught_by_the_check():
    slider = recordings.recorded_sets(recruit.TASK, None)[-1]
    assert recordings.check(recruit.TASK, slider, "kinematic", None).low > 0.15


@slow
def test_the_study_answers_and_its_runs_go_on_by_themselves(tmp_path, capsys):
    sizes = {"seeds": 2, "compass_seeds": 2, "population": 8, "generations": 2}
    page = recruit.study(
        tmp_path / "s", physics_generations=1, test_episodes=20, **sizes
    ).read_text()
    assert page.count("<li>") == 5 and "data:image/gif" in page and " of 2 communicate" in page
    found = jaxcoevo.status(tmp_path / "s")
    assert (found.state, found.done) == ("finished", 5) and "study recruit" in found.command

    assert main(f"export {tmp_path / 's/signal'} --seed 1 --out {tmp_path / 'g.npy'}".split()) == 0
    words = f"evolve --out {tmp_path / 'on'} --generations"
    assert main(f"{words} 1 --task recruit --from {tmp_path / 'g.npy'} --population 8".split()) == 0
    assert main(f"{words} 2".split()) == 0
    with pytest.raises(InputError, match="signal_delay can have no effect"):
        experiments.evolve("recruit", tmp_path / "no", task={"muted": True, "signal_delay": 3})
    capsys.readouterr()
    assert main(f"evaluate {tmp_path / 'on'} --episodes 20 --mute --json".split()) == 0
    assert len(json.loads(capsys.readouterr().out)["on_food"]) == 2
