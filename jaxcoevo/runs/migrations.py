"""What an older folder ran with, for the settings that it does not name. Never change a value."""

from typing import Any

from jaxcoevo.inputs import flatten, merge_changes, nested

_SELECTION = {
    "nsga2": {"crowding": "front", "goals": None, "averaging": 0.3, "raising": 0.3},
    "partners": 3,
}
_CONTROLLER = {"controller": "gru", "hidden_size": 16}
_NEW_IN_FORMAT_2 = {
    "run": _SELECTION | _CONTROLLER,
    "sweep": dict(flatten(_SELECTION | _CONTROLLER)),
    "study": _SELECTION,
}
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


def current_config(version: int, kind: str, domain: str, config: dict[str, Any]) -> dict[str, Any]:
    """Return a stored config as today's format has it."""
    if version < 2:
        config = _NEW_IN_FORMAT_2.get(kind, {}) | config
    if version < 3 and domain == "forage" and kind in _NEW_IN_FORMAT_2:
        added = _new_in_format_3(dict(flatten(config)))
        config = merge_changes(config, added if kind == "sweep" else nested(added))
    return config


def _new_in_format_3(old: dict[str, Any]) -> dict[str, Any]:
    added: dict[str, Any] = {}
    if "algorithm.name" in old:
        letters = "".join(filter(str.isalnum, old["algorithm.name"])).lower()
        added["algorithm.version"] = 1 if letters in _CORRECTED else 2
    if old.keys() >= {"rules.base", "world", "controller"}:
        # Every controller had the filter and the beacon. For a GRU, either value does the same.
        made_with = old["rules.base"], old["world"], old["controller"]
        added["rules.network.gru_only"] = made_with == ("published", "grid", "gru")
    return added
