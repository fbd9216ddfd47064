"""Ten robots, food and poison that look alike, and a blue light.

After Floreano, Mitri, Magnenat and Keller (Current Biology, 2007). A constant marked † is ours.
"""

import jax.numpy as jnp
from jax import Array

from jaxcoevo import experiments, robots

ROBOTS, SECONDS = 10, 60
FOOD, POISON = (-0.79, -0.79), (0.79, 0.79)  # each 1 m from a corner
SOURCE, PAPER = 0.1, 0.25  # m: a source's radius, and that of the paper under it
PLACES = 8  # around the food. Robots in a `kinematic` jam overlap, so more would fit
NEAR = 0.5  # m †; a light this close to a source is counted as being at it
RED, BLUE = 0, 2


class Colony(robots.Task):
    """A robot earns for each moment on the food's grey paper, and loses on the poison's black."""

    actions = ("left", "right", "signal")
    heard = ("blue",)

    def sense(self, state: robots.TaskState) -> dict[str, Array]:
        lights = self._is_lit(state)[:, None] * jnp.float32([0, 0, 1])
        view = robots.ring_camera(self.robot, state.scene, state.pose, lights)
        on_food, on_poison = self._on_paper(state)
        return {
            "red": view[..., RED],
            "blue": view[..., BLUE],
            "food": on_food,
            "poison": on_poison,
        }

    def reward(self, before: robots.TaskState, state: robots.TaskState) -> Array:
        on_food, on_poison = self._on_paper(state)
        away = (state.pose.x - FOOD[0]) ** 2 + (state.pose.y - FOOD[1]) ** 2
        feeds = on_food & (sum(away > other for other in away) < PLACES)
        return (1.0 * feeds - on_poison) * self.robot.decision_time / SECONDS

    def mark(self, state: robots.TaskState) -> dict[str, Array]:
        x, y = state.pose.x, state.pose.y
        places = {"at_food": FOOD, "at_poison": POISON}
        return {name: (x - a) ** 2 + (y - b) ** 2 < NEAR**2 for name, (a, b) in places.items()}

    def measure(self, state: robots.TaskState) -> dict[str, Array]:
        marks, lit = self.mark(state), self._is_lit(state)
        return {"lit": lit, **marks, **{f"lit_{name}": lit & at for name, at in marks.items()}}

    def _is_lit(self, state: robots.TaskState) -> Array:
        return self.sends(state.action) & jnp.logical_not(self.channel.muted)

    def _on_paper(self, state: robots.TaskState) -> tuple[Array, Array]:
        shade = robots.ground_colour(self.robot, state.scene, state.pose)[:, 0, RED]
        return (shade > 0.25) & (shade < 0.75), shade <= 0.25


def make(world: str = "kinematic", muted: bool = False, decision_time: float = 0.25) -> Colony:
    """The paper's robots decide every 0.05 s; 0.25 s † makes a run five times as fast."""
    sources = [{"pos": pos, "radius": SOURCE} for pos in (FOOD, POISON)]
    arena = robots.make_arena(
        3.0,
        circles=sources,
        lamps=[source | {"colour": "red"} for source in sources],
        zones=[
            {"pos": FOOD, "radius": PAPER, "colour": "grey"},
            {"pos": POISON, "radius": PAPER, "colour": "black"},
        ],
    )
    s_bot = robots.make_robot(
        0.06,
        top_speed=0.15,  # †
        rays=0,
        time_step=decision_time / 30,
        steps_per_decision=30,
    )
    decisions = round(SECONDS / decision_time)
    colony = Colony.make(world, robot=s_bot, count=ROBOTS, arena=arena, decisions=decisions)
    return colony.intervened(muted=muted)


# The best fifth breed, and none survives. The genes are real numbers †. They mutate as often and
# as far as weights from -1 to 1 in 8 bits do, when one bit in a hundred flips.
SETTINGS = {"controller": "perceptron", "population": 100, "generations": 500}
SETTINGS |= {"episodes": 4}  # †; the paper has 10
SETTINGS |= {"tile": 80}  # so that 100 colonies fill five tiles exactly
BREEDING = {"elites": 0, "initial_std": 0.58, "mutation_probability": 0.08, "mutation_std": 0.41}
TASK = experiments.TaskMaker(make, defaults=SETTINGS | {"ga": BREEDING | {"parents": 20}})
