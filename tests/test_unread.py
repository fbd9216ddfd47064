"""A setting is refused if, and only if, it can have no effect."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY

from jaxcoevo import InputError, battle, evolve, forage, morphology, tron
from jaxcoevo.evolve.algorithms import ALGORITHMS
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.inputs import flatten, merge_changes, nested, sections_of
from jaxcoevo.runs.settings.evolution import OURS

TINY = {
    "world": "grid",
    "controller": "mlp",
    "hidden_size": 1,
    "shared_brain": True,
    "population": 20,
}
ALGORITHM_KEYS = {
    "algorithm.std": 0.3,
    "algorithm.learning_rate": 0.2,
    "algorithm.half_life": 1,
    "algorithm.weight_decay": 0.5,
    "ga.elites": 2,
    "ga.parents": 7,
    "ga.mutation_probability": 0.9,
    "ga.mutation_std": 0.5,
    "nsga2.crowding": "pool",
    "nsga2.goals": [-9.0, 9.0, -9.0, 9.0],
    "nsga2.averaging": 1.0,
    "nsga2.raising": 0.9,
    "partners": 2,
}
QUICK = {"ga", "Open_ES", "DES", "DifferentialEvolution"}


def is_refused(plan, key):
    return not plan.unread().keys().isdisjoint(sections_of(key))


def generations(plan, count):
    """A function that gives each generation's mean of a bowl, under the plan's algorithm."""
    search, params = plan.make_search()

    def score(genomes, trial):
        genes = genomes["w1"].reshape(*genomes["w1"].shape[:2], -1)
        objectives = -((genes[..., :4] - 1) ** 2) - genes[..., 4:8] ** 2
        if trial.company is not None:
            # Each half earns by how near it is to each of the other's chosen members.
            own, chosen = genomes["w1"][..., 0, 0], trial.company["w1"][..., 0, 0]
            objectives = -abs(own[..., None] - chosen[:, None, ::-1])
        return evolve.Scores(
            -((genes - 1) ** 2).sum(2), jnp.zeros(genes.shape[:2], int), {}, objectives
        )

    def run(params):
        initial = jax.tree.map(lambda x: x[None], evolve.scatter(KEY, plan.blank(), 20, 0.5, False))
        state = evolve.initial_state(search, params, jnp.arange(1), initial)
        return evolve.run_generations(search, params, score, state, count)[1]["mean_fitness"]

    return run, params


@pytest.mark.parametrize(
    "name",
    [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in [*OURS, *ALGORITHMS]],
)
def test_an_algorithms_key_is_refused_exactly_when_it_changes_nothing(name):
    """Ours are run. For evosax's it is enough to compare the traced programs and their params."""
    base = TINY | {"algorithm": {"name": name}, "shared_brain": name != "partners"}

    def behaviour(plan):
        run, params = generations(plan, 25)
        if name in OURS:
            compiled = programs.setdefault(
                plan.config.partners * (name == "partners"), jax.jit(run)
            )
            return str(compiled(params).tolist())
        return str(jax.make_jaxpr(run)(params)), str(params)

    programs = {}
    usual = behaviour(plan_run(base))
    for key, value in ALGORITHM_KEYS.items():
        plan = plan_run(merge_changes(base, nested({key: value})))
        if name in OURS or key.startswith("algorithm"):
            assert is_refused(plan, key) == (behaviour(plan) == usual), key
        else:  # `make_search` is given none of these
            assert is_refused(plan, key), key


def test_a_param_that_evosax_holds_but_never_reads_is_refused():
    def plan(name):
        return plan_run(TINY | {"algorithm": {"name": name, "params": {"std_init": 0.5}}})

    assert is_refused(plan("ARS"), "algorithm.params.std_init")
    assert not is_refused(plan("SNES"), "algorithm.params.std_init")
    assert is_refused(plan("SNES"), "algorithm.std")


