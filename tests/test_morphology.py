"""Bodies, their rollouts, the information fitness, and the morphology study."""

from pathlib import Path

import jax
import mujoco
import numpy as np
import pandas as pd
import pytest
from helpers import KEY, figures_of

from jaxcoevo import InputError, morphology
from jaxcoevo.cli import main
from jaxcoevo.inputs import parse, read_toml
from jaxcoevo.morphology import KINDS, Body, Limb, classifier, search, tasks
from jaxcoevo.morphology.body import unpack
from jaxcoevo.morphology.graphs import Samples, graph_of
from jaxcoevo.morphology.primitives import signals
from jaxcoevo.morphology.replication.settings import StudyConfig

WALKER = KINDS["walker2d"]


def chain(joints, kind=WALKER, gear=70):
    return Body(
        kind, tuple(Limb(max(k - 1, 0), 0.4, 0, 0, 0.05, 1, 0, 50, gear) for k in range(joints + 1))
    )


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_mutant_is_a_valid_model_within_the_published_ranges(kind, tmp_path):
    rng, sizes = np.random.default_rng(0), set()
    for index in range(150):
        if index % 50 == 0:
            body = morphology.random_body(rng, kind)
        body = morphology.mutate(rng, body)
        model = mujoco.MjModel.from_xml_string(morphology.to_mjcf(body))
        assert model.nu == body.joints and body.is_sound() and unpack(kind, body.packed()) == body
        for limb in body.limbs:
            for name in ("radius", "limit", "gear"):
                assert getattr(kind, name)[0] <= getattr(limb, name) <= getattr(kind, name)[1]
            assert (np.abs(limb.extent) <= 0.75 * np.array(kind.axes)).all()
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        origins = np.array([data.body(f"limb_{k}").xpos for k in range(len(body.limbs))])
        np.testing.assert_allclose(origins - origins[0], body.ends()[:, 0], atol=1e-4)
        assert kind.is_arm or data.ncon == 0
        sizes.add(len(body.limbs))
    assert kind.limbs[0] <= min(sizes) < max(sizes) <= kind.limbs[1]
    (tmp_path / "body.json").write_text(body.to_json())
    assert morphology.load_body(tmp_path / "body.json") == body
    (tmp_path / "body.json").write_text(body.to_json().replace("radius", "raduis"))
    with pytest.raises(InputError, match="did you mean 'radius'"):
        morphology.load_body(tmp_path / "body.json")


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_rollouts_end_where_stepping_by_hand_does(kind):
    rng = np.random.default_rng(1)
    body, hills = morphology.random_body(rng, kind), morphology.random_hills(rng, kind)
    chosen = rng.integers(4, size=(2, body.joints))[[0, 1, 0]]
    played, model = (
        morphology.simulate(body, chosen, hills),
        morphology.model.make_spec(body, hills).compile(),
    )
    for episode, row in enumerate(chosen):
        data = mujoco.MjData(model)
        for actions in signals(kind)[row].T:
            data.ctrl = actions
            mujoco.mj_step(model, data)
        mujoco.mj_kinematics(model, data)
        last = data.body("box_1" if kind.name == "push" else f"limb_{body.joints}").xpos
        np.testing.assert_allclose(played.ends[episode, -1], last, atol=1e-6)
    assert not played.unstable.any() and (hills is None or hills.max() == pytest.approx(kind.peak))


def estimate(bodies, ends, chosen, epochs):
    graphs = jax.tree.map(lambda *leaves: np.stack(leaves), *map(graph_of, bodies))
    samples, rng = Samples(graphs, ends, chosen, WALKER, WALKER.noise), np.random.default_rng(0)
    learner = classifier.train(rng, classifier.new_learner(KEY), samples, epochs)
    return classifier.information(rng, learner, samples)


def test_the_estimate_is_the_known_information_of_toy_data_and_compiles_once():
    """Each body's limbs end at one of four places, which tell the truth with some chance."""
    rng, truths = np.random.default_rng(0), np.array([1.0, 0.7, 0.25])
    chosen = rng.integers(4, size=(3, 1500, 9), dtype=np.int32)
    lies = rng.integers(1, 4, chosen.shape) * (rng.random(chosen.shape) > truths[:, None, None])
    ends = np.zeros((3, 1500, 10, 3))
    ends[:, :, 1:] = np.array([[1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -1]])[(chosen + lies) % 4]
    found = estimate([chain(2, gear=50), chain(3, gear=70), chain(4, gear=90)], ends, chosen, 6)
    wrong = 1 - truths + 1e-12
    np.testing.assert_allclose(
        found, np.log(4) + truths * np.log(truths) + wrong * np.log(wrong / 3), atol=0.05
    )
    estimate([chain(9)], ends[:1, :7], chosen[:1, :7], 1)
    assert classifier.train_step._cache_size() == 1


