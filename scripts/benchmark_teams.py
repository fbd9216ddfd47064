"""Time teams that avoid each other and reach goals, beside VMAS and JaxMARL's JaxNav and MPE.

Every side runs on one core, with one GRU of 16 units for all robots, at its best batch. Compiling
is left out. The peers are no dependency: `--vmas-python` names a Python that has VMAS.
A bare side has only the engine, the rays and the GRU, so no tuning of the task could beat it.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

RAYS, HIDDEN = 8, 16
BATCHES = (256, 1024, 4096, 16384)  # robots at once
AREA = 0.25  # m² for each robot, whose radius is 0.04 m
SIDES = ("kinematic", "kinematic-bare", "planar", "planar-bare", "vmas", "jaxnav", "mpe")

type Play = Callable[[], int]  # it returns how many robots' decisions it made


def ours(name: str, count: int, batch: int) -> Play:
    import jax

    from jaxcoevo import robots
    from jaxcoevo.arrays.lanes import episodes_last, materialise
    from jaxcoevo.robots.engines.base import rim_speeds

    class Navigate(robots.Task):
        def begin(self, key: Any, scene: Any) -> Any:
            return (
                jax.random.uniform(key, (2, count), minval=-0.9, maxval=0.9)
                * scene.floor.half_width
            )

        def sense(self, state: Any) -> Any:
            return {
                "rays": state.proximity,
                "goal": robots.range_and_bearing(state.pose, *state.own),
            }

        def reward(self, before: Any, state: Any) -> Any:
            was, now = (robots.range_and_bearing(s.pose, *s.own)[:, 0] for s in (before, state))
            return was - now - 0.01 * (state.proximity.max(axis=1) > 0.9)

    class Bare(Navigate):
        def step(self, state: Any, action: Any) -> Any:
            speeds, engine = rim_speeds(self.robot, *action.T), self.engine
            bodies, _ = engine.drive(state.seed, state.scene, state.bodies, speeds, robots.NoHook())
            pose, rays = engine.look(state.scene, bodies)
            inputs, steps = with_rays(state.inputs, rays), state.outcome.steps
            # The result must depend on the motion, or the compiler would leave that out.
            outcome = state.outcome.replace(steps=steps + engine.steps_per_decision, returns=pose.x)
            return state.replace(bodies=bodies, inputs=inputs, outcome=outcome), outcome.returns

    @episodes_last
    def with_rays(inputs: Any, rays: Any) -> Any:
        return materialise(inputs.at[:, :RAYS].set(rays))

    world, _, is_bare = name.partition("-")
    arena = robots.make_arena((AREA * count) ** 0.5)
    env = (Bare if is_bare else Navigate).make(world, count=count, arena=arena)
    team = robots.make_team(env, robots.GRU(HIDDEN, env.observation_spec.size, 2))
    genome = jax.tree.map(lambda leaf: leaf[None], _weights(team.controller))
    keys, decisions = robots.episode_keys(0, batch), 200

    def play() -> int:
        steps = decisions * env.engine.steps_per_decision
        assert robots.rollout(env, team, genome, keys, steps, tile=batch).finite.all()
        return decisions * batch * count

    return play


def jaxmarl(name: str, count: int, batch: int) -> Play:
    import jax
    import jax.numpy as jnp
    from jaxmarl.environments.jaxnav import JaxNav
    from jaxmarl.environments.mpe import SimpleSpreadMPE

    from jaxcoevo import robots

    if name == "mpe":
        env = SimpleSpreadMPE(count, count, action_type="Continuous")
    else:  # its robots' radius is 0.3, so all lengths are 7.5 times ours
        side = round(7.5 * (AREA * count) ** 0.5) + 2
        floor = {"map_size": (side, side), "fill": 0.0}
        lidar = {"lidar_num_beams": RAYS, "lidar_max_range": 7.5 * 0.19}
        env = JaxNav(count, map_params=floor, **lidar)
    spaces = env.observation_space(env.agents[0]), env.action_space(env.agents[0])
    inputs, outputs = (space.shape[0] for space in spaces)
    weights, decisions = _weights(robots.GRU(HIDDEN, inputs, outputs)), 10
    first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), batch))

    def decide(carry: Any, key: Any) -> Any:
        memory, seen, state = carry
        memory, action = _gru(jnp, weights, memory, jnp.stack([seen[a] for a in env.agents]))
        actions = dict(zip(env.agents, action, strict=True))
        # `step_env` spares it the reset that `step` computes every time.
        seen, state, rewards, *_ = jax.vmap(env.step_env, (None, 0, 0))(key, state, actions)
        return (memory, seen, state), sum(rewards[agent].sum() for agent in env.agents)

    keys, memory = jax.random.split(jax.random.key(1), decisions), jnp.zeros((count, batch, HIDDEN))
    run = jax.jit(lambda carry: jax.lax.scan(decide, carry, keys))

    def play() -> int:
        jax.block_until_ready(run((memory, *first)))
        return decisions * batch * count

    return play


def vmas(name: str, count: int, batch: int) -> Play:
    import torch
    import vmas

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    half = (AREA * count) ** 0.5 / 2
    scene = {"agent_radius": 0.04, "lidar_range": 0.19, "n_lidar_rays": RAYS}
    scene |= {"world_spawning_x": half, "world_spawning_y": half}
    env = vmas.make_env("navigation", batch, n_agents=count, **scene)
    seen, memory = env.reset(), torch.zeros(count, batch, HIDDEN)
    size = seen[0].shape[1]
    shapes = {"w_gru": (size + HIDDEN, 3 * HIDDEN), "b_gru": (3 * HIDDEN,), "w_res": (size, 2)}
    shapes |= {"w_out": (HIDDEN, 2), "b_out": (2,)}
    weights = {name: 0.5 * torch.randn(shape) for name, shape in shapes.items()}

    def play() -> int:
        nonlocal seen, memory
        memory, action = _gru(torch, weights, memory, torch.stack(seen))
        seen, *_ = env.step(list(action))
        return batch * count

    return play


def _weights(network: Any) -> Any:
    import jax

    example = network.initial_memory(), jax.numpy.zeros(network.inputs)
    return network.init(jax.random.key(0), *example)["params"]


def _gru(xp: Any, weights: Any, memory: Any, inputs: Any) -> Any:
    """`robots.GRU` as matrix products, which suit one large batch."""

    def layer(recurrent: Any, columns: slice) -> Any:
        both = xp.concatenate([inputs, recurrent], axis=-1)
        return both @ weights["w_gru"][:, columns] + weights["b_gru"][columns]

    gates = 0.5 + 0.5 * xp.tanh(0.5 * layer(memory, slice(2 * HIDDEN)))
    update, reset = gates[..., :HIDDEN], gates[..., HIDDEN:]
    memory = (1 - update) * memory + update * xp.tanh(
        layer(reset * memory, slice(2 * HIDDEN, None))
    )
    return memory, xp.tanh(memory @ weights["w_out"] + weights["b_out"] + inputs @ weights["w_res"])


def rates(side: str, count: int, batches: list[int]) -> Iterator[tuple[float, int]]:
    """Decisions for each second of this process' own time, so that other work does not count."""
    make = {"vmas": vmas, "jaxnav": jaxmarl, "mpe": jaxmarl}.get(side, ours)
    for batch in sorted({max(8, 2 ** round(each / count).bit_length() // 2) for each in batches}):
        (play := make(side, count, batch))()
        made, began = 0, time.process_time()
        while (spent := time.process_time() - began) < 0.5:
            made += play()
        yield made / spent, batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", type=int, nargs="+", default=[2, 6, 10, 64])
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--batches", type=int, nargs="+", default=BATCHES, help="robots at once")
    parser.add_argument("--vmas-python", default=sys.executable)
    parser.add_argument("--alone", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.alone:
        print(json.dumps(max(rates(given.sides[0], given.robots[0], given.batches))))
        return
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("Side, robots, robots' decisions a second, best batch")
    for count in given.robots:
        for side in given.sides:
            python = given.vmas_python if side == "vmas" else sys.executable
            words = f"--alone --sides {side} --robots {count} --batches".split()
            command = [python, __file__, *words, *map(str, given.batches)]
            lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
            rate, batch = json.loads(lines.splitlines()[-1])
            print(f"{side:14} {count:3} {rate:12,.0f} {batch:6}", flush=True)


if __name__ == "__main__":
    main()
