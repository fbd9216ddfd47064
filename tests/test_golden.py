"""Each world, rule set and algorithm computes what it did when its version was set."""

import golden
import numpy as np
import pytest

from jaxcoevo import forage
from jaxcoevo.evolve.algorithms import ALGORITHMS

slow = pytest.mark.slow
QUICK = [("grid", "published"), ("grid", "default"), ("planar", "published")]
CASES = [
    pytest.param(case, id="-".join(case), marks=() if case[:2] in QUICK else slow)
    for case in golden.CASES
]


def is_close(found, expected):
    if expected.dtype.kind != "f":
        return found == expected
    return abs(found - expected) <= 2e-4 * max(1.0, abs(expected).max())


@pytest.mark.parametrize("case", CASES)
def test_single_decisions_are_as_recorded(case):
    if case[0] == "pybullet":
        pytest.importorskip("pybullet")
    task, expected = forage.make_task(*case), golden.recorded(case, "after")
    if case[0] == "pybullet":
        found = golden.first_decisions(task)
        assert [name for name in expected if not is_close(found[name], expected[name]).all()] == []
        return
    states = golden.as_states(task, golden.recorded(case, "before"))
    found = golden.as_arrays(golden.decide_each(task, states))
    # A solver's accelerations magnify rounding, and what they lead to is compared anyway.
    wrong = {
        name: ~is_close(found[name], values).reshape(golden.STATES, -1).all(axis=1)
        for name, values in expected.items()
        if "qacc" not in name
    }
    # Another CPU's rounding may tip a threshold, such as that of a wheel's coming loose.
    assert np.any([*wrong.values()], axis=0).sum() <= 2, [n for n in wrong if wrong[n].any()]


@pytest.mark.parametrize("case", CASES)
def test_scores_over_many_episodes_are_as_recorded(case):
    if case[0] == "pybullet":
        pytest.importorskip("pybullet")
    found = golden.scores(*case)
    for name, expected in golden.recorded(case, "scores").items():
        # One flipped choice forks an episode, so only the mean difference must be 0.
        gaps = found[name] - expected.astype(float)
        error = gaps.std(ddof=1) / len(gaps) ** 0.5
        assert abs(gaps.mean()) <= 4.5 * error + 1e-4 * abs(expected).mean(), name


@pytest.mark.parametrize(
    "name",
    [
        name
        if name in (*golden.OURS, "Open_ES", "DifferentialEvolution")
        else pytest.param(name, marks=slow)
        for name in (*golden.OURS, *ALGORITHMS)
    ],
)
def test_an_algorithm_steps_as_recorded_and_climbs_past_a_non_finite_member(name):
    curves = golden.climb(name)
    np.testing.assert_allclose(curves[:, :2].ravel(), golden.first_steps()[name], rtol=1e-3)
    assert np.isfinite(curves).all()
    first, last = curves[1, 0], curves[1, -10:].max(axis=0)
    assert (last > 0.6 * first).all() or name == "RandomSearch"  # which remembers nothing
