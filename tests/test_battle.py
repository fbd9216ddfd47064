"""The Battle Domain against its plain version, its networks, and its study."""

import json

import chex
import jax
import jax.numpy as jnp
import numpy as np
import plain_battle as plain
import pytest
from helpers import KEY, figures_of, results

import jaxcoevo
from jaxcoevo import InputError, battle
from jaxcoevo.arrays import take
from jaxcoevo.battle.files import RuleSettings, network_text
from jaxcoevo.battle.game import ANGLES
from jaxcoevo.battle.network import NEURONS, matrix, think
from jaxcoevo.cli import main


@jax.jit
@chex.assert_max_traces(n=1)
def grown(mutations):
    def grow(key):
        def mutate(index, network):
            return battle.mutate(jax.random.fold_in(key, index), network, None, battle.Mutation())

        return jax.lax.fori_loop(0, mutations, mutate, battle.random_network(key))

    return jax.vmap(grow)(jax.random.split(KEY, 200))


@jax.jit
def observe_and_step(rules, state, actions):
    return battle.observe(state), battle.step(rules, state, actions)


def copied(state):
    state = jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), vars(state))
    monsters = [
        plain.Body(*values) for values in zip(*vars(state["monsters"]).values(), strict=True)
    ]
    return plain.Battle(**state | {"monsters": monsters, "bot": plain.Body(**vars(state["bot"]))})


def numbers(fight):
    bodies = [
        [b.x, b.y, np.cos(b.heading), np.sin(b.heading), b.health, b.knocked]
        for b in (fight.bot, *fight.monsters)
    ]
    counts = [fight.swing, fight.rng % 9973, fight.dealt, fight.lived, fight.steps]
    return np.hstack([np.ravel(bodies), fight.hurt, fight.struck, counts])


@pytest.mark.parametrize("swing", [0.0, np.pi / 3])
def test_every_step_agrees_with_the_plain_version(swing):
    random, rules, deaths, dealt, steps, differing = (
        np.random.default_rng(0),
        battle.Rules(swing),
        0,
        0,
        0,
        0,
    )
    for rng in random.integers(2**32, size=12, dtype=np.uint32):
        state = battle.reset(jnp.asarray(rng))
        fresh = plain.Battle(int(rng))
        fresh.spawn()
        np.testing.assert_allclose(numbers(copied(state)), numbers(fresh), atol=1e-5)
        while (reference := copied(state)).living() and reference.steps < 300:
            expected = np.array([reference.inputs(slot) for slot in range(4)], float).T
            actions = np.float32(random.normal([3 * expected[2], np.ones(4)], 0.7)).clip(-1, 1)
            inputs, state = observe_and_step(rules, state, actions)
            error = (
                (inputs - expected)[:, [m.health > 0 for m in reference.monsters]]
                .__array__()
                .copy()
            )
            error[list(ANGLES)] = (error[list(ANGLES)] + 1) % 2 - 1  # ±π are one direction
            reference.step(actions.T.tolist(), swing)
            assert np.abs(error).max() < 1e-4
            differing += not np.allclose(numbers(copied(state)), numbers(reference), atol=1e-3)
            steps += 1
        deaths, dealt = deaths + 4 - len(reference.living()), max(dealt, reference.dealt)
    assert steps > 1500 and deaths > 4 and dealt > 50  # so monsters died, and the bot did too
    # A reeling bot faces its attacker exactly, and rounding then decides which way it turns.
    assert differing <= steps / 1000


def test_a_battle_that_is_over_stays_so_and_is_scored():
    state = battle.reset(jnp.uint32(1))
    state = state.replace(monsters=state.monsters.replace(health=jnp.array([50, 20, 0, 0])))
    state = state.replace(steps=jnp.int32(1000), lived=jnp.int32(2600), dealt=jnp.int32(70))
    after = observe_and_step(battle.Rules(), state, np.ones((2, 4), np.float32))[1]
    chex.assert_trees_all_equal(after, state)
    assert battle.objectives(after).tolist() == [70, -32.5, 650]