def other_values(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, max(1, value // 2), min(2 * value + 2, 32)]
    return [value / 2 + 0.01, min(2 * value + 0.3, 1.0), 1e-4]


@pytest.mark.parametrize(
    "settings",
    [
        {"world": "grid"},
        pytest.param(
            {"world": "grid", "rules": {"base": "published"}, "controller": "mlp"},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            # Every random GRU scores the floor, which would hide the other rules.
            {"world": "grid", "rules": {"base": "published", "training": {"floor_fitness": False}}},
            marks=pytest.mark.slow,
        ),
        pytest.param({"rules": {"base": "published"}}, marks=pytest.mark.slow),
    ],
    ids=["default", "an MLP in 2D", "2D", "3D"],
)
def test_a_rule_that_is_refused_changes_no_score(settings):
    plan = plan_run(merge_changes(settings, {"rules": {"training": {"episodes": 8}}}))
    pairs = evolve.scatter(KEY, plan.blank(), 32, 0.5, False)
    trial = evolve.Trial(KEY[None], jnp.int32(40), jnp.array(True))
    arenas = [forage.load_arena(name) for name in plan.record()["arenas"]]
    score = jax.jit(
        lambda task: forage.make_scorer(task, arenas)(jax.tree.map(lambda x: x[None], pairs), trial)
    )
    usual, refused, felt = score(plan.task).fitness, set(), set()
    for key, value in flatten(dataclasses.asdict(plan.task.rules)):
        if key not in ("stall.criterion", "training.episodes"):
            tasks = (plan.task.change(**nested({key: other})) for other in other_values(value))
            felt |= {key} if any((score(task).fitness != usual).any() for task in tasks) else set()
            refused |= {key} if is_refused(plan, f"rules.{key}") else set()
    assert refused and not refused & felt
    # The rest act only in episodes that random weights do not reach, or past a threshold.
    rest = dict(flatten(dataclasses.asdict(plan.task.rules))).keys() - felt - refused
    assert len(rest) < 16, sorted(rest)


def test_a_sweep_of_a_key_that_its_algorithm_lacks_names_the_one_that_it_has(tmp_path):
    with pytest.raises(InputError, match=r"Open_ES takes algorithm\.std"):
        forage.sweep(tmp_path, algorithm="Open_ES", vary={"ga.mutation_std": [0.1, 1]}, **TINY)


@pytest.mark.slow
def test_a_key_passes_if_any_point_or_stage_reads_it(tmp_path):
    def stop(rows):
        raise KeyboardInterrupt

    mixed = {"algorithm": {"std": 0.2}, "vary": {"algorithm.name": ["ga", "Open_ES"]}}
    with pytest.raises(KeyboardInterrupt):
        forage.sweep(tmp_path / "sweep", callback=stop, seeds=1, **TINY, **mixed)


@pytest.mark.parametrize(
    ("domain", "settings", "key"),
    [
        (battle, {"methods": ["nsga2"], "nsga2": {"raising": 0.5}}, "nsga2.raising"),
        (battle, {"methods": ["tug_minimum"], "nsga2": {"goals": [1, 2, 3]}}, "nsga2.goals"),
        (tron, {"methods": ["A"], "groups": {"B": {"trainers": 9}}}, "groups.B.trainers"),
        (morphology, {"methods": ["distance"], "state_noise": False}, "state_noise"),
        (forage, {"partners": 2}, "partners"),
    ],
)
def test_a_study_refuses_what_none_of_its_methods_reads(domain, settings, key, tmp_path):
    with pytest.raises(InputError, match=f"{key} can have no effect"):
        domain.study(tmp_path / "study", **settings)
    assert not (tmp_path / "study").exists()


def test_only_the_gru_has_the_filter_and_the_beacon_under_the_published_2d_rules():
    inputs = np.zeros((2, 11), np.float32)
    inputs[0, [0, 10]], inputs[1, 9] = 0.9, 0.9  # a wall and a signal; the food's odour
    for controller, expected in (("gru", [1, 4]), ("mlp", [0, 0])):
        task = forage.make_task("grid", "published", controller=controller)
        pair = forage.blank_pair(task.controller)
        assert task.think(pair, task.initial_memory(), inputs)[1].tolist() == expected