def test_a_body_whose_joints_cannot_move_scores_about_zero():
    bodies, chosen = (
        [chain(3, gear=0), chain(3)],
        np.random.default_rng(0).integers(4, size=(2, 256, 9), dtype=np.int32),
    )
    ends = np.zeros((2, 256, 10, 3))
    for index, body in enumerate(bodies):
        ends[index, :, :4] = morphology.simulate(body, chosen[index, :, :3]).ends
    limp, lively = estimate(bodies, ends, chosen, 25)
    assert abs(limp) < 0.04 and lively > 0.2


def test_an_unstable_body_ranks_worst_is_counted_and_leaves_no_log(monkeypatch, tmp_path, capfd):
    bodies = iter([chain(3, gear=1e12), chain(3), chain(3, gear=0)])
    monkeypatch.setattr(search, "random_body", lambda rng, kind: next(bodies))
    monkeypatch.chdir(tmp_path)
    process = search.Search(StudyConfig(population=3, episodes=4), "distance")
    state, metrics = process.advance(process.start([0]))
    assert np.argsort(state.archive.fitness[0]).tolist() == [0, 2, 1]
    assert metrics["non_finite_episodes"] == 4 and state.archive.fitness[0, 0] == -np.inf
    assert not [*tmp_path.iterdir()] and capfd.readouterr() == ("", "")


def test_parents_are_the_best_and_then_the_top_six_percent():
    rng = np.random.default_rng(0)
    assert search.choose_parents(rng, -np.arange(99.0), 24).tolist() == list(range(24))
    parents = search.choose_parents(rng, -np.arange(200.0), 400)
    assert parents[:3].tolist() == [0, 1, 2] and set(parents) == set(range(12))


def test_the_switches_and_resets_act_on_the_fitness():
    def first(generations=1, **settings):
        config = StudyConfig(
            kind="reach", population=4, mutants=2, episodes=8, epochs=2, **settings
        )
        process = search.Search(config, "tame")
        state = process.start([0])
        for _ in range(generations):
            state, _ = process.advance(state)
        return state

    usual, plain = first(), first(joint_correction=False)
    joints = np.array([unpack(KINDS["reach"], packed).joints for packed in usual.archive.packed[0]])
    np.testing.assert_allclose(usual.archive.fitness, np.log(joints) ** 0.4 * plain.archive.fitness)
    assert (first(state_noise=False).archive.fitness != usual.archive.fitness).all()
    steps = [int(first(n, reset_every=2).learner.optimiser[0].count[0]) for n in (3, 4)]
    assert steps == [6, 2]


@pytest.mark.parametrize(
    ("kind", "goal", "readings", "expected"),
    [
        ("walker2d", [-1, 0, 0], [3, 0, 5], (-3, False)),
        ("walker2d", [0, 0, 1], [3, 0, -5], (-2, False)),
        ("walker3d", [0, 1, 0], [0, 40, 0], (10, False)),
        ("reach", [1, 0, 0], [1, 0.5, 0.15], (-0.5, False)),
        ("reach", [1, 0, 0], [1, 0.05, 0.15], (100, True)),
        ("push", [0, -1, 1], [1, 1, 0, 9, 9, 0, 1, -1, 0], (-2, False)),
    ],
)
def test_rewards_are_the_published_ones(kind, goal, readings, expected):
    paid = tasks.reward(KINDS[kind], *map(jax.numpy.float32, (goal, readings)))
    assert tuple(value.item() for value in paid) == expected


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("scripts/morphology/*")), ids=lambda p: p.stem
)
def test_the_published_configs_have_the_published_size(path):
    assert parse(StudyConfig, read_toml(path)).bodies == 1464


@pytest.mark.slow
def test_the_study_resumes_exactly_trains_controllers_and_reports(tmp_path, capsys):
    small = {"kind": "reach", "seeds": 1, "population": 6, "mutants": 3, "episodes": 8, "epochs": 2}
    small |= {"generations": 3, "ranking_epochs": 2, "methods": ["tame"], "ppo": {"steps": 200_000}}

    def stop(rows):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        morphology.study(tmp_path, callback=stop, **small)
    page = morphology.study(tmp_path, **small).read_text()
    process = search.Search(StudyConfig(**small), "tame")
    state = process.start([0])
    for _ in range(3):
        state, _ = process.advance(state)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "tame/bodies.csv").fitness, state.archive.fitness[0], rtol=1e-6
    )
    assert figures_of(tmp_path) == {"comparison", "fitness", "bodies"} and "data:image/gif" in page
    at_rest = morphology.load_body(tmp_path / "tame").ends()[-1, 1, :2]
    idle = -400 * np.linalg.norm(at_rest - [1, 0])  # to the middle of the targets
    assert pd.read_csv(tmp_path / "tasks.csv")["return"].item() > 0.75 * idle

    assert main(["export", str(tmp_path / "tame"), "--out", str(tmp_path / "arm.xml")]) == 0
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "arm.xml")).nu >= 2
