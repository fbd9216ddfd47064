"""The rules of the experiment: one type, whose values include `published` and `default`.

Lengths are in metres in every world. Numbers and flags are pytree leaves, so a sweep over them is
a `vmap`. `docs/rules.md` explains each one and why the defaults differ from the paper's.
"""

from typing import Annotated, ClassVar, Literal, Self

import pydantic
from flax import struct
from pydantic import Field, StrictBool

from jaxcoevo.aliases import Values
from jaxcoevo.inputs import (
    Count,
    Index,
    NonNegative,
    Number,
    Positive,
    Probability,
)

PIXEL = 1.5 / 800  # the paper's 2D pixel, in metres

_Samples = Annotated[Count, Field(le=32)]  # a stall's history is one 32-bit word


class _Section(struct.PyTreeNode):
    __pydantic_config__: ClassVar = pydantic.ConfigDict(extra="forbid")


class SenseRules(_Section):
    """What a robot smells and hears."""

    odour_length_a: Positive = 1.0
    odour_length_b: Positive = 1.0
    odour_range: Positive = 1000.0  # beyond it the odour is 0
    signal_length: Positive = 0.563
    muted: StrictBool = False  # stops reception only
    shuffled: StrictBool = False  # the partner's bearing becomes U(-1, 1)
    hear_angle: StrictBool = True
    hear_strength: StrictBool = True
    compass_a: StrictBool = True  # without it, the food's bearing and its odour are 0
    compass_b: StrictBool = True


class NetworkRules(_Section):
    """The fixed parts of the controller."""

    social_boost: Number = 3.0
    gain: Number = 5.0
    wall_gain: Number = 0.3
    near_wall: Probability = 0.73  # a proximity
    social_filter: StrictBool = False
    beacon: StrictBool = False
    beacon_odour: Probability = 0.85
    gru_only: StrictBool = False  # the filter and the beacon leave other controllers alone


class InstinctRules(_Section):
    """The layer that may overrule the network."""

    recruit_probability: Probability = 0.9
    assist_probability: Probability = 0.2
    assist_growth: Probability = 0.15  # for each stalled decision past `assist_patience`
    assist_patience: Index = 8
    assist_limit: Probability = 0.95  # growth stops here
    assist_needs_turn: StrictBool = False
    fixation_probability: Probability = 0.3  # at generation 0; it falls linearly
    fixation_generations: Count = 80
    fixation_actions: Annotated[Count, Field(le=5)] = 5


class StallRules(_Section):
    """When a robot is stalled. A sample is a step under "distance", a decision under "command"."""

    criterion: Literal["command", "distance"] = struct.field(pytree_node=False, default="command")
    command_share: Probability = 0.25
    distance: NonNegative = 0.0001
    onset: _Samples = 2  # stuck samples in a row that set it
    window: _Samples = 2
    free_needed: _Samples = 2  # free samples in the window that clear it
    strict_release: StrictBool = False  # the whole window must be free
    at_start: StrictBool = False
    after_arrival: StrictBool = False


class FitnessRules(_Section):
    """The rewards, to each robot at each decision; the terminal terms once an episode."""

    progress: Number = 150_000.0  # for each metre
    front_threshold: Probability = 0.765
    front_turning: Number = 100.0
    front_forward: Number = -50.0
    front_after_move: StrictBool = False
    front_at_food: StrictBool = False
    stalled: Number = -100.0
    rescue: Number = 20_000.0
    rescue_distance: Number = 0.001
    rescue_net_of_food: StrictBool = True
    waiting_signalling: Number = 750.0
    waiting_silent: Number = -2_500.0
    both_arrived: Number = 3_000_000.0
    gap_rate: Number = 10_000.0  # for each decision by which the gap is under `gap_horizon`
    gap_horizon: Index = 500
    gap_limit: Index = 11
    late_factor: Number = 0.3
    failed: Number = -60_000.0
    arrival: Number = 0.0  # once, to each robot
    early_arrival: Number = 0.0  # with it, for each decision that is left of the budget
    reversing: Number = 0.0  # for each *reverse* before arrival
    signal_cost: Number = 0.0  # taken for each *signal* that the network itself chose
    navigation_weight: Number = 1.0
    stall_weight: Number = 1.0
    social_weight: Number = 1.0
    terminal_weight: Number = 1.0


class TrainingRules(_Section):
    """The episodes that score one member in one generation."""

    episodes: Annotated[Count, Field(le=10_000)] = struct.field(pytree_node=False, default=27)
    decisions: Annotated[Count, Field(le=100_000)] = 200
    shared_episodes: StrictBool = True
    swap_bodies: StrictBool = True  # in a third of the episodes
    floor_fitness: StrictBool = False  # at 0.1


