"""Two populations with changing partners, and cross-play."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY, homing_pair

from jaxcoevo import evolve, forage
from jaxcoevo.experiments.partners import PartnerScorer, make_partners
from jaxcoevo.forage.analysis.crossing import _jackknifed
from jaxcoevo.forage.checkpoint import Origin
from jaxcoevo.runs.settings.evolution import PopulationSettings


def test_each_half_meets_the_other_populations_chosen_ones():
    def digits(pairs, trial):
        return evolve.Scores(10 * pairs[..., 0] + pairs[..., 1], 0 * pairs[..., 0], {})

    company = jnp.array([[[5, 6], [7, 8]]])  # A's chosen, then B's
    scores = PartnerScorer(digits)(jnp.array([[[1, 2]]]), evolve.Trial(None, 0, True, company))
    assert scores.objectives.tolist() == [[[[17, 18], [52, 62]]]]


def test_both_populations_learn_their_own_part_with_partners_that_change():
    def score(pairs, trial):
        fitness = -((pairs - jnp.array([[1.0], [-1.0]])) ** 2).sum(axis=(2, 3))
        return evolve.Scores(fitness, jnp.zeros(fitness.shape, int), {})

    search, params = make_partners(PopulationSettings(algorithm={"name": "partners"}))
    state = evolve.initial_state(
        search, params, jnp.arange(2), jax.random.normal(KEY, (2, 32, 2, 5))
    )
    state, metrics = evolve.run_generations(search, params, PartnerScorer(score), state, 80)
    assert (evolve.choose_champions(search, PartnerScorer(score), state, 1)[1] > -0.3).all()
    assert metrics["mean_fitness"][0].max() < -10 and metrics["new_trainers"].mean() > 1


def test_cross_play_follows_each_robot_to_its_row_or_column(tmp_path):
    def pair(a, b):
        weights = {
            name: w * np.float32([a, b]).reshape(2, *[1] * (w.ndim - 1))
            for name, w in homing_pair().items()
        }
        return forage.Checkpoint(weights, Origin(world="grid", rules="default"))

    table = forage.cross_play(
        {"<ours>": [pair(1, 1), pair(1, -1), pair(-1, 1)]}, tmp_path, episodes=64
    )
    works = table.pivot(index="run_a", columns="run_b", values="success_both").to_numpy() > 0.05
    assert works.tolist() == [[True, False, True], [True, False, True], [False] * 3]
    assert "&lt;ours&gt;" in (tmp_path / "report.html").read_text()


def test_the_jackknife_keeps_the_mean_and_counts_runs_not_cells():
    skill = np.random.default_rng(0).normal(size=30)
    values = _jackknifed(skill[:, None] + skill + 100 * np.eye(30))
    assert values.mean() == pytest.approx(2 * skill.mean())
    assert values.sem() == pytest.approx(2 * skill.std(ddof=1) / 30**0.5)
