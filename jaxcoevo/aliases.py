"""Names for the shapes of data that Python's types cannot spell out."""

from collections.abc import Mapping
from typing import Any

# Plain data, as TOML and JSON hold it: settings before they are checked, or a file's contents.
type Table = dict[str, Any]
# The same, for a function that only reads it.
type Values = Mapping[str, Any]
# Arrays within any containers that JAX can flatten.
type PyTree = Any
# One member of a population. Each domain has its own kind.
type Genome = PyTree