class ArenaRules(_Section):
    """What the rules add to an arena."""

    food_radius: Positive = 0.08
    start_separation: NonNegative = 0.09  # two robots' wheel corners cannot touch
    reverse_order: StrictBool = False  # B moves first in `grid`, and is the first body in physics
    food_moves: StrictBool = False  # it lies anywhere on the open floor, drawn for each episode


class GridRules(_Section):
    """How a robot moves and sees in `grid`. The physical worlds ignore these."""

    stride: NonNegative = 8 * PIXEL
    reverse_stride: NonNegative = 6 * PIXEL
    left_turn_degrees: Number = 20.0
    edge_clearance: NonNegative = 20 * PIXEL
    obstacle_clearance: Positive = 20 * PIXEL
    partner_clearance: NonNegative = 40 * PIXEL
    partner_noise: NonNegative = 0.0
    take_turns: StrictBool = False  # A moves, then B; otherwise both at once
    ray_range: Positive = 0.2
    ray_resolution: NonNegative = 0.0
    ray_noise: NonNegative = 0.0
    ray_partner_radius: NonNegative = 0.0


class Rules(_Section):
    """Every rule, for one world. `Rules()` is `default`, which is the same in all worlds."""

    senses: SenseRules = struct.field(default_factory=SenseRules)
    network: NetworkRules = struct.field(default_factory=NetworkRules)
    instincts: InstinctRules = struct.field(default_factory=InstinctRules)
    stall: StallRules = struct.field(default_factory=StallRules)
    fitness: FitnessRules = struct.field(default_factory=FitnessRules)
    training: TrainingRules = struct.field(default_factory=TrainingRules)
    arena: ArenaRules = struct.field(default_factory=ArenaRules)
    grid: GridRules = struct.field(default_factory=GridRules)

    def change(self, **sections: Values) -> Self:
        """Return a copy with some values changed: `rules.change(senses={"muted": True})`.

        The values are not checked, so they may be traced; `make_rules` checks them.
        """
        return self.replace(
            **{name: getattr(self, name).replace(**values) for name, values in sections.items()}
        )


DEFAULT = Rules()

PUBLISHED_3D = DEFAULT.change(
    senses={"odour_length_b": 1.25},
    network={"near_wall": 0.82},
    stall={
        "criterion": "distance",
        "onset": 25,
        "window": 30,
        "free_needed": 24,
        "after_arrival": True,
    },
    fitness={"front_threshold": 0.85, "rescue_distance": 0.05},
    training={"decisions": 133},
    arena={"start_separation": 0.0},
)

PUBLISHED_2D = PUBLISHED_3D.change(
    senses={
        "odour_length_a": 40 * PIXEL,
        "odour_length_b": 40 * PIXEL,
        "odour_range": 5 * PIXEL,
        "signal_length": 180 * PIXEL,
    },
    network={
        "social_boost": 1.0,
        "social_filter": True,
        "beacon": True,
        "beacon_odour": 0.32,
        "gru_only": True,
    },
    # The paper's assist asks for a move under 0.5 px. Moves are 0, 6 or 8 px, so that is a stall.
    instincts={
        "recruit_probability": 0.7,
        "assist_growth": 0.0,
        "assist_needs_turn": True,
        "fixation_actions": 4,
    },
    stall={"distance": 1.1 * PIXEL, "onset": 1, "window": 1, "free_needed": 1, "at_start": True},
    fitness={
        "progress": 200 / PIXEL,
        "front_after_move": True,
        "front_at_food": True,
        "rescue": 1_000.0,
        "rescue_distance": 1.2 * PIXEL,
        "rescue_net_of_food": False,
        "waiting_signalling": 300.0,
        "waiting_silent": -1_000.0,
        "gap_limit": 40,
        "failed": -300_000.0,
    },
    training={
        "episodes": 9,
        "decisions": 500,
        "shared_episodes": False,
        "swap_bodies": False,
        "floor_fitness": True,
    },
    arena={"food_radius": 65 * PIXEL},
    grid={
        "left_turn_degrees": -20.0,
        "obstacle_clearance": 12 * PIXEL,
        "partner_clearance": 10.8 * PIXEL,
        "partner_noise": 5 * PIXEL,
        "take_turns": True,
        "ray_range": 110 * PIXEL,
        "ray_resolution": PIXEL,
        "ray_noise": 0.03,
        "ray_partner_radius": 10.8 * PIXEL,
    },
)
