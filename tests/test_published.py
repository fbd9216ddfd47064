"""The authors' checkpoints, against independent recordings of them."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import KEY

from jaxcoevo import forage
from jaxcoevo.forage.robot import ROBOT, Action
from jaxcoevo.forage.scene import sample_scene
from jaxcoevo.forage.senses import sense
from jaxcoevo.robots.sensing.rays import proximity
from validation.measures import describe
from validation.suite import published_sets

INPUTS = [f"input_{index}" for index in range(11)]


@pytest.fixture(scope="module")
def official(outside_data):
    return forage.load_checkpoint(outside_data / "published/social3d_v15_full_final.json")


@pytest.fixture(scope="module")
def decisions(outside_data):
    table = pd.read_csv(outside_data / "reference/decisions.csv")
    return table.sort_values(["episode", "step", "robot"])


def test_the_controller_makes_the_recorded_choices(official, decisions):
    task = forage.make_task(rules="published")
    think, choices = jax.jit(task.think), []
    for _, episode in decisions.groupby("episode"):
        memory = task.initial_memory()
        for inputs in episode[INPUTS].to_numpy(np.float32).reshape(-1, 2, 11):
            memory, choice = think(official.pair, memory, inputs)
            choices.append(choice)
    agreement = (np.ravel(choices) == decisions.choice).mean()
    print(f"{agreement:.4%} of {len(decisions)} choices")
    assert agreement >= 0.999


def test_the_senses_give_the_recorded_inputs(decisions):
    rules = forage.make_rules("published")
    scene = sample_scene(KEY, forage.load_arena(), rules.arena)
    poses = forage.Pose(
        *(decisions[c].to_numpy(np.float32).reshape(-1, 2) for c in ("x", "y", "yaw"))
    )
    previous = decisions.groupby(["episode", "robot"]).action.shift()
    signalling = (previous == Action.SIGNAL).to_numpy().reshape(-1, 2)
    inputs = jax.vmap(
        lambda pose, on: sense(
            rules.senses, scene, pose, proximity(ROBOT, scene, pose), on, np.zeros(2)
        )
    )(poses, signalling)
    close = np.abs(inputs.reshape(-1, 11) - decisions[INPUTS].to_numpy()) <= 0.001
    print(f"{close[:, :8].mean():.4%} of ray readings")
    assert close[:, :8].mean() >= 0.99
    assert close[:, 8:].mean() >= 0.999


def test_the_2d_checkpoint_scores_as_recorded_in_grid(outside_data):
    recorded = json.loads((outside_data / "reference/grid.json").read_text())["success_percent"]
    checkpoint = outside_data / "published/social2d_emergence.json"
    success = forage.evaluate(checkpoint, world="grid", episodes=4000).success
    for steps, percent in recorded.items():
        np.testing.assert_allclose(np.multiply(success[int(steps)], 100), percent, atol=4)


@pytest.mark.slow
def test_planar_plays_the_3d_checkpoints_as_recorded(outside_data):
    for recorded in published_sets(outside_data):
        found = recorded.check("planar", repeats=16)
        assert "fail" not in {each.verdict for each in found}, describe(found)
        success = [each for each in found if each.measure.startswith("success")]
        assert all(abs(each.difference) <= each.tolerance for each in success), describe(found)


@pytest.mark.slow
def test_mjx_plays_the_official_checkpoint_as_recorded(outside_data):
    sets = {each.recording.stem: each for each in published_sets(outside_data)}
    found = sets["v15_n_shape"].check("mjx", repeats=1)
    assert "fail" not in {each.verdict for each in found}, describe(found)
