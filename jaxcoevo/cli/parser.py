"""The commands' arguments. Values are checked by the library, so both give the same messages."""

import argparse
import contextlib
import json
from collections.abc import Callable
from typing import Any, NoReturn

import jaxcoevo
from jaxcoevo.errors import InputError
from jaxcoevo.paths import as_path
from jaxcoevo.runs.devices import DEVICES

DOMAINS = ("forage", "battle", "tron", "morphology")

_CHECKPOINT = "a run folder, a JSON file, or a pair that ships: champion, braitenberg or random"
_ANALYSES = (
    "release, ablations, approach, cue, asymmetry, transfer, budget, controls, turning, dynamics"
)
_WORLDS = "grid, planar or mjx"
_ANY_WORLD = "grid, planar, mjx or pybullet (default: its own, or planar)"
_RULES = "default or published"
_SURFACES = "slippery or grippy"
_ARENAS = "random_obstacles, u_shape, n_shape or FILE.json"
_SWAP_TURNS = "exchange the network's left and right, to carry a published 2D checkpoint into 3D"


class Parser(argparse.ArgumentParser):
    """A parser whose errors are one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")

    def commands(self) -> Callable[[str, str], Any]:
        """Return a function that adds a command, and returns that command's `add_argument`."""
        commands = self.add_subparsers(dest="command", required=True, metavar="COMMAND")

        def command(name: str, summary: str) -> Any:
            # No abbreviations: `evolve --seed 5` must not be taken for five seeds.
            added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            return added.add_argument

        return command


def build_parser() -> Parser:
    parser = Parser(prog="jaxcoevo", description="Co-evolution experiments in pure JAX.")
    parser.add_argument("--version", action="version", version=jaxcoevo.__version__)
    command = parser.commands()

    add = command("study", "Run a whole experiment, or resume it, and write DIR/report.html.")
    add("domain", nargs="?", choices=DOMAINS, default="forage", help="default: forage")
    add("--out", type=as_path, metavar="DIR", help="default: results/DOMAIN")
    _add_run_options(add, seeds="4 in forage", population="256 in forage, or the paper's")
    add("--generations", type=int, metavar="G", help="in any domain but forage")
    add("--methods", nargs="+", metavar="M", help="those to compare, in any domain but forage")
    add("--grid-generations", type=int, metavar="G", help="generations in 2D")
    add("--physics-generations", type=int, metavar="G", help="generations of each run in physics")
    add("--mjx-episodes", type=int, metavar="N", help="tests of each champion in mjx; 0 for none")

    add = command("evolve", "Evolve pairs of controllers into a run folder, or resume there.")
    _add_evolve_options(add, seeds=1)

    add = command("sweep", "Evolve at each point of a grid of settings; write a table and a plot.")
    add(
        "--vary",
        nargs="+",
        action="append",
        type=_value,
        metavar=("KEY", "VALUE"),
        help="a config key and its values, such as: ga.mutation_std 0.05 0.1; may be repeated",
    )
    _add_evolve_options(add, seeds=4)
    add("--test-arena", metavar="A", help="default: as for evaluate")
    add("--test-steps", type=int, nargs="+", metavar="N", help="budgets (default: as for evaluate)")
    add("--test-episodes", type=int, metavar="N", help="for each champion (default: 512)")

    add = command("evaluate", "Measure a pair's success on fresh episodes.")
    add_conditions(add)
    add("--world", metavar="W", help=_ANY_WORLD)
    add(
        "--episodes",
        type=int,
        metavar="N",
        help="default: 1000; 128 in mjx or pybullet; one for each row of --starts",
    )
    add("--json", dest="as_json", action="store_true", help="print one JSON object")

    add = command("analyse", "Run the paper's analyses, with controls, on checkpoints or runs.")
    add(
        "sources", nargs="+", metavar="CHECKPOINT", help=f"{_CHECKPOINT}; or a folder of such files"
    )
    add("--only", nargs="+", metavar="NAME", help=f"any of {_ANALYSES} (default: all)")
    add("--out", type=as_path, metavar="DIR", help="a new folder (default: under results/analysis)")
    add("--world", metavar="W", help=_ANY_WORLD)
    add("--worlds", nargs="+", metavar="W", help="to compare (default: grid and a physical one)")
    _add_circumstances(add)
    add(
        "--steps",
        type=int,
        metavar="N",
        help="of the world that a pair is in (default: 6000; 500 moves in grid)",
    )
    add("--reach", type=int, metavar="R", help="the longest budget, as a multiple of --steps")
    add("--episodes", type=int, metavar="N", help="default: 512; 64 in mjx or pybullet")
    add("--exclude", nargs="+", default=(), metavar="NAME", help="pairs, such as 'seed 3'")

    add = command("cross-play", "Test each run's robot A with every other run's robot B.")
    add("sources", nargs="+", metavar="DIR", help="run folders of three or more seeds, to compare")
    add(
        "--out",
        type=as_path,
        metavar="DIR",
        help="a new folder (default: under results/cross-play)",
    )
    add("--world", metavar="W", help=f"{_WORLDS} (default: the first run's)")
    add("--steps", type=int, metavar="N", help="default: 6000; 500 moves in grid")
    add("--episodes", type=int, metavar="N", help="for each combination (default: 256)")
    _add_circumstances(add)

    add = command("replay", "Show one episode as an animation, or as an interactive 3D page.")
    add_conditions(add)
    add("--out", type=as_path, required=True, metavar="FILE", help="a .gif, .mp4 or .html")
    add("--world", metavar="W", help=_ANY_WORLD)
    add("--episode", type=int, default=0, metavar="K", help="which of evaluate's (default: 0)")
    add("--speed", type=float, metavar="X", help="times real time (default: 2)")

    add = command("export", "Write a run's champion in the authors' format, or a body as MJCF.")
    add("folder", metavar="DIR", help="a run folder")
    add("--out", type=as_path, required=True, metavar="FILE", help="a .json; for a body, a .xml")
    add("--seed", type=int, metavar="K", help="that seed's champion (default: the fittest)")

    add = command("report", "Write the page of any output folder again, or merge several.")
    add("folders", type=as_path, nargs="+", metavar="DIR")
    add("--out", type=as_path, metavar="FILE.html", help="default: report.html in the first DIR")
    return parser


