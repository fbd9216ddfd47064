"""The command line: parse, call the library, print."""

import sys
from collections.abc import Sequence

from jaxcoevo.cli.parser import build_parser
from jaxcoevo.errors import InputError

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        options = vars(build_parser().parse_args(argv))
        from jaxcoevo.cli import commands  # JAX is slow to import, and --help does not need it

        getattr(commands, options.pop("command"))(**options)
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        print("jaxcoevo: error:", *cause.splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\njaxcoevo: stopped. The same evolve or study command resumes.", file=sys.stderr)
        return _INTERRUPTED
    return 0
