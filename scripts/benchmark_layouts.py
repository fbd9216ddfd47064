"""Time `planar`'s physics with episodes on the first and on the last axis, at several tile sizes.

taskset -c 0 python scripts/benchmark_layouts.py
"""

import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxcoevo import forage
from jaxcoevo.forage.worlds import planar, robot

DECISIONS = 100
TILES = (64, 256, 1024, 4096)
LAYOUTS = {
    "[episodes, 2]": (planar._decision.__wrapped__, 0),  # what a plain vmap makes of it
    "[2, episodes]": (planar._decision, -1),
}


def steps_per_second(decision: Callable[..., Any], axis: int, tile: int) -> float:
    task, arena = forage.make_task("planar"), forage.load_arena()

    def arguments(key: jax.Array) -> tuple[Any, ...]:
        episode = task.reset(key, arena, 1)
        scene, bodies = episode.setting.scene, episode.bodies
        boxes = robot.nearest_boxes(scene, bodies.x, bodies.y)
        return bodies, scene, boxes, jax.random.randint(key, (2,), 0, 5), jnp.zeros((2, 2))

    def decide(bodies: Any, scene: Any, boxes: Any, action: Any, shift: Any) -> Any:
        return decision(task.world, scene, boxes, bodies, action, shift)[0]

    @jax.jit
    def run(bodies: Any, *fixed: Any) -> Any:
        step = jax.vmap(decide, axis, axis)
        return jax.lax.fori_loop(0, DECISIONS, lambda _, bodies: step(bodies, *fixed), bodies)

    inputs = jax.jit(jax.vmap(arguments, 0, axis))(forage.episode_keys(0, tile))
    seconds = min(timeit.repeat(lambda: jax.block_until_ready(run(*inputs)), number=1, repeat=4))
    return tile * DECISIONS * robot.STEPS_PER_DECISION / seconds


if __name__ == "__main__":
    print("| Layout |", " | ".join(f"{tile:,}" for tile in TILES), "|")
    print("|---|" + "---:|" * len(TILES))
    for name, layout in LAYOUTS.items():
        rates = [f"{steps_per_second(*layout, tile) / 1e6:.1f}M" for tile in TILES]
        print(f"| `{name}` |", " | ".join(rates), "|", flush=True)
