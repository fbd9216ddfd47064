"""Success by where a pair evolved and where it is tested, and fine-tuning against scratch."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxcoevo.forage.analysis.base import Analysis, Finding, Reading, reading
from jaxcoevo.forage.analysis.bench import Bench, success
from jaxcoevo.forage.commands.evaluation import may_cross
from jaxcoevo.forage.controllers import can_swap_turns
from jaxcoevo.report.effects import Effects, contrast
from jaxcoevo.report.figures import panels, plain

_FIX, _SCRATCH = "Gain from the fix in", "Fine-tuned less scratch in"


def _measure(bench: Bench) -> Iterator[Reading]:
    origin = bench.subject.checkpoint.origin

    for world in bench.worlds:
        as_is = success(bench.play(world))
        yield reading(f"In {world}", as_is)
        if can_swap_turns(bench.subject.checkpoint.pair) and may_cross(
            origin, bench.tests(world).task
        ):
            fixed = success(bench.play(world, swapped_turns=True))
            yield reading(f"In {world}, turns swapped", fixed)
            yield reading(f"{_FIX} {world}", fixed - as_is)


def _conclude(readings: pd.DataFrame) -> Finding:
    effects = Effects.of(readings)
    rows = pd.concat([effects.rows, *_against_scratch(readings)], ignore_index=True)
    effects = Effects(rows, effects.lineages)
    cells = [name for name in effects.measures if name.startswith("In ")]
    cells.sort(key=lambda name: effects.measures.index(name.partition(",")[0]))
    gains = [name for name in effects.measures if name not in cells]
    sentences = [
        effects.verdict(name, "Fine-tuning in place of starting from scratch", "success")
        for name in gains
        if name.startswith(_SCRATCH)
    ]
    sentences += [
        effects.verdict(name, f"Swapping left and right in {name.split()[-1]}", "success")
        for name in gains
        if name.startswith(_FIX)
    ]
    sentences += [
        f"{n}, success is {effects.listing(n, '.0f', '%')}." for n in cells if "," not in n
    ]
    method = (
        "Success in percent, averaged over both robots. Under the published rules left in 2D is "
        "right in 3D, and the handedness fix swaps the network's turns; the default rules need "
        "none. A fine-tuned group is compared with the first group that evolved from scratch in "
        "its world and is tested alike; of run folders, for as many generations."
    )
    shown = effects.shown(dict.fromkeys(cells, ".1f") | dict.fromkeys(gains, "+.1f"))
    return Finding("Transfer", sentences, method, effects, shown, _matrix(effects, cells))


def _against_scratch(readings: pd.DataFrame) -> Iterator[pd.DataFrame]:
    at_home = readings[readings.measure == "In " + readings.evolved_in.fillna("")]
    for _, peers in at_home.groupby(["evolved_in", "generations", "conditions"]):
        scratch, tuned = peers[~peers.fine_tuned], peers[peers.fine_tuned]
        for group, rows in tuned.groupby("group", sort=False) if len(scratch) else ():
            control = scratch[scratch.group == scratch.group.iloc[0]]
            yield contrast(rows, control, group, f"{_SCRATCH} {rows.evolved_in.iloc[0]}")


def _matrix(effects: Effects, cells: list[str]) -> Figure:
    figure, axes = panels(1, 1, height=0.9 + 0.6 * len(effects.groups))
    panel, values = axes[0, 0], np.full((len(effects.groups), len(cells)), np.nan)
    for (row, group), (column, name) in itertools.product(
        enumerate(effects.groups), enumerate(cells)
    ):
        if estimate := effects.get(name, group):
            values[row, column] = estimate.value
            colour = "white" if estimate.value > 60 else "black"
            text = f"{estimate:.0f}".replace(" (", "\n(")
            panel.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    picture = panel.pcolormesh(*edges, values, cmap="Blues", vmin=0, vmax=100)
    panel.set_xticks(range(len(cells)), [name.replace(", ", ",\n") for name in cells])
    panel.set_yticks(range(len(values)), [plain(group) for group in effects.groups])
    panel.invert_yaxis()
    figure.colorbar(picture, label="Success (%)")
    return figure


transfer_matrix = Analysis("transfer", _measure, _conclude)
