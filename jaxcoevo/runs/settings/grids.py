"""A grid of settings, and its points."""

import itertools
import math
from collections.abc import Collection, Mapping

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import flatten, suggest

MAX_KEYS = 5  # a point's folder is named after them
MAX_POINTS = 1000

type Point = Table  # a value for each dotted key


def grid_points(vary: object, known: Collection[str]) -> list[Point]:
    """Return every combination of `vary`, which maps `known` keys to lists of values."""
    axes = dict(flatten(vary)) if isinstance(vary, Mapping) else {}
    if not axes:
        raise InputError("nothing to vary; name a setting and its values: --vary KEY VALUE ...")
    for key, values in axes.items():
        if key not in known:
            # People leave out the section, which spelling alone does not find.
            whole = [each for each in known if each.endswith(f".{key.lower()}")]
            raise InputError(f"cannot vary {key!r}; {suggest((whole or [key])[0], known)}")
        values = axes[key] = values.tolist() if hasattr(values, "tolist") else values
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"vary.{key}: should be a list of values (got {values!r:.60})")
    if len(axes) > MAX_KEYS or math.prod(map(len, axes.values())) > MAX_POINTS:
        raise InputError(f"a sweep has at most {MAX_KEYS} settings and {MAX_POINTS:,} points")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def point_name(point: Point) -> str:
    """The name of a point's run folder. Its values have been checked."""
    return ",".join(f"{key.removeprefix('rules.')}={value}" for key, value in point.items()).lower()
