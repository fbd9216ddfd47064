"""Time recruitment's evolution beside a plain PyBullet loop, on one core.

    taskset -c 0 python scripts/benchmark_recruit.py

A decision is one of both robots. Our time is the whole call with no cache: compiling, the run
folder and the choice of champions are in it, and only the training decisions are counted.
"""

import argparse
import itertools
import tempfile
import time

import numpy as np
import pybullet
import pybullet_data

import jaxcoevo
from jaxcoevo import experiments
from jaxcoevo.recruit import EPUCK


def pybullet_rate(episodes: int) -> float:
    """Rays, a NumPy GRU with random weights and the motors; the other senses are left out."""
    rng, began = np.random.default_rng(0), time.perf_counter()
    ahead, left, angle = np.transpose(EPUCK.mounts)
    for _ in range(episodes):
        robots, memory = _reset(), np.zeros((2, 16))
        gates, read_out = rng.normal(0, 0.5, (33, 48)), rng.normal(0, 0.5, (33, 4))
        for _ in range(900):
            for index, robot in enumerate(robots):
                (x, y, _), turned = pybullet.getBasePositionAndOrientation(robot)
                heading = np.exp(1j * pybullet.getEulerFromQuaternion(turned)[2])
                starts = x + 1j * y + heading * (ahead + 1j * left)
                ends = starts + heading * np.exp(1j * angle) * EPUCK.ray_range
                rays = ([(p.real, p.imag, 0.033) for p in each] for each in (starts, ends))
                inputs = np.append([1 - hit[2] for hit in pybullet.rayTestBatch(*rays)], np.ones(9))
                update, reset = np.split(
                    1 / (1 + np.exp(-np.append(inputs, memory[index]) @ gates[:, :32])), 2
                )
                candidate = np.tanh(np.append(inputs, reset * memory[index]) @ gates[:, 32:])
                memory[index] += update * (candidate - memory[index])
                spins = 6.28 * np.tanh(np.append(inputs, memory[index]) @ read_out)[:2]
                pybullet.setJointMotorControlArray(
                    robot, [0, 1], pybullet.VELOCITY_CONTROL, targetVelocities=spins, forces=[2, 2]
                )
            for _ in range(EPUCK.steps_per_decision):
                pybullet.stepSimulation()
    return episodes * 900 / (time.perf_counter() - began)


def _reset() -> list[int]:
    pybullet.resetSimulation()
    pybullet.setGravity(0, 0, -9.81)
    pybullet.setPhysicsEngineParameter(EPUCK.time_step, numSolverIterations=EPUCK.solver_iterations)
    pybullet.loadURDF(f"{pybullet_data.getDataPath()}/plane.urdf")
    for x, y in ((0.51, 0), (-0.51, 0), (0, 0.51), (0, -0.51)):
        size = [0.01 if x else 0.52, 0.01 if y else 0.52, 0.05]
        wall = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=size)
        pybullet.createMultiBody(0, wall, basePosition=[x, y, 0.05])
    robots = [pybullet.loadURDF(EPUCK.urdf, [x, 0, 0]) for x in (-0.2, 0.2)]
    for robot, wheel in itertools.product(robots, (0, 1)):
        pybullet.changeDynamics(robot, wheel, lateralFriction=EPUCK.wheel_friction)
    return robots


def our_rate(seeds: int, generations: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        began = time.perf_counter()
        experiments.evolve("recruit", scratch, seeds=seeds, generations=generations)
        return seeds * generations * 48 * 6 * 900 / (time.perf_counter() - began)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--generations", type=int, default=150)
    options, devices = parser.parse_args(), jaxcoevo.setup(cache=False)
    pybullet.connect(pybullet.DIRECT)
    before, ours, after = pybullet_rate(5), our_rate(**vars(options)), pybullet_rate(5)
    print(f"PyBullet: {before:,.0f} decisions a second before, and {after:,.0f} after")
    print(f"kinematic, on {devices}: {ours:,.0f}, or {2 * ours / (before + after):,.0f} times that")
