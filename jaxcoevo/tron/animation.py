"""One game, as a GIF or an MP4."""

from pathlib import Path

import jax
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from jaxcoevo.errors import InputError
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import frames_to, write_animation
from jaxcoevo.report.figures import COLOURS
from jaxcoevo.runs.storage.replacing import check_replaceable
from jaxcoevo.tron.matches import record
from jaxcoevo.tron.program import Program
from jaxcoevo.tron.text import ROBOT_510006, from_text, load_program

_FRAMES = 150
_RESULTS = {1.0: "wins", 0.5: "ties", 0.0: "loses"}


def replay(path: str | Path, out: str | Path, champion: int | None = None, episode: int = 0) -> str:
    """Write the game of a program's file, or of a run's champion, against robot 510006."""
    if episode:
        raise InputError("episode: Tron has no chance in it, so two programs have only one game")
    check_replaceable(out := as_path(out))
    program, width = load_program(path, champion)
    return f"Against robot 510006: {animate(program, from_text(ROBOT_510006), width, out)}."


def animate(first: Program, second: Program, width: int, path: Path) -> str:
    """Write the game of two programs, in which the first is blue; say how it ended."""
    ended, trajectory = jax.device_get(record(first, second, width))
    last = int(ended.steps)
    result = f"blue {_RESULTS[float(ended.points)]} at step {last:,}"
    figure = Figure(figsize=(4.4, 4.6))
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.9), xticks=[], yticks=[])
    colours = ListedColormap(["white", *COLOURS[:2]])
    image = axes.imshow(
        np.zeros((width, width)), colours, vmin=0, vmax=2, origin="lower", interpolation="nearest"
    )
    heads = axes.scatter(
        trajectory[0, :, 0], trajectory[0, :, 1], s=45, c=COLOURS[:2], edgecolors="black"
    )
    title = figure.text(0.5, 0.95, "", ha="center", fontsize=10)

    def draw(step: int) -> None:
        board, (x, y) = np.zeros((width, width)), trajectory[: min(step + 1, last)].T
        board[y, x] = [[1], [2]]
        image.set_data(board)
        heads.set_offsets(trajectory[step])
        title.set_text(result.capitalize() if step == last else f"Step {step:,}")

    write_animation(path, figure, draw, frames_to(last, min(last + 1, _FRAMES)))
    return result
