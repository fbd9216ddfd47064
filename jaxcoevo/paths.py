"""Paths as users type them."""

import os
from pathlib import Path


def as_path(name: str | Path) -> Path:
    """Take a leading `~` for the home folder, as a shell does but a config file or `--out=` not."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for an unknown user)
    # Path drops the "./" before a folder that is really named "~".
    return path.absolute() if path.parts[:1] == ("~",) else path