def test_networks_grow_at_the_published_rates_and_stop_at_their_limits():
    few, many = jax.device_get([grown(20), grown(1000)])
    assert few.hidden.mean() == pytest.approx(20 * 0.2, rel=0.1)
    assert (few.links - few.hidden - 62).mean() == pytest.approx(20 * 0.4, rel=0.1)
    assert (many.hidden == 32).all() and (many.links == 256).all()
    for network in (take(each, index) for each in (few, many) for index in range(50)):
        links = {
            *zip(network.source[: network.links], network.target[: network.links], strict=True)
        }
        assert len(links) == network.links and not network.weight[network.links :].any()
        assert all(31 <= target < 33 + network.hidden > source for source, target in links)


@pytest.mark.parametrize("mutations", [0, 50, 1000])
def test_a_network_fires_as_the_plain_one_does_and_survives_its_file(mutations, tmp_path):
    (tmp_path / "net.json").write_text(
        network_text(take(jax.device_get(grown(mutations)), 0), RuleSettings())
    )
    network, _ = battle.load_network(tmp_path / "net.json")
    chex.assert_trees_all_equal(network, take(grown(mutations), 0))
    brain, memory = plain.Brain(network), jnp.zeros(NEURONS)
    for inputs in np.random.default_rng(0).uniform(-1, 1, (4, 31)).astype("f4"):
        memory = jax.jit(think)(matrix(network), network.hidden, memory, inputs)
        np.testing.assert_allclose(memory[:2], brain.act(inputs.tolist()), atol=1e-3)


@pytest.mark.parametrize("links", [[[0, 5, 1.0]], [[40, 31, 1.0]], [[0, 31, 1], [0, 31, 2]], []])
def test_a_bad_network_file_is_refused(links, tmp_path):
    (tmp_path / "net.json").write_text(
        json.dumps({"domain": "battle", "hidden": 1, "links": links})
    )
    with pytest.raises(InputError, match=r"net\.json: links"):
        battle.load_network(tmp_path / "net.json")


@pytest.mark.slow
def test_the_study_improves_extends_exactly_and_reports(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("jaxcoevo.battle.animation._FRAMES", 5)
    small = {"population": 16, "seeds": 2, "rules": {"steps": 200}}
    methods = ["nsga2", "tug_diversity"]
    battle.study(tmp_path / "parts", generations=5, methods=methods[1:], **small)
    page = battle.study(tmp_path / "parts", generations=30, methods=methods, **small).read_text()
    battle.study(tmp_path / "whole", generations=30, methods=methods[1:], **small)
    assert results(tmp_path / "parts/tug_diversity") == results(tmp_path / "whole/tug_diversity")
    metrics = jaxcoevo.load_results(tmp_path / "parts")["metrics"]
    volumes = metrics.pivot(index="generation", columns=["run", "seed"], values="hypervolume")
    assert (volumes[-10:].mean() > 1.2 * volumes.iloc[0]).all()
    assert figures_of(tmp_path / "parts") >= {"comparison", "hypervolume", "fronts", "goals"}
    assert "data:image/gif" in page and "TUG with diversity against NSGA-II" in page
    with pytest.raises(InputError, match="also holds nsga2"):
        battle.study(tmp_path / "parts", generations=30, methods=methods[1:], **small)
    with pytest.raises(ZeroDivisionError):
        battle.study(
            tmp_path / "parts",
            generations=31,
            methods=methods,
            callback=lambda rows: 1 / 0,
            **small,
        )
    assert (
        main(["report", str(tmp_path / "parts")]) == 2
        and "being extended" in capsys.readouterr().err
    )
    assert main(["evaluate", str(tmp_path / "parts/nsga2")]) == 2
    assert "is a battle run" in capsys.readouterr().err
