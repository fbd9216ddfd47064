"""Episodes in which every joint follows one of four action primitives, in MuJoCo's C engine."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import rollout

from jaxcoevo.morphology.body import Body
from jaxcoevo.morphology.kinds import TIME_STEP, Kind
from jaxcoevo.morphology.model import BOXES, make_spec
from jaxcoevo.runs.hardware.limits import core_count

_FULL_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS


class Episodes(NamedTuple):
    """What a body's episodes gave. The points are its limbs' origins or, in `push`, the boxes."""

    start: np.ndarray  # [points, 3]
    ends: np.ndarray  # [episodes, points, 3]
    unstable: np.ndarray  # [episodes]
    qpos: np.ndarray  # [episodes, steps, coordinates]
    readings: np.ndarray  # [episodes, steps, sensors]
    steps: int  # how many were simulated


def signals(kind: Kind) -> np.ndarray:
    """Return each primitive's actions, [4, steps]."""
    if kind.is_arm:
        return np.outer([-1, -0.5, 0.5, 1], np.ones(kind.steps))
    waves = np.cos(2 * np.pi * np.arange(kind.steps) / np.array([[30], [60]]))
    return np.concatenate([waves, -waves])


def simulate(body: Body, chosen: np.ndarray, hills: np.ndarray | None = None) -> Episodes:
    """Play an episode for each row of `chosen`, [episodes, joints], on every core."""
    model = make_spec(body, hills).compile()
    data = [mujoco.MjData(model) for _ in range(core_count())]
    first = np.empty(mujoco.mj_stateSize(model, _FULL_STATE))
    mujoco.mj_getState(model, data[0], first, _FULL_STATE)
    distinct, index = np.unique(chosen, axis=0, return_inverse=True)  # there is no chance in it
    actions = signals(body.kind)[distinct].swapaxes(1, 2)
    with _quiet():
        states, readings = rollout.rollout(model, data, first, actions, chunk_size=1)
    # MuJoCo abandons a simulation that blows up, so its clock falls short.
    on_time = np.abs(states[:, -1, 0] - body.kind.steps * TIME_STEP) < TIME_STEP / 2
    unstable = ~(on_time & np.isfinite(states[:, -1]).all(axis=1))
    qpos = np.nan_to_num(states[..., 1 : 1 + model.nq])
    names = [f"limb_{limb}" for limb in range(len(body.limbs))]
    if body.kind.name == "push":
        names = [f"box_{box}" for box in range(len(BOXES))]
    start, *ends = positions(model, np.vstack([model.qpos0, qpos[:, -1]]), names)[0]
    steps = len(distinct) * body.kind.steps
    return Episodes(
        start, np.stack(ends)[index], unstable[index], qpos[index], readings[index], steps
    )


def positions(model: mujoco.MjModel, qpos: np.ndarray, names: list[str]) -> list[np.ndarray]:
    """Return the named bodies' origins, [poses, names, 3], and rotations, [poses, names, 3, 3]."""
    data, ids, frames = mujoco.MjData(model), [model.body(name).id for name in names], []
    for pose in qpos:
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        frames.append((data.xpos[ids], data.xmat[ids].reshape(-1, 3, 3)))
    return [np.stack(part) for part in zip(*frames, strict=True)]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """MuJoCo would print each instability, and log it to a file in the working folder."""
    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(before)
