"""The settings that a foraging job does not read, each with the reason."""

import dataclasses
from collections.abc import Collection

from jaxcoevo.forage.controllers import GRUController
from jaxcoevo.forage.episode import Task
from jaxcoevo.forage.worlds import WORLDS, traits
from jaxcoevo.robots.controllers import Controller
from jaxcoevo.runs.settings.unread import Unread, unread_if

_FIXATION = ("fixation_probability", "fixation_generations", "fixation_actions")
_REWARDS = {
    "navigation": (
        *("progress", "arrival", "early_arrival", "reversing", "front_threshold"),
        *("front_turning", "front_forward", "front_after_move", "front_at_food"),
    ),
    "stall": ("stalled",),
    "social": (
        *("rescue", "rescue_distance", "rescue_net_of_food"),
        *("waiting_signalling", "waiting_silent", "signal_cost"),
    ),
    "terminal": ("both_arrived", "gap_rate", "gap_horizon", "gap_limit", "late_factor", "failed"),
}


def unread_in_training(task: Task, custom: Collection[str]) -> Unread:
    """`custom` has the keys for which the user gave objects."""
    rules = task.rules
    return (
        _unread_by_task(task, "world" in custom)
        | unread_if(
            "fitness" in custom, "your fitness has no floor", "rules.training.floor_fitness"
        )
        | unread_if(
            not rules.instincts.fixation_probability,
            "fixation_probability is 0",
            "rules.instincts",
            *_FIXATION[1:],
        )
    )


def unread_in_tests(task: Task, has_custom_world: bool, has_starts: bool) -> Unread:
    return (
        _unread_by_task(task, has_custom_world)
        | unread_if(True, "it acts only in training", "rules.training")
        | unread_if(True, "it acts only in training", "rules.instincts", *_FIXATION)
        | unread_if(has_starts, "the starts are given", "rules.arena.start_separation")
    )


def _unread_by_task(task: Task, has_custom_world: bool) -> Unread:
    name, can, rules = task.world.name, traits(task.world), task.rules
    senses, stall, is_ours = rules.senses, rules.stall, name in WORLDS and not has_custom_world
    surfaceless = "your world has its own" if has_custom_world else f"{name} has no surface"
    by_command = stall.criterion == "command"
    heard = "signal_length", "shuffled", "hear_angle", "hear_strength"
    unread = (
        unread_if(has_custom_world or not can.surface, surfaceless, "surface")
        | unread_if(is_ours and not can.on_grid, f"{name} is not grid", "rules.grid")
        | unread_if(senses.muted, "the signal is muted", "rules.senses", *heard)
        | unread_if(not senses.hear_strength, "no strength is heard", "rules.senses.signal_length")
        | unread_if(not senses.hear_angle, "no angle is heard", "rules.senses.shuffled")
        | unread_if(not senses.compass_a, "A has no compass", "rules.senses.odour_length_a")
        | unread_if(not senses.compass_b, "B has no compass", "rules.senses.odour_length_b")
        | unread_if(is_ours and by_command, "stalls go by command", "rules.stall.distance")
        | unread_if(not by_command, "stalls go by distance", "rules.stall.command_share")
        | unread_if(stall.strict_release, "the release is strict", "rules.stall.free_needed")
        | unread_if(
            stall.free_needed == stall.window,
            "free_needed is already the whole window",
            "rules.stall.strict_release",
        )
        | unread_if(
            not rules.instincts.assist_growth,
            "assist_growth is 0",
            "rules.instincts",
            *("assist_patience", "assist_limit"),
        )
    )
    for component, keys in _REWARDS.items():
        weight = dataclasses.asdict(rules.fitness)[f"{component}_weight"]
        unread |= unread_if(not weight, f"{component}_weight is 0", "rules.fitness", *keys)
    return unread | _unread_by_controller(task)


def _unread_by_controller(task: Task) -> Unread:
    rules, kind = task.rules.network, type(task.controller)
    if issubclass(kind, Controller) and not kind.__module__.startswith("jaxcoevo."):
        return {}  # a user's subclass is handed all of these rules

    def unless(condition: bool, reason: str, *names: str) -> Unread:
        return unread_if(not condition, reason, "rules.network", *names)

    is_gru, has_reflex = kind is GRUController, rules.social_filter or rules.beacon
    applies, hears = is_gru or not rules.gru_only, not task.rules.senses.muted
    return (
        unless(hears, "the signal is muted", "social_boost", "social_filter")
        | unless(rules.beacon, "the beacon is off", "beacon_odour")
        | unless(is_gru, "only the GRU has it", "social_boost", "gain", "wall_gain")
        | unless(is_gru or (applies and rules.social_filter), "only the GRU has it", "near_wall")
        | unless(applies, "gru_only is true", "social_filter", "beacon", "beacon_odour")
        | unless(has_reflex and not is_gru, "it would switch nothing off", "gru_only")
    )
