"""Senses, network and instincts."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import pose, scene

from jaxcoevo import forage
from jaxcoevo.forage.controllers import GRUController, choose
from jaxcoevo.forage.instincts import apply_instincts, fixation_probability
from jaxcoevo.forage.robot import Action
from jaxcoevo.forage.rules import DEFAULT, PUBLISHED_2D, PUBLISHED_3D
from jaxcoevo.forage.senses import sense
from jaxcoevo.robots.specs import NO_CHOICE


def inputs(rules=DEFAULT, signalling=(False, True), **changes):
    """A faces +x with the food and B to its left. B faces +y, at the food."""
    senses = rules.senses.replace(**changes)
    robots = pose((0, 0, 0), (0, 0.3, np.pi / 2))
    return sense(
        senses, scene(), robots, jnp.zeros((2, 8)), jnp.array(signalling), jnp.full(2, 0.1)
    )


def test_food_and_signal_inputs():
    expected = [[0.5, np.exp(-0.6), 0.5 * np.exp(-0.3 / 0.563)], [0, np.exp(-0.3), 0]]
    np.testing.assert_allclose(inputs()[:, 8:], expected, atol=1e-6)


def test_published_odour_differs_by_role_in_3d_and_is_absent_in_2d():
    np.testing.assert_allclose(inputs(PUBLISHED_3D)[:, 9], np.exp([-0.6, -0.3 / 1.25]), 1e-6)
    np.testing.assert_array_equal(inputs(PUBLISHED_2D)[:, 9], 0)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"muted": True}, 0),
        ({"hear_strength": False}, 0.5),
        ({"hear_angle": False}, np.exp(-0.3 / 0.563)),
        ({"shuffled": True}, -0.8 * np.exp(-0.3 / 0.563)),
    ],
)
def test_signal_ablations(change, expected):
    assert inputs(**change)[0, 10] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("nearest", "gain"), [(0.5, 5.0), (0.9, 0.3)])
def test_the_network_follows_its_equations(pair, nearest, gain):
    w = {name: weights[0] for name, weights in pair.items()}
    x, h = np.random.default_rng(0).uniform(-0.4, 0.4, 11), np.linspace(-1, 1, 16)
    x[3] = nearest
    z, r = np.split(1 / (1 + np.exp(-(np.r_[x, h] @ w["w_gru"] + w["b_gru"])[:32])), 2)
    new = (1 - z) * h + z * np.tanh((np.r_[x, r * h] @ w["w_gru"] + w["b_gru"])[32:])
    logits = new @ w["w_out"] + w["b_out"] + gain * np.r_[x[:10], 3 * x[10]] @ w["w_res"]
    result = GRUController().apply({"params": w}, h, x, PUBLISHED_3D.network)
    np.testing.assert_allclose(np.r_[result], np.r_[new, logits], atol=1e-5)
    assert sum(weights.size for weights in w.values()) == 1484


@pytest.mark.parametrize(
    ("seen", "in_2d"),
    [({}, 0), ({0: 0.9}, 0), ({10: 0.1}, 0), ({0: 0.9, 10: -0.1}, 2), ({9: 0.9}, 4)],
)
def test_social_filter_and_beacon_act_only_in_2d(seen, in_2d):
    x, logits = (
        jnp.array([seen.get(index, 0.0) for index in range(11)]),
        jnp.array([5.0, 0, 1, 0, 0]),
    )
    assert choose(logits, x, PUBLISHED_2D.network) == in_2d
    assert choose(logits, x, PUBLISHED_3D.network) == 0


def test_a_non_finite_logit_is_no_choice():
    assert choose(jnp.array([1, jnp.nan, 0, 0, 0]), jnp.zeros(11), DEFAULT.network) == NO_CHOICE


def test_swapping_turns_exchanges_only_left_and_right(pair):
    task, x = forage.make_task(), np.random.default_rng(0).uniform(-1, 0.7, (300, 2, 11))
    think = jax.vmap(task.think, (None, None, 0))
    plain, swapped = (
        think(p, task.initial_memory(), x)[1] for p in (pair, forage.swap_turns(pair))
    )
    assert {1, 2} <= set(np.unique(plain))
    np.testing.assert_array_equal(swapped, np.array([0, 2, 1, 3, 4])[plain])


@pytest.mark.parametrize(
    ("rules", "choice", "at_food", "stalled", "anti_fixation", "shares"),
    [
        (DEFAULT, Action.REVERSE, False, 0, 0.3, [0, 0, 0, 1, 0]),
        (DEFAULT, Action.FORWARD, True, 0, 0, [0.1, 0, 0, 0, 0.9]),
        (DEFAULT, Action.FORWARD, False, 8, 0, [0.8, 0, 0, 0, 0.2]),
        (DEFAULT, Action.FORWARD, False, 10, 0, [0.5, 0, 0, 0, 0.5]),
        (DEFAULT, Action.FORWARD, False, 99, 0, [0.05, 0, 0, 0, 0.95]),
        (DEFAULT, Action.FORWARD, True, 1, 0, [0.08, 0, 0, 0, 0.92]),
        (DEFAULT, Action.SIGNAL, False, 0, 0.3, [0.06, 0.06, 0.06, 0.06, 0.76]),
        (DEFAULT, Action.SIGNAL, False, 1, 0.5, [0.08, 0.08, 0.08, 0.08, 0.68]),
        (PUBLISHED_2D, Action.SIGNAL, False, 0, 0.4, [0.1, 0.1, 0.1, 0.1, 0.6]),
        (PUBLISHED_2D, Action.FORWARD, False, 20, 0, [1, 0, 0, 0, 0]),
        (PUBLISHED_2D, Action.LEFT, False, 20, 0, [0, 0.8, 0, 0, 0.2]),
        (PUBLISHED_2D, Action.REVERSE, True, 1, 0, [0, 0, 0, 0.3, 0.7]),
    ],
)
def test_instincts_fire_at_their_rates(rules, choice, at_food, stalled, anti_fixation, shares):
    chances = ((jnp.arange(1000) + 0.5) / 1000).reshape(-1, 2)
    state = [jnp.full(2, value) for value in (int(choice), at_food, stalled)]
    actions = jax.vmap(
        lambda chance: apply_instincts(rules.instincts, *state, float(anti_fixation), chance)
    )(chances)
    np.testing.assert_allclose(np.bincount(actions.ravel(), minlength=5) / 1000, shares, atol=1e-3)


def test_anti_fixation_fades_over_80_generations():
    found = fixation_probability(DEFAULT.instincts, jnp.array([0, 40, 80, 150]))
    np.testing.assert_allclose(found, [0.3, 0.15, 0, 0], atol=1e-7)
