"""The controllers as dynamical systems: hidden states, and fixed points during stalls."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading, reading
from jaxcoevo.forage.analysis.bench import Bench
from jaxcoevo.forage.controllers import Pair
from jaxcoevo.forage.episode import Task
from jaxcoevo.report.effects import Effects
from jaxcoevo.report.figures import COLOURS, legend_above, panels, plain
from jaxcoevo.report.statistics import POSITIVE, Measure, percent, ratio
from jaxcoevo.robots.controllers import Weights

RECORDED_EPISODES = 32

_SAMPLES = 8  # of stalled states, and of free ones, from each robot in each episode
_DRAWN = 120  # of each kind of point
_ROUNDS, _TOLERANCE, _DAMPING, _LONGEST_STEP = 40, 1e-4, 1e-6, 0.5
_KINDS = {"free": ".", "stalled": ".", "stable fixed point": "x", "unstable fixed point": "+"}
POINT = "Point"  # begins the name of a reading that is only drawn


@jax.jit
def fixed_points(
    task: Task, pair: Pair, memory: Array, inputs: Array
) -> tuple[Array, Array, Array]:
    """From each `memory`, [2, states, hidden], seek one that its `inputs`, held, leave unchanged.

    Return the memories, whether each is such a point, and the update's Jacobian there.
    """

    def search(brain: Weights, memory: Array, inputs: Array) -> tuple[Array, Array, Array]:
        def update(memory: Array) -> Array:
            return task.team.outputs(brain, memory, inputs)[0]

        def improve(_: int, memory: Array) -> Array:
            eye = jnp.eye(len(memory), dtype=memory.dtype)
            slope = jax.jacfwd(update)(memory) - eye
            step = jnp.linalg.solve(
                slope.T @ slope + _DAMPING * eye, slope.T @ (update(memory) - memory)
            )
            return memory - step / jnp.maximum(1, jnp.abs(step).max() / _LONGEST_STEP)

        memory = jax.lax.fori_loop(0, _ROUNDS, improve, memory)
        found = jnp.abs(update(memory) - memory).max() < _TOLERANCE
        return memory, found, jax.jacfwd(update)(memory)

    with jax.default_matmul_precision("highest"):
        return jax.vmap(jax.vmap(search, (None, 0, 0)))(pair, memory, inputs)


def _measure(bench: Bench) -> Iterator[Reading]:
    tests = bench.tests()
    trajectory = tests.record(min(RECORDED_EPISODES, tests.episodes))
    # Decision k + 1 begins with the memory, inputs and stall flag that decision k left.
    ended = (1 + np.arange(trajectory.action.shape[1])) * tests.task.world.steps_per_decision
    searching = ended[:, None] < trajectory.outcome.searching_steps[:, None]
    eligible = np.stack(
        [searching & ~trajectory.marks["stalled"], searching & trajectory.marks["stalled"]], axis=1
    )
    chances = np.random.default_rng(bench.seed).random(eligible.shape)
    picks = np.argsort(-chances * eligible, axis=2)[
        :, :, :_SAMPLES
    ]  # [episodes, stalled, samples, 2]
    real = np.take_along_axis(eligible, picks, axis=2)
    at = np.arange(len(picks))[:, None, None, None], picks, np.arange(2)
    memory, inputs = trajectory.memory[at], trajectory.inputs[:, 1:][at]

    flat = (each.reshape(-1, 2, each.shape[-1]).swapaxes(0, 1) for each in (memory, inputs))
    point, found, slope = (
        np.swapaxes(each, 0, 1).reshape(*picks.shape, *each.shape[2:])
        for each in jax.device_get(fixed_points(tests.task, tests.pair, *flat))
    )
    radius = np.abs(np.linalg.eigvals(np.nan_to_num(slope))).max(axis=-1)
    distance, found = np.nan_to_num(np.linalg.norm(point - memory, axis=-1)), found & real

    def measures(stalled: int, robot: int) -> dict[str, Measure]:
        at = np.s_[:, stalled, :, robot]
        sampled, has = real[at], found[at]
        return {
            "fixed point found, %": percent(has, sampled),
            "stable, %": percent(has & (radius[at] < 1), has),
            "largest eigenvalue": ratio(has * radius[at], has, 0.1, POSITIVE),
            "distance to it": ratio(has * distance[at], has, 0.1, POSITIVE),
        }

    for robot, name in enumerate("AB"):
        free, stalled = measures(0, robot), measures(1, robot)
        for what in free:
            yield reading(f"{name}, stalled: {what}", stalled[what])
            yield reading(f"{name}, free: {what}", free[what])
            yield reading(f"{name}, stalled less free: {what}", stalled[what] - free[what])
        of = ..., robot
        states, fixed = memory[..., robot, :], point[:, 1, :, robot][found[of][:, 1]]
        stable = radius[of][:, 1][found[of][:, 1]] < 1
        clouds: list[Any] = [states[:, kind][real[of][:, kind]] for kind in (0, 1)]
        yield from _projection(name, [*clouds, fixed[stable], fixed[~stable]])


def _projection(robot: str, clouds: list[np.ndarray]) -> Iterator[Reading]:
    """Place each of `_KINDS` on the first two principal components of the states."""
    states = np.concatenate(clouds[:2])
    if len(states) > 1 and np.isfinite(states).all():
        axes = np.linalg.svd(states - states.mean(axis=0), full_matrices=False)[2][:2]
        for kind, cloud in zip(_KINDS, clouds, strict=True):
            for x, y in (cloud[:: -(-len(cloud) // _DRAWN) or 1] - states.mean(axis=0)) @ axes.T:
                yield Reading(f"{POINT} {robot} {kind}", float(y), x=float(x))


def _conclude(readings: pd.DataFrame) -> Finding:
    is_point = readings.measure.str.startswith(POINT)
    effects = Effects.of(readings[~is_point])
    whose = {f"{robot}, stalled": f"{robot}'s" for robot in "AB"}
    if "A, stalled: stable, %" not in effects.measures:  # format 2 pooled the two
        whose = {"Stalled": "both robots'"}
    shares = (
        f"of {who} it is {effects.listing(f'{key}: stable, %', '.0f', '%')}"
        for key, who in whose.items()
    )
    sentences = [f"The share of fixed points that are stable during stalls: {'; '.join(shares)}."]
    sentences += [
        effects.verdict(
            f"{key} less free: distance to it", "A stall", f"{who} distance from one", "+.2f", ""
        )
        for key, who in whose.items()
    ]
    method = (
        "States are sampled before arrival. From each, with its inputs held, Newton's method "
        "seeks a hidden state that the network leaves unchanged. That is stable if the largest "
        "eigenvalue of the update is under 1 in size. The figure has each group's first pair: its "
        "hidden states, and the fixed points of the stalled ones, on the states' first two "
        "principal components."
    )
    styles = {n: "+" * (" less " in n) + (".1f" if "%" in n else ".2f") for n in effects.measures}
    figure = _figure(readings[is_point], effects.groups)
    return Finding("Controller dynamics", sentences, method, effects, effects.shown(styles), figure)


def _figure(points: pd.DataFrame, groups: list[str]) -> Figure:
    columns = 2 if len(groups) == 1 else 4
    figure, axes = panels(-(-2 * len(groups) // columns), columns, height=2 + 4 / columns)
    cases = [(group, robot) for group in groups for robot in "AB"]
    for panel, (group, robot) in zip(axes.flat, cases, strict=False):
        ours = points[points.group == group]
        ours = ours[ours.seed == ours.seed.min()]
        for (kind, marker), colour in zip(_KINDS.items(), COLOURS, strict=False):
            cloud = ours[ours.measure == f"{POINT} {robot} {kind}"]
            panel.plot(cloud.x, cloud.value, marker, color=colour, alpha=0.6, markersize=5)
        panel.set_title(f"{plain(group)}: {robot}", fontsize=9)
        panel.set(xlabel="Component 1", ylabel="Component 2")
    for unused in axes.flat[len(cases) :]:
        unused.remove()
    legend_above(figure, list(_KINDS), list(_KINDS.values()))
    return figure


controller_dynamics = Analysis("dynamics", _measure, _conclude)
