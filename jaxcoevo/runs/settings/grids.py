"""A grid of settings, and its points."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Collection, Mapping

from jaxcoevo.aliases import Table, Values
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import flatten, suggest

MAX_KEYS = 5  # a point's folder is named after them
MAX_POINTS = 1000

type Point = Table  # a value for each dotted key


def axes_of(vary: object) -> dict[str, list[object]]:
    """Check `vary`, which maps keys to lists of values."""
    axes = dict(flatten(vary)) if isinstance(vary, Mapping) else {}
    if not axes:
        raise InputError("nothing to vary; name a setting and its values: --vary KEY VALUE ...")
    for key, values in axes.items():
        values = axes[key] = values.tolist() if hasattr(values, "tolist") else values
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"vary.{key}: should be a list of values (got {values!r:.60})")
    if len(axes) > MAX_KEYS or math.prod(map(len, axes.values())) > MAX_POINTS:
        raise InputError(f"a sweep has at most {MAX_KEYS} settings and {MAX_POINTS:,} points")
    return {key: list(values) for key, values in axes.items()}


def grid_points(axes: Values, known: Collection[str] | None = None) -> list[Point]:
    """Return every combination of the values. The keys must be among any that are `known`."""
    for key in axes:
        if known is not None and key not in known:
            # People leave out the section, which spelling alone does not find.
            whole = [each for each in known if each.endswith(f".{key.lower()}")]
            raise InputError(f"cannot vary {key!r}; {suggest((whole or [key])[0], known)}")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def label_of(value: object) -> object:
    """What stands for a value in a table: itself, or the names in a list or a table."""
    if isinstance(value, list):
        return "+".join(str(label_of(each)) for each in value)
    if isinstance(value, Mapping):
        return value.get("name") or f"unnamed-{_digest(json.dumps(value, sort_keys=True))}"
    return value


def point_name(point: Point) -> str:
    """The name of a point's run folder, which any file system takes."""

    def word(value: object) -> str:
        text = str(label_of(value))
        is_plain = re.fullmatch(r"[\w.+-]{1,40}", text, re.ASCII)
        return text if is_plain else f"{re.sub(r'(?a)[^\w+-]+', '_', text):.24}-{_digest(text)}"

    return ",".join(f"{key.removeprefix('rules.')}={word(v)}" for key, v in point.items()).lower()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
