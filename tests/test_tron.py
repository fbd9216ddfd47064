"""Tron against its plain version, its programs, training sets, and its study."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import plain_tron as plain
import pytest
from helpers import KEY, figures_of, results

import jaxcoevo
from jaxcoevo import InputError, evolve, tron
from jaxcoevo.arrays import stack, take
from jaxcoevo.cli import main
from jaxcoevo.tron.machine import STACK, compile_program, run
from jaxcoevo.tron.program import from_tree, to_tree

ROBOT = tron.from_text(tron.ROBOT_510006)


@pytest.fixture(scope="module")
def programs():
    """Random programs, and children of those with the robot, which live for longer."""
    random = tron.random_programs(KEY, 60)
    cross = jax.jit(jax.vmap(tron.crossover, (0, None, 0)))
    robot = jax.tree.map(jnp.asarray, ROBOT)
    both = jax.device_get([random, cross(jax.random.split(KEY, 60), robot, random)])
    return [ROBOT, *(take(each, index) for index in range(60) for each in both)]


@pytest.mark.parametrize("width", [48, 256])
def test_games_agree_move_for_move_with_the_plain_version(width, programs):
    rivals, outcomes, steps = [ROBOT, programs[5], programs[6]], set(), 0
    table = tron.tournament(*(take(stack(each), None) for each in (programs, rivals)), width)[0]
    for index, program in enumerate(programs):
        rival = rivals[index % 3]
        points, trajectory = plain.play([to_tree(program), to_tree(rival)], width)
        ended, ours = jax.device_get(tron.record(program, rival, width))
        np.testing.assert_array_equal(ours[: ended.steps + 1], trajectory)
        assert ended.points == table[index, index % 3] == points
        outcomes, steps = outcomes | {points}, steps + len(trajectory)
    assert outcomes == {0, 0.5, 1} and steps > 40 * width


def test_the_sensors_run_clockwise_wrap_and_read_nothing_as_zero():
    start = tron.reset(16)  # the riders are at x = 6 and 10
    assert (16 * tron.observe(start, 0)).tolist() == [0, 0, 13, 0, 0, 0, 5, 0]
    turned = tron.step(start, [1, 0])
    assert (16 * tron.observe(turned, 0)).tolist() == [14, 0, 0, 0, 16, 0, 0, 0]
    met = tron.step(tron.step(start, [1, -1]), [0, 0])
    assert (met.points, met.steps) == (0.5, 2)
    chex.assert_trees_all_equal(tron.step(met, [1, 1]), met)


@jax.jit
@chex.assert_max_traces(n=1)
def turn_of(program, sensors):
    return run(compile_program(program), sensors, jnp.zeros(STACK))[0]


@pytest.mark.parametrize(
    ("text", "sensors", "turn"),
    [
        (tron.ROBOT_510006, {"A": 0.9}, 0),
        (tron.ROBOT_510006, {"A": 0.95, "F": 0.5}, -1),
        (tron.ROBOT_510006, {"A": 0.95, "F": 0.95, "C": 0.3, "G": 0.3}, 1),
        (tron.ROBOT_510006, {"A": 0.95, "F": 0.95, "C": 0.4, "G": 0.3}, -1),
        ("RIGHT + LEFT", {}, 1),
        ("IFLTE(A / B, 0.99, LEFT, RIGHT)", {"A": 0.2}, 1),
        ("IFLTE(0.5 - IFLTE(A, B, LEFT, C), 0.3, RIGHT, D)", {"A": 1, "C": 0.25}, 1),
    ],
)
def test_programs_turn_as_their_words_say(text, sensors, turn):
    assert (
        turn_of(tron.from_text(text), np.float32([sensors.get(s, 0) for s in "ABCDEFGH"])) == turn
    )


def test_bred_programs_are_trees_within_the_limit_and_survive_their_text(programs, tmp_path):
    def breed(population, key):
        mates = take(population, jax.random.permutation(key, len(programs)))
        children = jax.vmap(tron.crossover)(jax.random.split(key, len(programs)), population, mates)
        return take(children, jnp.argsort(-children.length)[jnp.arange(len(programs)) // 2]), None

    bred = jax.device_get(jax.lax.scan(breed, stack(programs), jax.random.split(KEY, 12))[0])
    assert 450 < bred.length.max() <= 512
    for program in [*programs, *(take(bred, index) for index in range(0, 120, 6))]:
        chex.assert_trees_all_equal(from_tree(to_tree(program)), program)
        tron.save_program(program, tmp_path / "program.json")
        chex.assert_trees_all_equal(tron.load_program(tmp_path / "program.json"), (program, 256))


@pytest.mark.parametrize(
    "text",
    ["", "A +", "Z", "IFLTE(A, B)", "print('x')", "A ** 2", "1e99", "A" + "+A" * 300, "(" * 999],
)
def test_text_that_is_no_program_is_refused(text):
    with pytest.raises(InputError):
        tron.from_text(text)


def test_reused_results_are_those_of_the_games_and_fixed_trainers_stay(programs):
    search = evolve.TrainingSet(40, 6, 20, tron.crossover)
    params = evolve.TrainerParams(20, 20, fixed=stack([ROBOT]))
    state = evolve.initial_state(search, params, jnp.arange(1), take(stack(programs[1:47]), None))
    score, reused = tron.TronScorer(48), []

    def checked(genomes, trial):
        company = trial.company
        afresh = score(
            genomes, trial.replace(company=company.replace(known=company.known * jnp.nan))
        )
        chex.assert_trees_all_equal(score(genomes, trial).objectives, afresh.objectives)
        chex.assert_trees_all_equal(take(company.trainers, (0, 0)), ROBOT)
        reused.append(int(jnp.isfinite(company.known).sum()))
        return afresh

    for _ in range(8):
        state, _ = evolve.next_generation(search, params, checked, state)
    assert reused[:2] == [0, 20] and max(reused) > 20
    lied_to = tron.tournament(
        state.search.population, state.search.company.trainers, 48, jnp.full((1, 40, 7), 9.0)
    )
    assert (lied_to == 9).all()


@pytest.mark.slow
def test_the_study_improves_extends_exactly_and_reports(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("jaxcoevo.tron.animation._FRAMES", 5)
    groups = {"A": {"trainers": 20}, "C": {"trainers": 20, "fixed": 12}}
    small = {
        "population": 300,
        "seeds": 2,
        "frozen_runs": 2,
        "frozen_generations": 25,
        "groups": groups,
    }
    tron.study(tmp_path / "parts", generations=7, methods=["C"], **small)
    page = tron.study(tmp_path / "parts", generations=20, methods=["A", "C"], **small).read_text()
    tron.study(tmp_path / "whole", generations=20, methods=["C"], **small)
    assert results(tmp_path / "parts/C") == results(tmp_path / "whole/C")
    tables = jaxcoevo.load_results(tmp_path / "parts")
    assert (
        tables["final"].score.mean()
        > tables["metrics"].query("generation == 0").score.mean() + 0.15
    )
    assert figures_of(tmp_path / "parts") >= {"comparison", "score"}
    assert "Group C" in page and "data:image/gif" in page
    assert main(["replay", str(tmp_path / "parts/A"), "--out", str(tmp_path / "game.mp4")]) == 0
    assert "Against robot 510006: blue" in capsys.readouterr().out
