"""Random actions in a cramped arena: nothing may become NaN, or pass through a wall."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.forage import Action, Task, episode_keys, load_arena
from jaxcoevo.forage.scene import Arena
from jaxcoevo.forage.worlds import traits
from jaxcoevo.robots.rollouts import default_tile
from jaxcoevo.runs.hardware.tiles import map_tiles

# A decision covers 15 mm at most, so a centre that never comes this near a wall never crossed one.
LEAST_CLEARANCE = 0.02

_DECISIONS = 200
_THIN = 0.001
# Thin walls that make pockets, free ends, and slots a little narrower and wider than a robot.
_WALLS = [(x, y, _THIN, 0.3) for x in (-0.5, -0.426, 0.0, 0.3, 0.384) for y in (-0.4, 0.1)]
_WALLS += [(-0.2, -0.25, 0.4, _THIN), (0.55, 0.25, 0.3, _THIN), (0.0, 0.4, 0.5, _THIN)]


class Soak(NamedTuple):
    steps: int
    non_finite: int  # episodes
    clearance: float  # m; the nearest that any robot's centre came to a wall

    @property
    def passed(self) -> bool:
        return self.non_finite == 0 and self.clearance > LEAST_CLEARANCE


def soak(task: Task, steps: int, seed: int = 0) -> Soak:
    """Play at least `steps` steps."""
    rectangles = [{"pos": wall[:2], "size": wall[2:]} for wall in _WALLS]
    arena = load_arena({"rectangles": rectangles, "food_pos": [0.15, -0.55]})
    each = _DECISIONS * task.world.steps_per_decision
    keys, devices = episode_keys(seed, -(-steps // each)), jax.local_devices()
    tile = default_tile(traits(task.world), -(-len(keys) // len(devices)))
    finite, clearance = map_tiles(_soak_tile, (task, arena), keys, tile, devices)
    return Soak(len(keys) * each, int((~finite).sum()), float(clearance.min()))


def _soak_tile(shared: tuple[Task, Arena], keys: Array, _: Array) -> tuple[Array, Array]:
    task, arena = shared

    def one(key: Array) -> tuple[Array, Array]:
        key_start, key_actions, key_hold, key_world = jax.random.split(key, 4)
        episode = task.reset(key_start, arena, 1)
        scene = episode.setting.scene
        # Actions are held for 1 to 32 decisions, so that robots both jostle and push hard.
        held = jnp.arange(_DECISIONS) >> jax.random.randint(key_hold, (), 0, 6)
        actions = jax.random.randint(key_actions, (_DECISIONS, 2), 0, len(Action))[held]

        def decide(bodies: Any, given: tuple[Array, Array]) -> tuple[Any, Any]:
            bodies, _ = task.world.step(given[0], task.rules, scene, bodies, given[1])
            pose = task.world.observe(given[0], task.rules, scene, bodies)[0]
            inside = scene.floor.half_width - jnp.maximum(abs(pose.x), abs(pose.y)).max()
            beside = scene.obstacles.squared_distance(pose.x[:, None], pose.y[:, None]).min() ** 0.5
            finite = jnp.isfinite(pose.x + pose.y + pose.yaw).all()
            return bodies, (finite, jnp.minimum(inside, beside))

        given = jax.random.split(key_world, _DECISIONS), actions
        _, (finite, clearance) = jax.lax.scan(decide, episode.bodies, given)
        return finite.all(), clearance.min()

    return jax.vmap(one)(keys)
