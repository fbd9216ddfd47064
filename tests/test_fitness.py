import jax.numpy as jnp
import pytest
from helpers import pose, scene

from jaxcoevo.forage.fitness import Move, reward
from jaxcoevo.forage.rules import DEFAULT, PUBLISHED_2D, PUBLISHED_3D

A, B = (0, 0, 0), (0.5, 0, 0)
BLOCKED = jnp.zeros((2, 11)).at[:, 7].set(0.9)


def earned(rules=DEFAULT, **changes):
    """The non-zero components of a move in which, unless changed, nothing happens."""
    move = {
        "action": [3, 3],
        "before": pose(A, B),
        "after": pose(A, B),
        "inputs_before": jnp.zeros((2, 11)),
        "inputs_after": jnp.zeros((2, 11)),
        "stalled": [False, False],
        "credited": [-1, -1],
        "arrives": [False, False],
        "to_spare": 50.0,
        "last": False,
    } | changes
    move = {name: jnp.array(v) if isinstance(v, list) else v for name, v in move.items()}
    fitness = reward(rules.fitness, scene(), Move(**move))
    return pytest.approx({name: float(v) for name, v in vars(fitness).items() if v}, rel=1e-4)


def test_progress_is_paid_until_arrival():
    assert earned() == {}
    assert earned(after=pose((0, 0.015, 0), B)) == {"navigation": 2250}
    assert earned(PUBLISHED_2D, after=pose((0, -0.015, 0), B)) == {"navigation": -1600}
    assert earned(after=pose((0, 0.015, 0), B), credited=[1, 2]) == {}


def test_the_front_term_reads_the_rays_before_the_move_in_3d_and_after_it_in_2d():
    assert earned(action=[1, 0], inputs_before=BLOCKED) == {"navigation": 50}
    assert earned(action=[4, 3], inputs_before=BLOCKED) == {}
    assert earned(action=[2, 2], inputs_after=BLOCKED) == {}
    assert earned(PUBLISHED_2D, action=[2, 2], inputs_after=BLOCKED) == {"navigation": 200}
    at_food = pose((0, 0.6, 0), B)
    assert earned(action=[1, 3], inputs_before=BLOCKED, before=at_food, after=at_food) == {}


def test_arriving_early_and_reversing_are_paid_when_asked_for_and_components_have_weights():
    rules = DEFAULT.change(fitness={"arrival": 7.0, "early_arrival": 2.0, "reversing": -1.0})
    assert earned(rules) == {"navigation": -2}
    assert earned(rules, credited=[3, 4], arrives=[False, True]) == {"navigation": 107}
    weighted = rules.change(fitness={"navigation_weight": 0.0, "stall_weight": 0.5})
    assert earned(weighted, stalled=[True, False]) == {"stall": -50}


def test_a_stall_costs_only_before_arrival():
    assert earned(stalled=[True, True]) == {"stall": -200}
    assert earned(stalled=[True, True], credited=[3, 4]) == {}


def test_waiting_and_rescue():
    assert earned(credited=[-1, 3]) == {"social": -2500}
    assert earned(credited=[-1, 3], action=[0, 4]) == {"social": 750}
    # A closes 10 mm on B, and stays as far from the food.
    rescue = {"before": pose((-0.005, 0, 0), B), "after": pose((0.005, 0, 0), B)}
    rescue |= {"credited": [-1, 3], "action": [0, 4]}
    assert earned(**rescue) == {"social": 20_750}
    assert earned(PUBLISHED_3D, **rescue) == {"social": 750}
    assert earned(PUBLISHED_2D, **rescue) == {"social": 1300}


@pytest.mark.parametrize(
    ("rules", "credited", "terminal"),
    [
        (DEFAULT, [20, 30], 7_900_000),
        (DEFAULT, [31, 20], 0.3 * 7_890_000),
        (DEFAULT, [-1, -1], -60_000),
        (PUBLISHED_2D, [0, 39], 7_610_000),
        (PUBLISHED_2D, [-1, -1], -300_000),
    ],
)
def test_the_terminal_term_is_paid_once(rules, credited, terminal):
    assert earned(rules, credited=credited, last=True) == {"terminal": terminal}
    assert earned(rules, credited=credited) == {}
