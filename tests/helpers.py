"""Hand-built states for the tests."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxcoevo import forage
from jaxcoevo.forage.checkpoint import SHAPES
from jaxcoevo.forage.robot import BEARING, Action
from jaxcoevo.forage.scene import Scene

KEY = jax.random.key(0)


def pose(a, b):
    """From each robot's (x, y, yaw)."""
    return forage.Pose(*jnp.array([a, b], jnp.float32).T)


def arena(*boxes, food=(0.0, 0.6)):
    """From obstacles as (x, y, width, height)."""
    rectangles = [{"pos": box[:2], "size": box[2:]} for box in boxes]
    return forage.load_arena({"rectangles": rectangles, "food_pos": food})


def scene(*boxes, food=(0.0, 0.6)):
    plan = arena(*boxes, food=food)
    return Scene(plan.floor, plan.obstacles, *np.float32([*food, 0.08]))


def homing_pair():
    """Two robots that turn to face the food and drive at it."""
    pair = {name: np.zeros((2, *shape), np.float32) for name, shape in SHAPES.items()}
    pair["w_res"][:, BEARING, [Action.LEFT, Action.RIGHT]] = 10, -10
    pair["b_out"][:, Action.FORWARD] = 4
    return pair


def assert_identical(first, second):
    jax.tree.map(np.testing.assert_array_equal, first, second)


def results(folder):
    files = [folder / "metrics.csv", folder / "champions.csv", *sorted(folder.glob("champions/*"))]
    return [file.read_text() for file in files]


def check_round_trip(module, folder):
    """A module of a user's own thinks with the weights that a file gives back."""
    task = forage.make_task(controller=module)
    pair = jax.device_get(task.random_pair(KEY))
    forage.save_checkpoint(forage.Checkpoint(pair, controller=module), folder / "pair.json")
    loaded = forage.load_checkpoint(folder / "pair.json", controller=module)
    assert_identical(loaded.pair, pair)
    think = jax.jit(jax.vmap(task.think, (None, None, 0)))
    inputs = jax.random.normal(KEY, (50, 2, 11))
    choices, blind = (
        think(weights, task.initial_memory(), inputs)[1]
        for weights in (loaded.pair, forage.blank_pair(loaded.network()))
    )
    assert len(np.unique(choices)) > 2 and not blind.any()


def figures_of(study):
    """The names of the vector figures beside a study's page."""
    return {path.stem for path in (study / "report_files").glob("*.svg")}
