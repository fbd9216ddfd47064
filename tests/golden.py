"""Golden values: what each world, rule set and algorithm computed when its version was set.

    python tests/golden.py

records those that have no file yet, and never replaces one. A file's name holds the versions, so
raising a version is what asks for a new recording.
"""

import functools
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jaxcoevo import evolve, forage
from jaxcoevo.experiments.partners import PartnerScorer
from jaxcoevo.forage.rule_sets import RULE_SETS
from jaxcoevo.forage.worlds import traits
from jaxcoevo.runs.settings.evolution import PopulationSettings
from jaxcoevo.runs.settings.searches import make_search

FOLDER = Path(__file__).parent / "golden"
CASES = [
    *(
        (world, rules, "slippery")
        for world in ("grid", "planar")
        for rules in ("default", "published")
    ),
    ("planar", "default", "grippy"),
    *(
        (world, rules, "slippery")
        for world in ("mjx", "pybullet")
        for rules in ("default", "published")
    ),
]
OURS = ["ga", "nsga2", "tug", "diversity", "training_set", "partners"]
STATES = 96
_EPISODES = {"grid": 1000, "planar": 1000, "mjx": 64, "pybullet": 16}


def path_of(world, rules, surface):
    return FOLDER / f"{world}_{traits(world).version}-{rules}_{RULE_SETS[rules]}-{surface}.npz"


@functools.cache
def pair():
    """It drives forward, and so meets walls and stalls as well as food."""
    return forage.load_checkpoint(
        Path(__file__).parents[1] / "validation/recordings/fast.json"
    ).pair


def scores(world, rules, surface):
    """A value of each measure for each episode."""
    # The published 2D rules exchange left and right.
    mirrored = (world, rules) == ("grid", "published")
    outcome = forage.evaluate(
        forage.Checkpoint(pair()),
        world=world,
        rules=rules,
        surface=surface,
        arena="random_obstacles",
        steps=200 if world == "grid" else 3000,
        episodes=_EPISODES[world],
        swap_turns=mirrored,
    ).outcome
    searching, stalled = outcome.searching_steps.T, outcome.stalled_steps.T
    measures = {"searching_a": searching[0], "searching_b": searching[1]}
    measures |= {"stalled_a": stalled[0], "stalled_b": stalled[1]}
    return measures | {"releases": outcome.releases.sum(axis=(1, 2))} | vars(outcome.fitness)


def begin(task, index):
    """Every fourth pair starts face to face, and half of them with the bodies swapped."""
    key, arena = forage.episode_keys(7, STATES)[index], forage.load_arena()
    drawn = task.reset(key, arena, 1).pose
    facing = forage.Pose(jnp.array([-0.07, 0.07]), jnp.full(2, -0.6), jnp.array([index / 400, 3.0]))
    start = jax.tree.map(lambda a, b: jnp.where(index % 4 == 3, a, b), facing, drawn)
    steps = 190 * task.world.steps_per_decision - 3
    return task.initial_memory(), task.reset(key, arena, steps, start, index % 8 > 3, 0.3)


def decide(task, index, state):
    """The odd ones ignore their networks and push ahead."""
    memory, choice = task.think(pair(), state[0], state[1].inputs)
    pushed = jnp.where(index % 2 == 1, jnp.array([0, 4]), choice)
    return memory, task.step(state[1], pushed)


@jax.jit
def decide_each(task, states):
    return jax.vmap(decide, (None, 0, 0))(task, jnp.arange(STATES), states)


def as_arrays(states):
    def plain(leaf):
        is_key = jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(leaf) if is_key else leaf)

    return {
        jax.tree_util.keystr(path): plain(leaf) for path, leaf in jax.tree.leaves_with_path(states)
    }


def as_states(task, arrays):
    def restore(path, blank):
        values = arrays[jax.tree_util.keystr(path)]
        return jax.random.wrap_key_data(values) if values.shape != blank.shape else values

    blank = jax.eval_shape(jax.vmap(functools.partial(begin, task)), jnp.arange(STATES))
    return jax.tree.map_with_path(restore, blank)


def first_decisions(task):
    """PyBullet's state cannot be restored, so its decisions are followed from the start."""
    start = forage.Pose(np.array([-0.07, 0.07]), np.full(2, 0.25), np.array([0.9, 2.0]))
    played = forage.record(task, pair(), forage.load_arena(), jax.random.key(0), 90, start)
    return as_arrays((played.pose, played.inputs, played.action, played.outcome))


