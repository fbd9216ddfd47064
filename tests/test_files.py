"""Checkpoints, configs and start poses, as people really save them."""

import json

import numpy as np
import pytest
from helpers import arena, assert_identical

from jaxcoevo import InputError, forage
from jaxcoevo.forage.checkpoint import Origin
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.forage.commands.settings import EvolveConfig
from jaxcoevo.forage.rules import DEFAULT, PUBLISHED_2D, PUBLISHED_3D
from jaxcoevo.robots.starts import load_starts


def test_the_rule_sets_are_values_of_one_type():
    assert forage.make_rules("default", "grid") == forage.make_rules("default", "mjx") == DEFAULT
    assert forage.make_rules("published", "grid") == PUBLISHED_2D
    assert forage.make_rules("published", "planar") == PUBLISHED_3D
    assert type(DEFAULT) is type(PUBLISHED_2D) is type(PUBLISHED_3D)


def test_a_checkpoint_keeps_its_weights_and_carries_its_changes_to_another_world(pair, tmp_path):
    rules = {
        "base": "published",
        "senses": {"signal_length": 0.2},
        "network": {"social_boost": 1.0},
    }
    origin = Origin(world="grid", rules=rules, seed=3)
    forage.save_checkpoint(forage.Checkpoint(pair, origin), tmp_path / "pair.json")
    loaded = forage.load_checkpoint(tmp_path / "pair.json")
    assert_identical(loaded.pair, pair)
    assert (loaded.origin.world, loaded.origin.rules) == ("grid", rules)
    assert "senses" in loaded.caveat()
    data = json.loads((tmp_path / "pair.json").read_text())
    assert list(data) == ["brain_a", "brain_b", "type", "agents", "jaxcoevo", "left_bias"]
    with pytest.raises(TypeError):  # as the authors' viewer does if it takes this for a vehicle
        0.0 + data["left_bias"]


def test_the_authors_single_brain_without_w_res_serves_both_robots(pair, tmp_path):
    brain = {name: weights[0].tolist() for name, weights in pair.items() if name != "w_res"}
    (tmp_path / "old.json").write_text(json.dumps(brain | {"type": "gru", "agents": 2}))
    loaded = forage.load_checkpoint(tmp_path / "old.json")
    np.testing.assert_array_equal(loaded.pair["w_gru"][1], pair["w_gru"][0])
    assert not loaded.pair["w_res"].any()
    assert loaded.origin.rules == {"base": "published"} and loaded.caveat() is None


def test_the_authors_mlp_is_read_and_their_braitenberg_file_is_explained(tmp_path):
    brain = {name: w[0].tolist() for name, w in forage.blank_pair(forage.MLPController()).items()}
    brain["w1"][9][3], brain["w2"][3][2], brain["b2"][1] = 1.0, 2.0, 0.5
    (tmp_path / "mlp.json").write_text(json.dumps({"brain_a": brain, "brain_b": brain}))
    loaded = forage.load_checkpoint(tmp_path / "mlp.json")
    task, odour = forage.make_task(controller=loaded.network()), np.outer([1, -1], np.eye(11)[9])
    assert task.think(loaded.pair, task.initial_memory(), odour)[1].tolist() == [2, 1]
    (tmp_path / "wheels.json").write_text('{"encoding": "braitenberg", "left_weights": []}')
    with pytest.raises(InputError, match="name braitenberg"):
        forage.load_checkpoint(tmp_path / "wheels.json")


def test_saving_refuses_another_shape_and_someone_elses_file(pair, tmp_path):
    with pytest.raises(InputError, match="do not fit the controller"):
        forage.Checkpoint(pair | {"b_gru": np.zeros((2, 96))}).to_json()
    (tmp_path / "theirs.json").write_text("{}")
    with pytest.raises(InputError, match="exists"):
        forage.save_checkpoint(forage.Checkpoint(pair), tmp_path / "theirs.json")
    assert (tmp_path / "theirs.json").read_text() == "{}"


def test_options_win_over_a_config_whose_paths_are_relative_to_it(checkpoint_file, tmp_path):
    (tmp_path / "open.json").write_text('{"rectangles": [], "food_pos": [0, 0]}')
    (tmp_path / "run.toml").write_text(
        'seeds = 2\nfrom = "pair.json"\narenas = ["open.json", "u_shape"]\n'
        "[rules]\nstall.strict_release = true\n",
        encoding="utf-8-sig",
    )
    plan = plan_run(EvolveConfig.read(tmp_path / "run.toml", {"seeds": 3, "rules": "published"}))
    assert plan.task.rules == PUBLISHED_3D.change(stall={"strict_release": True})
    assert (plan.config.seeds, len(plan.start_pairs)) == (3, 1)
    assert plan.record()["arenas"][0]["food_pos"] == [0, 0]


def test_changes_without_a_base_apply_to_the_checkpoints_rules(checkpoint_file):
    plan = plan_run({"from": checkpoint_file, "rules": {"senses": {"muted": True}}})
    assert plan.task.rules == PUBLISHED_3D.change(senses={"muted": True})


def test_a_table_given_as_a_keyword_is_laid_over_the_files(tmp_path):
    (tmp_path / "run.toml").write_text('rules = "published"\nga.mutation_std = 0.05')
    keywords = {"world": "grid", "rules": {"senses": {"muted": True}}, "ga": {"parents": 40}}
    plan = plan_run(EvolveConfig.read(tmp_path / "run.toml", keywords))
    assert plan.task.rules == PUBLISHED_2D.change(senses={"muted": True})
    assert (plan.config.ga.mutation_std, plan.config.ga.parents) == (0.05, 40)


def test_the_library_takes_from_as_a_key(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json"):
        forage.evolve(tmp_path, **{"from": "absent.json"})


def test_unset_sizes_are_the_papers():
    in_2d = plan_run({"world": "grid", "rules": "published"}).record()
    assert (in_2d["population"], in_2d["ga"]["elites"], in_2d["ga"]["parents"]) == (128, 10, 25)
    assert in_2d["arenas"][0] == "paper_2d_blocks"
    small = plan_run({"population": 8}).record()["ga"]
    assert (small["elites"], small["parents"]) == (2, 6)


CLEAN = "x_a,y_a,yaw_a,x_b,y_b,yaw_b\n0.1,-0.2,3,0.4,0.5,-1.5\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").upper(),
        "Starts, as measured\n\n" + CLEAN.replace(",", ", ") + ",,,,,\n\n",
        'note,"yaw_b",y_b,x_b,yaw_a,y_a,x_a\n"a, b",-1.5,.5,4e-1,3,"-0,2",0.1,\n',
    ],
)
def test_starts_read_the_same_however_they_were_saved(text, tmp_path):
    (tmp_path / "starts.csv").write_bytes(text.encode())
    starts = load_starts(tmp_path / "starts.csv", arena())
    np.testing.assert_allclose(
        list(vars(starts).values()), [[[0.1, 0.4]], [[-0.2, 0.5]], [[3, -1.5]]]
    )
