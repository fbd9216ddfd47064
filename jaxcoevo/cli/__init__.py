"""The command line: parse, call the library, print."""

import codecs
import errno
import importlib
import io
import signal
import sys
from collections.abc import Sequence

from jaxcoevo.cli.parser import Parser, build_parser
from jaxcoevo.errors import InputError, JobError
from jaxcoevo.runs.hardware.devices import setup
from jaxcoevo.runs.stopping import stoppable
lazy from jaxcoevo.runs.hardware.hosts import leave_job

_SIGNALLED = 128  # a shell adds the signal's number to this
_STAND_INS = {"×": "x", "→": "->", "−": "-", "–": "-", "±": "+/-", "≈": "~", "°": " deg"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    return run_command(build_parser(), "jaxcoevo.cli.commands", argv)


def run_command(parser: Parser, module: str, argv: Sequence[str] | None) -> int:
    """Call the function in `module` that `argv` names, and give a mistake one line."""
    _write_stand_ins()
    distributed = False
    try:
        options = vars(parser.parse_args(argv))
        distributed = options.pop("distributed", False)
        if "device" in options:
            setup(options.pop("device"), distributed=distributed)
        commands = importlib.import_module(module)  # JAX is slow to import, and --help needs none
        with stoppable():
            return getattr(commands, options.pop("command").replace("-", "_"))(**options) or 0
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            cause += ". Make room, and the same command goes on from what was saved."
        print("jaxcoevo: error:", *cause.splitlines(), file=sys.stderr)
        status = 2
    except JobError as error:
        print(f"jaxcoevo: error: {error}. The same command resumes.", file=sys.stderr)
        status = 1
    except KeyboardInterrupt as stop:
        print(
            "\njaxcoevo: stopped. An evolve, sweep or study is saved: repeat it to go on.",
            file=sys.stderr,
        )
        status = _SIGNALLED + getattr(stop, "number", signal.SIGINT)
    if distributed:
        leave_job(status)
    return status


def _write_stand_ins() -> None:
    """Or a terminal that lacks one character would lose the results of all the work."""

    def stand_in(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        return _STAND_INS.get(error.object[error.start], "?"), error.start + 1

    codecs.register_error("stand_in", stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="stand_in")
