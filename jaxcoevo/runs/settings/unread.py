"""Refuse a setting that can have no effect, since its results would read as a null finding."""

from collections.abc import Iterable
from typing import Any

from jaxcoevo.aliases import Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import flatten, sections_of

# Dotted keys, or whole sections, that a job does not read, each with the reason.
Unread = dict[str, str]


def unread_if(condition: Any, reason: str, section: str, *names: str) -> Unread:
    """The `names` within `section`, or without any the section itself, if `condition` holds."""
    keys = [f"{section}.{name}".lstrip(".") for name in names] or [section]
    return dict.fromkeys(keys if condition else (), reason)


def refuse_unread(given: Values, jobs: Iterable[Unread], held: Values | None = None) -> None:
    """Raise if none of `jobs` reads one of the `given` keys.

    A value passes if it only repeats what a folder or a checkpoint has `held` all along.
    """
    jobs, held, refused = list(jobs), dict(flatten(held or {})), {}
    for key, value in flatten(given):
        reasons = [next((job[k] for k in sections_of(key) if k in job), None) for job in jobs]
        if all(reasons) and not (key in held and held[key] == value):
            refused[key] = reasons[0]
    if refused:
        causes = "; ".join(f"{key} can have no effect: {why}" for key, why in refused.items())
        raise InputError(f"{causes}. Leave {'them' if len(refused) > 1 else 'it'} out")
