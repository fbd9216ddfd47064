"""What an older folder ran with, for the settings that it does not name. Never change a value."""

from typing import Any

_SELECTION = {
    "nsga2": {"crowding": "front", "goals": None, "averaging": 0.3, "raising": 0.3},
    "partners": 3,
}
_CONTROLLER = {"controller": "gru", "hidden_size": 16}
_NEW_IN_FORMAT_2 = {
    "run": _SELECTION | _CONTROLLER,
    "sweep": _SELECTION | _CONTROLLER,
    "study": _SELECTION,
}


def current_config(version: int, kind: str, config: dict[str, Any]) -> dict[str, Any]:
    """Return a stored config as today's format has it."""
    return _NEW_IN_FORMAT_2.get(kind, {}) | config if version == 1 else config
