"""The paper's analyses and their controls. Each takes `analyse`'s arguments, for one `Finding`."""

from jaxcoevo.forage.analysis.base import Finding
from jaxcoevo.forage.analysis.dynamics import fixed_points
from jaxcoevo.forage.analysis.running import alone, analyse

stall_release = alone("release")
signal_ablations = alone("ablations")
net_approach = alone("approach")
cue_influence = alone("cue")
weight_asymmetry = alone("asymmetry")
transfer_matrix = alone("transfer")
success_by_budget = alone("budget")
role_controls = alone("controls")
turn_bias = alone("turning")
controller_dynamics = alone("dynamics")

__all__ = [
    "Finding",
    "analyse",
    "controller_dynamics",
    "cue_influence",
    "fixed_points",
    "net_approach",
    "role_controls",
    "signal_ablations",
    "stall_release",
    "success_by_budget",
    "transfer_matrix",
    "turn_bias",
    "weight_asymmetry",
]
