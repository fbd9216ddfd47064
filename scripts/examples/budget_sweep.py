"""Does a longer training episode make a better pair? Each champion is tested at three budgets."""

import jaxcoevo
from jaxcoevo import forage

jaxcoevo.setup()

sweep = forage.sweep(
    "results/budgets",
    world="grid",
    seeds=2,
    population=16,
    generations=10,
    vary={"rules.training.decisions": [50, 200]},
    test_steps=[100, 200, 500],
    progress=True,
)
print(sweep.table.pivot_table("success_a", index="rules.training.decisions", columns="steps"))
