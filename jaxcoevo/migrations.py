"""Bring what an earlier release stored up to date. This is the only place that does.

The values are what those releases ran with. They are frozen: never change one, and never take one
from today's defaults.
"""

from jaxcoevo.aliases import Table, Values
from jaxcoevo.inputs import flatten, merge_changes, nested

# The keys of a foraging run that format 1 lacks.
_NEW_IN_FORMAT_2: Table = {
    "algorithm.name": "ga",
    "algorithm.std": 0.1,
    "algorithm.learning_rate": None,
    "algorithm.half_life": None,
    "algorithm.weight_decay": 0.0,
    "nsga2.crowding": "front",
    "nsga2.goals": None,
    "nsga2.averaging": 0.3,
    "nsga2.raising": 0.3,
    "partners": 3,
    "controller": "gru",
    "hidden_size": 16,
    "shared_brain": False,
    "randomise.friction": None,
    "randomise.arena_shift": 0.0,
    "curriculum": [],
    "rules.fitness.arrival": 0.0,
    "rules.fitness.early_arrival": 0.0,
    "rules.fitness.reversing": 0.0,
    "rules.fitness.navigation_weight": 1.0,
    "rules.fitness.stall_weight": 1.0,
    "rules.fitness.social_weight": 1.0,
    "rules.fitness.terminal_weight": 1.0,
    "rules.arena.reverse_order": False,
}
# And the rules that format 2 lacks.
_NEW_IN_FORMAT_3: Table = {
    "rules.senses.compass_a": True,
    "rules.senses.compass_b": True,
    "rules.fitness.signal_cost": 0.0,
    "rules.arena.food_moves": False,
}
_IN_A_STUDY = ("algorithm", "nsga2", "partners")
# The algorithms that format 3 corrected, by their letters alone.
_CORRECTED = {
    "xnes",
    "asebo",
    "guidedes",
    "iamalgamfull",
    "iamalgamunivariate",
    "randomsearch",
    "des",
}


def current_manifest(stored: Values) -> Table:
    """Return a folder's manifest as today's format has it, but for the number of its format."""
    version, kind, domain, config = (stored[key] for key in ("format", "kind", "domain", "config"))
    if domain == "forage" and kind in ("run", "sweep"):
        held = {*dict(flatten(config)), *config.get("varied", ())}
        added = {key: value for key, value in _NEW_IN_FORMAT_3.items() if key not in held}
        config = merge_changes(config, added if kind == "sweep" else nested(added))
    if version >= 3:
        return {**stored, "config": config}
    # Formats 1 and 2 record no versions, and ran the first of each.
    versions = {"rules": f"{domain} 1"}
    if domain == "forage" and kind in ("run", "sweep", "study"):
        config = _current_config(version, kind, config)
        if kind == "run":
            versions = {"engine": f"{config['world']} 1", "rules": f"{config['rules']['base']} 1"}
    environments = [each | versions for each in stored["environments"]]
    return {**stored, "config": config, "environments": environments}


def current_rules(version: int, controller: str, rules: Table) -> Table:
    """Return the rules that a checkpoint file spells out, with those that it lacks."""
    rules = merge_changes(nested(_NEW_IN_FORMAT_3)["rules"], rules)
    if version < 2:
        rules = merge_changes(nested(_NEW_IN_FORMAT_2)["rules"], rules)
    if version < 3 and controller != "gru":
        # It evolved when every controller had the filter and the beacon.
        rules = merge_changes({"network": {"gru_only": False}}, rules)
    return rules


def _current_config(version: int, kind: str, config: Table) -> Table:
    old = dict(flatten(config))
    added = {
        key: value
        for key, value in _NEW_IN_FORMAT_2.items()
        if version < 2 and key not in old and (kind != "study" or key.startswith(_IN_A_STUDY))
    }
    old |= added
    if "algorithm.name" in old:
        letters = "".join(filter(str.isalnum, old["algorithm.name"])).lower()
        added["algorithm.version"] = 1 if letters in _CORRECTED else 2
    if old.keys() >= {"rules.base", "world", "controller"}:
        # Every controller had the filter and the beacon. For a GRU, either value does the same.
        made_with = old["rules.base"], old["world"], old["controller"]
        added["rules.network.gru_only"] = made_with == ("published", "grid", "gru")
    return merge_changes(config, added if kind == "sweep" else nested(added))
