"""The one way in which settings are read and merged."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar

from jaxcoevo.aliases import Table, Values
from jaxcoevo.inputs import Settings, error_context, merge_changes, nested, read_toml, set_in
from jaxcoevo.paths import as_path


class Config(Settings):
    """Settings that may come from a stored folder, a file and keywords. The later ones win."""

    # Tables that may be given as one word, each with the key that the word stands for.
    shorthands: ClassVar[Mapping[str, str]] = {}
    # Tables that are one value, so that two of them are never mixed.
    indivisible: ClassVar[Collection[str]] = ()

    @classmethod
    def read(cls, path: str | Path | None, keywords: Values) -> Table:
        """Return a TOML file's settings under `keywords`, unchecked.

        A keyword whose value is None is unset. One with dots in it names a key within a table.
        """
        with error_context(path):
            values = (
                {} if path is None else cls.locate(read_toml(file := as_path(path)), file.parent)
            )
        given = set_in(keywords)
        dotted = {key: given.pop(key) for key in list(given) if "." in key}
        return cls.merge(values, given, nested(dotted))

    @classmethod
    def merge(cls, *layers: Values) -> Table:
        """Lay each table over those before it."""
        merged: Table = {}
        for changes in map(dict, layers):
            shared = merged.keys() & changes.keys()
            for key in shared & cls.shorthands.keys():
                for table in (merged, changes):
                    if isinstance(table[key], str):
                        table[key] = {cls.shorthands[key]: table[key]}
            whole = {key: changes[key] for key in shared if key in cls.indivisible}
            merged = merge_changes(merged, changes) | whole
        return merged

    @classmethod
    def locate(cls, values: Table, folder: Path) -> Table:
        """Make the paths in a file's settings relative to its `folder`."""
        return values
