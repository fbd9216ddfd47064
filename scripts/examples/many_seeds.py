"""Evolve many independent runs at once, and read their results as pandas frames."""

import jaxcoevo
from jaxcoevo import forage

jaxcoevo.setup()

# Raise `seeds` or `generations` and run this again: it goes on from what it has.
forage.evolve("results/seeds", world="grid", seeds=16, population=16, generations=25, progress=True)

metrics = jaxcoevo.load_results("results/seeds")["metrics"]
print(metrics.groupby("generation").success_a.quantile([0.1, 0.5, 0.9]).unstack().iloc[::6])