def add_conditions(add: Any) -> None:
    """Add a checkpoint, and the conditions under which it is played."""
    add("checkpoint", metavar="CHECKPOINT", help=_CHECKPOINT)
    add("--champion", type=int, metavar="K", help="of a run's seed K (default: the fittest)")
    add("--steps", type=int, nargs="+", metavar="N", help="budgets: 1/240 s, or moves in grid")
    add("--starts", metavar="FILE.csv", help="with columns x_a, y_a, yaw_a, x_b, y_b, yaw_b")
    add("--mute", action="store_true", default=None, help="stop the signal's reception")
    _add_circumstances(add)


def _add_circumstances(add: Any) -> None:
    add("--arena", metavar="A", help=_ARENAS)
    add("--surface", metavar="S", help=f"{_SURFACES} (default: the checkpoint's, or slippery)")
    add("--rules", metavar="R", help=f"{_RULES} (default: the checkpoint's, or published)")
    add("--seed", type=int, metavar="K", help="of the test episodes (default: 0)")
    add("--swap-turns", action="store_true", default=None, help=_SWAP_TURNS)
    add_device(add)


def add_device(add: Any) -> None:
    add("--device", choices=DEVICES, help="fail unless on this (default: the best that JAX sees)")


def _add_evolve_options(add: Any, seeds: int) -> None:
    add("--out", type=as_path, required=True, metavar="DIR", help="the folder for the results")
    add("--world", metavar="W", help=f"{_WORLDS} (default: planar)")
    _add_run_options(add, seeds, population="32, or 128 in grid under the published rules")
    add("--generations", type=int, metavar="G", help="default: 150; raise it to extend a run")
    add("--controller", metavar="C", help="gru, the paper's (the default), mlp or braitenberg")
    add("--hidden-size", type=int, metavar="H", help="default: 16")
    add("--arena", dest="arenas", nargs="+", metavar="A", help=f"{_ARENAS} (default: those three)")
    add(
        "--from",
        dest="checkpoint",
        metavar="CHECKPOINT",
        help=f"start from {_CHECKPOINT}; its world, rules and surface become the defaults",
    )
    add("--swap-turns", action="store_true", default=None, help=_SWAP_TURNS)
    add("--distributed", action="store_true", help="share the work with the job's other processes")


def _value(text: str) -> Any:
    """A number or a flag as a config file would give it; any other word stays a word."""
    for read in (int, float, lambda text: json.loads(text.lower())):
        with contextlib.suppress(ValueError):
            return read(text)
    return text


def _add_run_options(add: Any, seeds: int | str, population: str) -> None:
    add("--config", metavar="FILE.toml", help="settings; options given here win over it")
    add("--rules", metavar="R", help=f"{_RULES} (default: default)")
    add("--surface", metavar="S", help=f"{_SURFACES} (default: slippery)")
    add(
        "--seeds",
        type=int,
        metavar="N",
        help=f"independent runs (default: {seeds}); raise it to add more",
    )
    add("--first-seed", type=int, metavar="K", help="default: 0")
    add(
        "--algorithm",
        metavar="NAME",
        help="ga (default), nsga2, tug, diversity, partners, or any of evosax's",
    )
    add("--tensorboard", action="store_true", help="log metrics for TensorBoard, in the folder")
    add("--population", type=int, metavar="P", help=f"default: {population}")
    add_device(add)
