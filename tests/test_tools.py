"""The daily tools: `status`, `compare`, `trace`, and the genomes that a run keeps."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, homing_pair, results

import jaxcoevo
import jaxcoevo.evolve
from jaxcoevo import InputError, forage
from jaxcoevo.cli import main
from jaxcoevo.experiments import traces
from jaxcoevo.forage.checkpoint import Origin
from jaxcoevo.report.comparisons import differences

SMALL = {"world": "grid", "population": 8, "champion_rounds": 1, "seeds": 2}
TESTS = {"steps": 80, "episodes": 64}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return forage.evolve(
        tmp_path_factory.mktemp("=tools"), generations=5, keep_every=2, **SMALL
    ).folder


def stop_at(generation, seen=lambda: None):
    def callback(rows):
        if rows.generation[0] + 1 == generation:
            seen()
            raise KeyboardInterrupt

    return callback


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    folder, states = tmp_path_factory.mktemp("tools") / "it's stopped", []
    watch = stop_at(3, lambda: states.append(jaxcoevo.status(folder).state))
    with pytest.raises(KeyboardInterrupt):
        forage.evolve(folder, generations=5, keep_every=2, callback=watch, **SMALL)
    assert states == ["running"]
    return folder


def test_status_gives_the_command_that_finishes_a_stopped_run(run, stopped, tmp_path):
    found = jaxcoevo.status(folder := shutil.copytree(stopped, tmp_path / stopped.name))
    assert (found.state, found.done, found.total, found.seeds) == ("stopped", 3, 5, 2)
    assert main(shlex.split(found.command)[1:]) == 0
    assert jaxcoevo.status(folder).state == "finished" and results(folder) == results(run)
    assert_identical(
        *([c.pair for c in forage.load_checkpoints(f, generation="all")] for f in (folder, run))
    )


def test_status_follows_a_sweep_as_it_is_made_and_extended(tmp_path):
    sizes = SMALL | {"generations": 2, "test_steps": 80, "test_episodes": 64}
    with pytest.raises(KeyboardInterrupt):
        forage.sweep(tmp_path, vary={"ga.mutation_std": [0.1, 0.2]}, callback=stop_at(1), **sizes)
    found = jaxcoevo.status(tmp_path)
    assert (found.state, found.done, found.total, found.runs[0].done) == ("stopped", 0, 2, 1)
    assert jaxcoevo.status(found.runs[0].folder).command == found.command
    assert len(forage.evaluate_many(tmp_path, **TESTS)) == 1
    assert main(shlex.split(found.command)[1:]) == 0
    assert jaxcoevo.status(tmp_path).state == "finished"
    assert len(jaxcoevo.compare(tmp_path, **TESTS).table) == 4
    assert forage.trace(tmp_path, steps=80).run.nunique() == 2
    with pytest.raises(KeyboardInterrupt):
        forage.sweep(tmp_path, generations=4, callback=stop_at(3))
    assert [(run.done, run.total) for run in jaxcoevo.status(tmp_path).runs] == [(3, 4), (2, 4)]


def test_status_imports_nothing_slow_and_writes_nothing(stopped):
    script = (
        "import sys; from jaxcoevo.cli import main; main(['status', sys.argv[1], '--json']); "
        "assert not {'jax', 'pandas', 'scipy', 'matplotlib'} & sys.modules.keys()"
    )
    before = {path: path.stat().st_mtime_ns for path in stopped.rglob("*")}
    printed = subprocess.run(
        [sys.executable, "-c", script, stopped], capture_output=True, check=True
    )
    assert json.loads(printed.stdout)["done"] == 3
    assert {path: path.stat().st_mtime_ns for path in stopped.rglob("*")} == before


def test_keeping_changes_no_result_and_keeps_each_generations_best(run, stopped, tmp_path):
    forage.evolve(tmp_path, generations=4, keep_every=0, **SMALL)
    best = forage.load_checkpoints(tmp_path, champion="all", best=1)
    kept = forage.load_checkpoints(run, champion="all", generation=4)
    assert_identical([each.pair for each in best], [each.pair for each in kept])
    assert results(forage.evolve(tmp_path, generations=5).folder) == results(run)
    assert not (tmp_path / "kept").exists()
    for folder, expected in ((run, [1, 2, 4, 5]), (stopped, [1, 2, 3])):
        found = forage.load_checkpoints(folder, champion=1, generation="all")
        assert [each.origin.generation for each in found] == expected
    with pytest.raises(InputError, match="nearest that it has: 2 and 4"):
        forage.load_checkpoints(run, generation=3)


def test_the_last_population_holds_the_champion_and_exports(run, tmp_path):
    members = forage.load_checkpoints(run, champion=1, best="all")
    assert [each.origin.rank for each in members] == [*range(1, 9)]
    champion = forage.load_checkpoint(run, 1).pair["w_gru"]
    assert any(np.array_equal(each.pair["w_gru"], champion) for each in members)
    assert main(f"export {run} --seed all --best 2 --out {tmp_path}".split()) == 0
    exported = forage.load_checkpoint(tmp_path / "seed_1_generation_5_rank_2.json")
    assert_identical(exported.pair, members[1].pair)
    assert len([*tmp_path.iterdir()]) == 4


def test_many_pairs_get_the_scores_that_evaluate_gives_each(run, tmp_path):
    table = forage.evaluate_many(
        run, tmp_path / "all.csv", champion="all", generation="all", steps=[40, 80], episodes=64
    )
    assert len(table) == 2 * 4 * 2 and pd.read_csv(tmp_path / "all.csv").run[0] == f"'{run.name}"
    (pair,) = forage.load_checkpoints(run, champion=1, generation=2)
    alone = forage.evaluate(pair, steps=[40, 80], episodes=64)
    rows = table[(table.seed == 1) & (table.generation == 2)]
    assert rows[["success_a", "success_b"]].to_numpy().tolist() == [*alone.success.values()]
    assert rows.fitness.iloc[1] == pytest.approx(alone.outcome.fitness.total.mean(), rel=1e-4)


def test_compare_finds_a_planted_difference_and_none_between_equals(run, tmp_path):
    for seed in range(2):
        origin = Origin(world="grid", rules="default", seed=seed)
        forage.save_checkpoint(forage.Checkpoint(homing_pair(), origin), tmp_path / f"{seed}.json")
    groups = {"evolved": run, "=<b>homing": sorted(tmp_path.glob("*.json")), "same": run}
    found = jaxcoevo.compare(
        groups, out=tmp_path / "page.html", arena={"rectangles": [], "food_pos": [0, 0]}, **TESTS
    )
    planted, same = found.differences.query("measure == 'success'").itertuples()
    assert planted.difference > 50 and planted.paired_seeds == 2 and same.difference == 0
    assert planted.low > 0 and not same.detected and "was not detected" in found.findings[1]
    assert "<b>" not in (tmp_path / "page.html").read_text()
    assert "'=<b>homing" in (tmp_path / "page_files/comparison.csv").read_text()


@pytest.mark.parametrize(
    ("ours", "theirs"), [(range(8), range(8)), (range(4), range(4, 16)), (range(8), range(4, 14))]
)
def test_intervals_cover_zero_however_the_seeds_overlap_and_detect_the_size_that_they_name(
    ours, theirs
):
    rng, found = np.random.default_rng(0), []
    for _ in range(400):
        of_seed = rng.normal(size=16)
        first, second = (
            pd.Series(of_seed[seeds] + 0.5 * rng.normal(size=len(seeds)), seeds)
            for seeds in (ours, theirs)
        )
        found += differences({"a": first, "b": second}, [("a", "b")])
    values, sizes = np.transpose([(each.estimate.value, each.detectable) for each in found])
    reach = np.array([each.estimate.interval[1] for each in found]) - values
    assert 0.92 <= (abs(values) < reach).mean() <= 0.98
    assert 0.7 < (values + sizes.mean() > reach).mean() < 0.87


def test_a_trace_has_evaluates_episodes_and_is_the_same_in_pieces(tmp_path, monkeypatch):
    conditions = {"world": "grid", "steps": 80, "episodes": 64}
    table, outcome = (
        forage.trace("champion", **conditions),
        forage.evaluate("champion", **conditions).outcome,
    )
    episodes = table.groupby(["episode", "robot"])
    np.testing.assert_allclose(episodes.reward.sum().unstack(), outcome.returns, rtol=1e-4, atol=1)
    assert episodes.step.last().unstack().A.tolist() == outcome.steps.tolist()
    assert table.action.isna().sum() == 2 * 64 and outcome.steps.min() < 80
    decided = table.dropna(subset="action")
    plain = decided[decided.sense_signal == 0]  # where no reflex acts
    assert ("logit_" + plain.choice == plain.filter(like="logit_").idxmax(axis=1)).all()
    assert set(decided.action[decided.action != decided.choice]) == {"signal"}  # the instincts
    monkeypatch.setattr(traces, "_PIECE", 2 * 80 * 10)
    for name, read in (("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet)) * 2:
        assert forage.trace("champion", tmp_path / name, **conditions) == len(table)
        pd.testing.assert_frame_equal(read(tmp_path / name), table, check_dtype=False)
    (tmp_path / "t.csv").write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        forage.trace("champion", tmp_path / "t.csv", **conditions)


@pytest.mark.parametrize("stored", ["format_1", "format_2"])
def test_the_tools_read_stored_runs(stored, run):
    folder = Path(__file__).parent / "stored" / stored
    assert jaxcoevo.status(folder).state == "finished"
    assert len(forage.evaluate_many(folder, champion=0, best="all", **TESTS)) == 2
    assert forage.trace(folder, champion=0, generation="all", steps=80).generation.unique() == [2]
    assert jaxcoevo.compare(folder, run, **TESTS).table.condition[0] == stored


def test_a_summed_fitness_counts_each_decision_once():
    def climb(before, after):
        return (after.pose.y - before.pose.y).sum() + 1

    def rest(episode):
        return -episode.pose.y.sum() - episode.decisions

    task, start = forage.make_task("grid"), forage.load_arena()
    scorer = forage.make_scorer(task, [start], fitness=forage.Summed(climb, rest))
    pairs = jax.tree.map(lambda leaf: leaf[None, None], homing_pair())
    trial = jaxcoevo.evolve.Trial(
        jax.random.split(jax.random.key(0), 1), jnp.int32(0), jnp.array(False)
    )
    scores = scorer(pairs, trial)
    key = jax.random.fold_in(trial.keys[0], 0)
    begun = jax.jit(
        jax.vmap(
            lambda i: jax.device_put(scorer).begin(jax.random.fold_in(key, i), i, 1, trial).pose.y
        )
    )
    assert scores.metrics["episode_steps"] < scorer.env.episode_steps  # some ended early
    expected = -begun(np.arange(scorer.episodes)).sum(axis=1).mean()
    np.testing.assert_allclose(scores.fitness, expected, atol=1e-3)


@pytest.mark.slow
def test_a_run_with_a_users_objects_is_known_again_kept_and_analysed(tmp_path):
    def fitness(weight):
        return forage.Summed(lambda before, after: weight * after.pose.y.sum())

    own = {"controller": nn.GRUCell(5)}
    forage.evolve(tmp_path, generations=2, fitness=fitness(1), shared_brain=True, **own, **SMALL)
    with pytest.raises(InputError, match="whose code or values have changed"):
        forage.evolve(tmp_path, fitness=fitness(2), **own)
    assert "controller=..., fitness=..." in jaxcoevo.status(tmp_path).command
    assert len(forage.evaluate_many(tmp_path, best=3, **own, **TESTS)) == 3
    found = forage.analyse(tmp_path, ["dynamics", "transfer"], worlds=["grid"], **own, **TESTS)
    assert found["dynamics"].effects.get("B, free: fixed point found, %").value > 50
