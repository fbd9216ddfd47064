"""One battle from above, as a GIF or an MP4."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from jaxcoevo.arrays import take
from jaxcoevo.battle import game
from jaxcoevo.battle.files import load_network
from jaxcoevo.battle.play import battle_bits, record
from jaxcoevo.battle.rules import BAT_LENGTH, HEALTH, MONSTERS, RADIUS, SWING_PERIOD
from jaxcoevo.inputs import Index, parse
from jaxcoevo.paths import as_path
from jaxcoevo.report.animation import frames_to, write_animation
from jaxcoevo.report.figures import COLOURS
from jaxcoevo.runs.storage.replacing import check_replaceable

_VIEW = 130.0  # to each side of the bot, whom the camera follows
_GRID = 50.0
_FRAMES = 200


def replay(path: str | Path, out: str | Path, champion: int | None = None, episode: int = 0) -> str:
    """Write a fresh battle of a network's file, or of a run's champion; say how it ended."""
    check_replaceable(out := as_path(out))
    network, rules = load_network(path, champion)
    rng = battle_bits(0, parse(Index, episode, ("episode",)))
    trajectory: Any = jax.device_get(record(rules, network, rng, rules.steps + 1))
    bats = np.transpose(
        game.bat_point(rules, trajectory.bot, trajectory.swing * 2 * np.pi / SWING_PERIOD)
    )

    figure = Figure(figsize=(4.4, 4.6))
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.9), aspect="equal", xticks=[], yticks=[])
    colours = [COLOURS[0]] * MONSTERS + [COLOURS[1]]
    bodies: Any = [axes.add_patch(Circle((0, 0), RADIUS, color=colour, lw=0)) for colour in colours]
    noses = [axes.plot([], [], color="white", linewidth=1.5)[0] for _ in colours]
    (bat,) = axes.plot([], [], color="black", linewidth=3)
    (floor,) = axes.plot([], [], "+", color="#c0c6cc", zorder=0)
    title = figure.text(0.5, 0.95, "", ha="center", fontsize=10)

    def draw(step: int) -> None:
        now = take(trajectory, step)
        everyone = jax.tree.map(np.append, now.monsters, now.bot)
        for index, (body, nose) in enumerate(zip(bodies, noses, strict=True)):
            own = take(everyone, index)
            body.set(
                center=(own.x, own.y), alpha=(own.health > 0) * (0.3 + 0.7 * own.health / HEALTH)
            )
            tip = own.x + RADIUS * np.cos(own.heading), own.y + RADIUS * np.sin(own.heading)
            nose.set(data=np.transpose([body.center, tip]), visible=bool(own.health > 0))
        centre = np.array([now.bot.x, now.bot.y])
        bat.set_data(np.transpose([centre, centre + (bats[step] - centre) * 22 / BAT_LENGTH]))
        marks = np.round(centre / _GRID)[:, None] + np.arange(-3, 4)
        floor.set_data([each.ravel() for each in np.meshgrid(*_GRID * marks)])
        axes.set(xlim=centre[0] + [-_VIEW, _VIEW], ylim=centre[1] + [-_VIEW, _VIEW])
        title.set_text(f"Step {step:,}: {_score(now)}")

    last = int(trajectory.steps[-1])
    write_animation(out, figure, draw, frames_to(last, min(last + 1, _FRAMES)))
    return f"Battle {episode}, after {last:,} steps: {_score(take(trajectory, last))}."


def _score(battle: Any) -> str:
    taken = MONSTERS * HEALTH - battle.monsters.health.sum()
    return f"the team has dealt {battle.dealt} and taken {taken}"
