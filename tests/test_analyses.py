"""Each analysis finds an effect that was planted, and finds none where there is none."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, homing_pair

from jaxcoevo import forage
from jaxcoevo.cli import main
from jaxcoevo.forage import Action, analysis
from jaxcoevo.forage.analysis.bench import AnalysisSettings, Bench
from jaxcoevo.forage.analysis.probe import FORK_DECISIONS, ForkWhen
from jaxcoevo.forage.analysis.running import ANALYSES
from jaxcoevo.forage.analysis.subjects import load_subjects
from jaxcoevo.forage.checkpoint import SHAPES, Ancestor, Origin
from jaxcoevo.forage.robot import SIGNAL
from jaxcoevo.report.effects import Effects

OPEN = {"rectangles": [], "food_pos": [0, 0]}
QUICK_RELEASE = {"stall": {"window": 1, "free_needed": 1}, "instincts": {"assist_growth": 0.0}}
CAUSAL = "Causal: release in the next decision"


def checkpoint(pair, seed=0, world="grid", ancestry=(), **rules):
    origin = Origin(
        world=world, rules={"base": "default", **rules}, arena=OPEN, seed=seed, ancestry=ancestry
    )
    return forage.Checkpoint(pair, origin)


def always(action, steers_by_cue=False):
    """A pair that takes one action. It may instead turn to a partner that it hears."""
    pair = forage.blank_pair()
    pair["b_out"][:, action] = 1e-3
    if steers_by_cue:
        pair["w_res"][:, SIGNAL, [Action.LEFT, Action.RIGHT]] = 1, -1
    return pair


def led(cue_matters=True):
    """A homes on the food. B circles on the spot, and may drive once it hears A to its right."""
    pair, follower = homing_pair(), always(Action.LEFT)
    follower["w_res"][:, SIGNAL, Action.FORWARD] = -cue_matters
    for name in pair:
        pair[name][1] = follower[name][1]
    return pair


def run(function, sources, **settings):
    compared = (
        {"worlds": ["grid"]} if function in (analysis.transfer_matrix, analysis.turn_bias) else {}
    )
    return function(sources, **compared | {"episodes": 256} | settings)


def sign(finding, measure, group=None):
    """+1 or -1 if the interval excludes zero, and otherwise 0."""
    low, high = finding.effects.get(measure, group).interval
    return int(low > 0) - int(high < 0)


def test_a_probe_plays_the_plain_episodes_and_its_two_arms_fork_at_one_state():
    subject = checkpoint(always(Action.FORWARD, True), **QUICK_RELEASE)
    bench = Bench(load_subjects(subject)[0], AnalysisSettings(episodes=256), seed=3)
    plain, probed = forage.evaluate(subject, episodes=256, seed=3).outcome, bench.play()
    assert_identical((plain.arrival, plain.stalls), (probed.arrival, probed.stalls))
    on, off = (bench.play(fork=ForkWhen.STALLED, cue_on=cue) for cue in (True, False))
    assert_identical(on.fork.robot, off.fork.robot)
    forked = on.fork.robot.any(axis=1)
    assert forked.mean() > 0.5 and on.fork.robot.sum(axis=1).max() == 1
    began = [arm.steps - arm.fork.decisions.sum(axis=1) for arm in (on, off)]
    assert_identical(*began)
    assert on.fork.decisions.max() == FORK_DECISIONS


def test_the_causal_test_finds_a_cue_that_frees_and_none_that_does_nothing():
    planted, deaf = (
        run(analysis.stall_release, checkpoint(always(Action.FORWARD, heeds), **QUICK_RELEASE))
        for heeds in (True, False)
    )
    assert planted.effects.get(CAUSAL).value > 70 and "at once by +" in planted.sentences[0]
    assert sign(planted, "Pooled less placebo") == 1
    assert deaf.effects.get(CAUSAL).value == 0 and sign(deaf, CAUSAL) == 0
    assert sign(deaf, "Pooled less placebo") == 0 and "was not detected" in deaf.sentences[0]


def test_without_stalls_there_is_not_enough_data():
    finding = run(analysis.stall_release, checkpoint(always(Action.LEFT)))
    assert finding.effects.get(CAUSAL) is None and "not enough data" in finding.sentences[0]
    assert set(finding.shown.iloc[:, 1]) == set(finding.table.note) == {"not enough data"}
    assert finding.table.value[0] is pd.NA


@pytest.mark.parametrize("planted", [True, False])
def test_a_robot_that_follows_the_cue_shows_in_ablations_approach_and_decisions(planted):
    # With a wide food, the partner parks well away from its centre.
    subject = checkpoint(led(planted), arena={"food_radius": 0.3})
    found = forage.analyse(subject, ["ablations", "approach", "cue"])
    assert sign(found["ablations"], "Muted: B's success") == -planted
    assert sign(found["ablations"], "No recruiting") == -planted
    assert sign(found["approach"], "Causal") == planted
    assert (sign(found["cue"], "B"), sign(found["cue"], "A")) == (planted, 0)


def test_success_levels_off_for_a_quick_pair_and_still_rises_for_a_slow_one():
    pairs = {
        "quick": checkpoint(homing_pair()),
        "slow": checkpoint(homing_pair(), grid={"stride": 0.002}),
    }
    finding = run(analysis.success_by_budget, pairs, world="grid", steps=100, reach=4)
    assert re.search(
        "levels off at [89].% .* for quick; .*still rising .* for slow", finding.sentences[0]
    )


def test_the_controls_tell_a_better_brain_from_a_better_role():
    finding = run(analysis.role_controls, checkpoint(led(False), stall={"window": 4}))
    leads = [f"{cast}: B's lead" for cast in ("As evolved", "Roles swapped", "A's brain in both")]
    assert [sign(finding, lead) for lead in leads] == [-1, 1, 0]
    assert sign(finding, "B's brain in both: change in success") == -1
    assert sign(finding, "Reversed order: change in B's lead") == 0


def test_the_order_control_finds_the_advantage_of_moving_first():
    # Two robots face the food across one gap, and only the first to move can take it.
    starts = forage.Pose(*np.float32([[-0.1, 0.1], [0, 0], [0, np.pi]]))
    rules = {
        "grid": {"take_turns": True, "partner_clearance": 0.18},
        "arena": {"food_radius": 0.09},
    }
    task, arena = forage.make_task("grid", rules), forage.load_arena(OPEN)
    for reverse in (False, True):
        changed = task.change(arena={"reverse_order": reverse})
        episode = changed.reset(forage.episode_keys(0, 1)[0], arena, 1, starts)
        assert changed.step(episode, np.zeros(2, int)).outcome.arrival.argmax() == reverse


def test_turn_bias_is_found_in_the_robot_that_has_it():
    pair = homing_pair()
    pair["b_out"][1, Action.RIGHT] = 100
    finding = run(analysis.turn_bias, checkpoint(pair))
    assert sign(finding, "Right bias of A: in grid") == 0
    assert finding.effects.get("Right bias of B: in grid").value == 100
    assert finding.effects.get("Run of turns of B: in grid").value == 500
    assert finding.effects.get("Run of turns of A: in grid").value < 10


def test_transfer_finds_a_mirrored_pair_and_a_better_lineage():
    mirror = {"grid": {"left_turn_degrees": -20.0}}
    root = [Ancestor(weights="", seed=seed, from_scratch=True) for seed in range(3)]
    groups = {
        "from physics": checkpoint(homing_pair(), world="planar", **mirror),
        "unknown": checkpoint(always(Action.LEFT), ancestry=None),
        "other rules": checkpoint(homing_pair(), senses={"muted": True}),
        "scratch": [checkpoint(led(False), seed) for seed in range(3)],
        "better": [checkpoint(homing_pair(), 9, ancestry=[each]) for each in root],
        "same": [checkpoint(led(False), 9, ancestry=[each]) for each in root],
    }
    finding = run(analysis.transfer_matrix, groups, world="grid")
    assert finding.effects.get("Gain from the fix in grid", "from physics").value > 80
    assert finding.effects.get("Gain from the fix in grid", "scratch") is None
    assert sign(finding, "Fine-tuned less scratch in grid", "better") == 1
    assert finding.effects.get("Fine-tuned less scratch in grid", "same").value == 0


@pytest.mark.parametrize(("spin", "stable"), [(0.0, 100), (8.0, 0)])
def test_fixed_points_are_stable_unless_the_memory_is_made_to_circle(spin, stable):
    pair = always(Action.FORWARD)
    pair["w_gru"][:, [11, 12], [33, 32]] = spin, -spin
    pair["b_gru"][:, 32] = 0.1
    effects = run(analysis.controller_dynamics, checkpoint(pair)).effects
    assert effects.get("A, stalled: fixed point found, %").value > 90
    assert effects.get("A, stalled: stable, %").value == stable
    if not spin:  # half of the memory is kept at each decision
        assert effects.get("B, stalled: largest eigenvalue").value == pytest.approx(0.5)


def random_runs(count, bias=1.0):
    rng, runs = np.random.default_rng(0), []
    for seed in range(count):
        pair = {name: rng.normal(size=(2, *shape)).astype("f4") for name, shape in SHAPES.items()}
        pair["w_res"][1, :, Action.RIGHT] *= bias
        runs.append(checkpoint(pair, seed))
    return runs


def test_asymmetry_is_found_where_it_was_planted_and_nowhere_else():
    planted, even = (analysis.weight_asymmetry(random_runs(32, bias)).table for bias in (1.5, 1))
    found = set(planted.measure[planted.p_corrected.fillna(1) < 0.05])
    assert {"w_res, right"} <= found <= {"w_res, right", "w_res, whole"}
    assert even.p_corrected.min() > 0.05 and (even.p_corrected >= even.p).all()


def test_opposite_asymmetries_are_not_hidden_by_pooling():
    groups = {"more": random_runs(12, 3), "less": random_runs(24, 1 / 3)[12:]}
    assert "Within more they do differ" in analysis.weight_asymmetry(groups).sentences[0]


def test_one_run_and_its_descendants_give_no_p_value():
    (first,) = random_runs(1)
    recorded = [checkpoint(run.pair, 5, ancestry=first.line()) for run in random_runs(4)]
    bare = [forage.Checkpoint({k: v + 0.01 * n for k, v in first.pair.items()}) for n in range(4)]
    for sources in (first, recorded, bare):
        finding = analysis.weight_asymmetry(sources)
        assert "not enough data" in finding.sentences[0] and finding.table.p.isna().all()
        assert not re.search(r"nan|p [=<]", finding.shown.iloc[:, 1].to_string(), re.IGNORECASE)
    assert len({subject.lineage for subject in load_subjects(random_runs(3) + bare)}) == 3


def test_the_published_read_outs_give_the_known_ratios(outside_data):
    path = outside_data / "published/readouts.json"
    later = [name for name in json.loads(path.read_text()) if re.search("v14|v15", name)]
    table = analysis.weight_asymmetry(path, exclude=later).table.set_index("measure")
    rows = table.loc[[f"The paper's statistic for {matrix}" for matrix in ("w_res", "w_out")]]
    assert rows.value.round(2).tolist() == [1.36, 1.34]
    assert rows.p.tolist() == pytest.approx([0.007, 0.24], rel=0.08)
    assert table.units["w_res, right"] == 7


def test_intervals_over_runs_cover_the_truth_and_count_a_lineage_once():
    rng = np.random.default_rng(0)
    lineages = np.tile([0, 1, 2, 3, 4, 4, 4, 4], 400)
    values = rng.normal(size=(400, 5))[:, lineages[:8]].ravel()
    readings = pd.DataFrame(
        {"measure": np.repeat(range(400), 8), "lineage": lineages, "value": values}
    )
    rows = Effects.of(
        readings.assign(group="", x=np.nan, error=0.01, episodes=100, least=-99.0, most=99.0)
    ).rows
    assert set(rows.units) == {5} and 0.92 < ((rows.low < 0) & (rows.high > 0)).mean() < 0.98


def test_the_command_writes_a_page_tables_and_figures_in_which_names_stay_text(tmp_path, capsys):
    source, out = tmp_path / "=<b>$x^$.json", tmp_path / "out"
    forage.save_checkpoint(checkpoint(led()), source)
    command = ["analyse", source, "--worlds", "grid", "--episodes", 256, "--reach", 2, "--out", out]
    assert main(list(map(str, command))) == 0
    page = re.sub('src=".*"', "", (out / "report.html").read_text())
    assert not re.search(r"\bnan\b", capsys.readouterr().out + page, re.IGNORECASE)
    assert "&lt;b&gt;" in page and "<b>" not in page
    files = {path.name for path in (out / "report_files").glob("[!.]*")}
    assert files == {f"{name}.{kind}" for name in ANALYSES for kind in ("csv", "png", "svg", "pdf")}
    assert page.count("<li>") == 5
    dynamics = pd.read_csv(out / "report_files/dynamics.csv").measure
    assert dynamics.str[:2].value_counts().to_dict() == {"A,": 12, "B,": 12}
    assert pd.read_csv(out / "report_files/cue.csv").group[0] == "'=<b>$x^$"
    assert main([*map(str, command), "--seed", "1"]) == 2  # it would replace other results
