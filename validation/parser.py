"""The arguments of `python -m validation`."""

import argparse
from pathlib import Path
from typing import Any

from jaxcoevo.cli.options import add_checkpoint, add_conditions, add_device, add_task
from jaxcoevo.cli.parser import Parser
from jaxcoevo.paths import as_path

_WORLDS = ["planar", "mjx"]
OWN_RECORDINGS = Path(__file__).parent / "recordings"
_MOST = 10**10


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= _MOST):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {_MOST:,}")
    return int(text)


def build_parser() -> Parser:
    parser = Parser(
        prog="python -m validation", description="Hold planar and mjx against PyBullet."
    )
    plain = parser.commands()

    def command(name: str, summary: str) -> Any:
        add_device(add := plain(name, summary))
        return add

    def add_count(add: Any, name: str, default: int | None, about: str) -> None:
        shown = f"{about} (default: %(default)s)" if default else about
        add(name, type=_count, default=default, metavar="N", help=shown)

    def add_worlds(add: Any, usual: list[str], *others: str) -> None:
        add(
            "--worlds",
            nargs="+",
            choices=[*_WORLDS, *others],
            default=usual,
            help=f"default: {' '.join(usual)}",
        )

    add = plain("cross-check", "Play a checkpoint from the same starts in each world; compare.")
    add_checkpoint(add)
    add_conditions(add)
    add_worlds(add, _WORLDS, "pybullet")
    add_count(add, "--episodes", None, "how many starts (default: 128, or all of a file's)")
    add_count(add, "--repeats", None, "of each start (default: 16 in planar, else 2)")
    add_task(add)
    add("--recording", type=as_path, metavar="FILE.csv", help="episodes to use as the reference")
    add(
        "--out",
        type=as_path,
        metavar="DIR",
        help="a new folder (default: under results/cross-check)",
    )

    add = command("recordings", "Compare with every recorded set of episodes.")
    add_worlds(add, _WORLDS, "pybullet")
    add_count(add, "--repeats", None, "of each start (default: 16 in planar, else 2)")
    add_task(add)
    add(
        "--published",
        type=as_path,
        metavar="DIR",
        help="the authors' checkpoints and recordings of them (default: the project's own sets)",
    )

    add = command("robot", "Compare the steady speed and turning of each of a task's robots.")
    add_worlds(add, _WORLDS, "kinematic")
    add_task(add)

    add = command("manoeuvres", "Compare scripted manoeuvres, whole and one decision at a time.")
    add_worlds(add, _WORLDS)
    add_count(add, "--each", 12, "runs of each family")
    add(
        "--recordings",
        type=as_path,
        default=OWN_RECORDINGS,
        metavar="DIR",
        help="PyBullet's runs, recorded there if missing (default: the project's own)",
    )

    add = command("calibrate", "Fit a world's constants to manoeuvres recorded in PyBullet.")
    add("world", choices=_WORLDS)
    add_task(add)
    add("--out", type=as_path, required=True, metavar="FILE.json", help="a new calibration.json")
    add_count(add, "--each", 120, "runs of each family")
    add_count(add, "--generations", 60, "of the search")
    add_count(add, "--population", 16, "candidates in each")
    add_count(add, "--windows", 120, "stretches of each family that a candidate replays")
    add(
        "--recordings",
        type=as_path,
        default=Path("results/manoeuvres"),
        metavar="DIR",
        help="PyBullet's runs, recorded there if missing (default: %(default)s)",
    )

    add = command("ranks", "Evolve in planar, and compare the ranks of fitness with PyBullet's.")
    add_worlds(add, _WORLDS[:1])
    add_count(add, "--generations", 150, "of each run")
    add_count(add, "--episodes", 9, "in each of the three arenas")

    add = command("soak", "Take random actions among thin walls; look for NaNs and tunnelling.")
    add_worlds(add, ["grid", *_WORLDS], "grid")
    add_count(add, "--steps", 10_000_000, "in each world, on each surface")
    return parser
