"""Evolve the four treatments, each with and without its light, and compare them."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from scipy import stats

import jaxcoevo
from colonies import BREEDING, ROBOTS, TASK
from jaxcoevo import experiments

TREATMENTS = {
    "related, colony selection": {"teammates": "own", "selection": "team"},
    "related, individual selection": {"teammates": "own", "selection": "individual"},
    "unrelated, colony selection": {"teammates": "drawn", "selection": "team"},
    "unrelated, individual selection": {"teammates": "drawn", "selection": "individual"},
}


def evolve(out: Path, colonies: int, **settings: int | float) -> pd.DataFrame:
    """Every generation of every run. Each is scored on episodes that it has not met."""
    tables = []
    for name, treatment in TREATMENTS.items():
        population = colonies * (ROBOTS if treatment["teammates"] == "drawn" else 1)
        sizes = {"population": population, "ga": BREEDING | {"parents": population // 5}}
        for muted in (False, True):
            folder = out / f"{name.replace(',', '').replace(' ', '_')}{'_mute' * muted}"
            keys = treatment | sizes | settings | {"muted": muted, "champion_rounds": 0}
            run = experiments.evolve(TASK, folder, progress=True, **keys)
            tables.append(run.metrics.assign(treatment=name, muted=muted))
    return pd.concat(tables)


def compare(table: pd.DataFrame) -> pd.DataFrame:
    """Each treatment's last tenth of generations, against its mute control. A seed is the unit."""
    late, rows = table[table.generation >= 0.9 * table.generation.max()], {}
    for name, runs in late.groupby("treatment", sort=False):
        lit, mute = (
            each.groupby("seed").mean(numeric_only=True) for _, each in runs.groupby("muted")
        )
        low, high = stats.ttest_rel(lit.mean_fitness, mute.mean_fitness).confidence_interval()
        preference = lit.lit_at_food / lit.at_food - lit.lit_at_poison / lit.at_poison
        rows[name] = {
            "with light": lit.mean_fitness.mean(),
            "mute": mute.mean_fitness.mean(),
            "gain, 95%": f"{low:+.3f} to {high:+.3f}",
            "light at food": f"{(preference > 0.25).sum()} of {len(lit)}",
            "light at poison": f"{(preference < -0.25).sum()} of {len(lit)}",
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def draw(table: pd.DataFrame, path: Path) -> None:
    figure, panels = plt.subplots(2, 2, sharex=True, sharey=True, layout="constrained")
    for panel, (name, runs) in zip(
        panels.flat, table.groupby("treatment", sort=False), strict=True
    ):
        means = runs.pivot_table("mean_fitness", "generation", "muted")
        panel.plot(means, label=["With light", "Mute"], linewidth=1)
        panel.set_title(name.capitalize(), fontsize=10)
    panels[0, 0].legend()
    figure.supxlabel("Generation", fontsize=10)
    figure.supylabel("Share of time at food, less that at poison", fontsize=10)
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/colonies"))
    for name, default in {"seeds": 10, "colonies": 100, "generations": 500, "episodes": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--decision-time", type=float, default=0.25, help="seconds")
    given = vars(parser.parse_args())
    jaxcoevo.setup()
    table = evolve(**given)
    print(compare(table).to_string(float_format="{:.3f}".format))
    draw(table, given["out"] / "treatments.png")


if __name__ == "__main__":
    main()