def _record(world, rules, surface):
    task = forage.make_task(world, rules, surface)
    groups = {"scores": scores(world, rules, surface)}
    if world == "pybullet":
        groups["after"] = first_decisions(task)
    else:
        states = jax.vmap(functools.partial(begin, task))(jnp.arange(STATES))
        lengths = np.where(
            np.arange(STATES) % 4 == 3, np.arange(STATES) // 4, 2 * np.arange(STATES) + 1
        )
        before = as_arrays(states)
        for decision in range(1, lengths.max() + 1):
            states = decide_each(task, states)
            for name, values in as_arrays(states).items():
                due = (lengths == decision).reshape(-1, *[1] * (values.ndim - 1))
                before[name] = np.where(due, values, before[name])
        groups |= {"before": before, "after": as_arrays(decide_each(task, as_states(task, before)))}
    arrays = {
        f"{group} {name}": values for group, each in groups.items() for name, values in each.items()
    }
    np.savez_compressed(path_of(world, rules, surface), **arrays)


def recorded(case, group):
    with np.load(path_of(*case)) as arrays:
        return {name.partition(" ")[2]: arrays[name] for name in arrays if name.startswith(group)}


def blank():
    return {"x": np.zeros((2, 3), np.float32)}


def larger_blank():
    return {"x": np.zeros((2, 20), np.float32)}


def _blank_for(name):
    """This one diverges with fewer genes than twice its members."""
    return larger_blank if name == "LM_MA_ES" else blank


def closeness_to_one(genomes, trial):
    """Its objectives are the two rows. In the third generation one member is not finite."""
    rows = -((genomes["x"] - 1) ** 2).sum(axis=3)
    broken = jnp.zeros(rows.shape[:2], int).at[:, 3].set(trial.generation == 2)
    return evolve.Scores(rows.sum(axis=2), broken, {}, rows)


def _against_trainers(genomes, trial):
    scores = closeness_to_one(genomes, trial)
    if trial.company is None:
        return scores
    theirs = -((trial.company.trainers["x"] - 1) ** 2).sum(axis=(2, 3))
    return scores.replace(objectives=jax.nn.sigmoid(scores.fitness[..., None] - theirs[:, None]))


def _search(name):
    ga, side = evolve.GAParams(4, 8), evolve.TrainingSet(16, 3, 8, evolve.recombine)
    if name in ("nsga2", "tug", "diversity"):
        search = evolve.NSGA2(16, ("a", "b"), evolve.recombine, lambda key, genome: genome["x"])
        return search, evolve.NSGA2Params(ga, name == "tug", name == "diversity"), closeness_to_one
    if name == "training_set":
        return side, evolve.TrainerParams(4, 8, ga), _against_trainers
    if name == "partners":
        return (
            evolve.Partners(side),
            evolve.TrainerParams(4, 8, ga),
            PartnerScorer(closeness_to_one),
        )
    settings = PopulationSettings(population=16, algorithm={"name": name, "std": 0.3})
    return *make_search(settings, _blank_for(name)), closeness_to_one


def climb(name):
    """Return the mean and the best fitness of 60 generations of two seeds, [2, 60, 2]."""
    search, params, score = _search(name)
    members = 19 if name == "training_set" else 16

    @jax.jit
    def run(seeds):
        first = jax.vmap(
            lambda seed: evolve.scatter(
                jax.random.key(seed), _blank_for(name)(), members, 0.3, False
            )
        )
        state = evolve.initial_state(search, params, seeds, first(seeds))
        metrics = evolve.run_generations(search, params, score, state, 60)[1]
        return jnp.stack([metrics["mean_fitness"], metrics["best_fitness"]])

    return np.asarray(run(jnp.arange(2)))


def first_steps():
    """For each algorithm, what `climb` gave in the first two generations."""
    path = FOLDER / "algorithms.json"
    return json.loads(path.read_text()) if path.exists() else {}


if __name__ == "__main__":
    from jaxcoevo.evolve.algorithms import ALGORITHMS

    FOLDER.mkdir(exist_ok=True)
    for case in CASES:
        if not path_of(*case).exists():
            _record(*case)
    steps = first_steps()
    for name in [*OURS, *ALGORITHMS]:
        if name not in steps:
            curves = climb(name)
            steps[name] = [float(f"{value:.6g}") for value in curves[:, :2].ravel()]
    rows = ",\n".join(f"{json.dumps(name)}: {values}" for name, values in steps.items())
    (FOLDER / "algorithms.json").write_text(f"{{\n{rows}\n}}\n")
