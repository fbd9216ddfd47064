"""Pictures of bodies, at rest and moving. Matplotlib draws them, so they need no OpenGL."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Index, parse
from jaxcoevo.morphology.body import Body, load_body
from jaxcoevo.morphology.kinds import PRIMITIVES, TIME_STEP, Kind
from jaxcoevo.morphology.model import BOX_HALF_WIDTH, BOXES, make_spec
from jaxcoevo.morphology.primitives import positions, simulate
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import FRAME_RATE, frames_to, write_animation
from jaxcoevo.report.figures import COLOURS
from jaxcoevo.runs.storage.replacing import check_replaceable

_GREY = "#8c959f"
_HALF_TURN = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 9))
_SQUARE = BOX_HALF_WIDTH * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])


def draw_body(axes: Axes, body: Body, colour: str, reach: float) -> None:
    """Draw a body at rest, within `reach` metres of the middle. Its root is grey."""
    ends = _projected(body.kind, body.ends())
    middle = complex(*((part.min() + part.max()) / 2 for part in (ends.real, ends.imag)))
    _add_limbs(axes, body, colour)(ends - middle)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")


def reach_of(body: Body) -> float:
    """Half the side of a square that holds its picture, in metres."""
    ends = _projected(body.kind, body.ends())
    return max(np.ptp(ends.real), np.ptp(ends.imag)) / 2 + 0.1


def replay(path: str | Path, out: str | Path, champion: int | None = None, episode: int = 0) -> str:
    """Write an episode of random primitives, of a body's file or a run's champion."""
    check_replaceable(out := as_path(out))
    body, rng = (
        load_body(path, champion),
        np.random.default_rng(parse(Index, episode, ("episode",))),
    )
    played = simulate(body, chosen := rng.integers(PRIMITIVES, size=(1, body.joints)))
    if played.unstable.any():
        raise InputError(f"episode {episode} is unstable, so it cannot be shown")
    animate(body, played.qpos[0], out)
    return f"Episode {episode}: its joints follow the primitives {chosen[0].tolist()}."


def animate(body: Body, qpos: np.ndarray, path: Path) -> None:
    """Write a body's trajectory, [steps, coordinates], in real time. The view follows a walker."""
    kind, model = body.kind, make_spec(body).compile()
    origins, turns = positions(model, qpos, [f"limb_{limb}" for limb in range(len(body.limbs))])
    tips = origins + np.einsum("slij,lj->sli", turns, [limb.extent for limb in body.limbs])
    ends = _projected(kind, np.stack([origins, tips], axis=2))
    centres = 0 * ends[:, 0, 0] if kind.is_arm else ends.mean(axis=(1, 2))
    reach = max(1.6, np.abs(ends - centres[:, None, None]).max() + 0.3)

    figure = Figure(figsize=(5.6, 4.2))
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.89), aspect="equal", xticks=[], yticks=[])
    (marks,) = axes.plot([], [], "+", color=_GREY, zorder=0)
    if kind.name == "walker2d":
        axes.axhspan(-100, 0, color="#eaeef2", zorder=-1)
    move, title = _add_limbs(axes, body, COLOURS[0]), figure.text(0.5, 0.94, "", ha="center")
    boxes: Any = axes.add_collection(PolyCollection([], color=COLOURS[1]))
    nearby = np.stack(np.meshgrid(range(-9, 10), range(-9, 10) if kind.axes[1] else 0, 0), axis=-1)

    def draw(step: int) -> None:
        move(ends[step])
        floor = _projected(kind, nearby + origins[step, 0].round() * [1, 1, 0]).ravel()
        marks.set_data(floor.real, floor.imag)
        if kind.name == "push":
            places = (BOXES + qpos[step, -BOXES.size :].reshape(BOXES.shape)) @ [1, 1j]
            boxes.set_verts(_points(places[:, None] + _SQUARE))
        x, y = centres[step].real, centres[step].imag if kind.axes[1] else 0.7 * reach
        axes.set(xlim=(x - 1.4 * reach, x + 1.4 * reach), ylim=(y - reach, y + reach))
        gone = "" if kind.is_arm else f", x = {origins[step, 0, 0]:.1f} m"
        title.set_text(f"{step * TIME_STEP:.1f} s{gone}")

    last = len(qpos) - 1
    write_animation(path, figure, draw, frames_to(last, round(last * TIME_STEP * FRAME_RATE) + 1))


def _projected(kind: Kind, points: np.ndarray) -> np.ndarray:
    """As complex numbers: an arm from above, and a walker from the side, with y drawn aslant."""
    return points @ ([1, 1j, 0] if kind.is_arm else [1, 0.4 + 0.3j, 1j])


def _points(places: np.ndarray) -> np.ndarray:
    return np.stack([places.real, places.imag], axis=-1)


def _add_limbs(axes: Axes, body: Body, colour: str) -> Any:
    """Return a function that puts the limbs at projected ends, [limbs, 2]."""
    shapes = PolyCollection(
        [], facecolors=[_GREY, *[colour] * body.joints], edgecolors="white", linewidths=0.5
    )
    axes.add_collection(shapes, autolim=False)
    (hinges,) = axes.plot([], [], ".", color="black", markersize=2.5)
    radii = np.array([[limb.radius] for limb in body.limbs])

    def move(ends: np.ndarray) -> None:
        caps = radii * np.exp(1j * np.angle(np.diff(ends))) * _HALF_TURN
        shapes.set_verts(list(_points(np.hstack([ends[:, 1:] + caps, ends[:, :1] - caps]))))
        hinges.set_data(ends[1:, 0].real, ends[1:, 0].imag)

    return move
