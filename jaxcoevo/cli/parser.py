"""The commands' arguments. Values are checked by the library, so both give the same messages."""

import argparse
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from jaxcoevo.aliases import Table
from jaxcoevo.cli.options import (
    ANY_WORLD,
    CHECKPOINT,
    GENERATION,
    WORLDS,
    Add,
    add_checkpoint,
    add_circumstances,
    add_conditions,
    add_domain,
    add_evolve_options,
    add_run_options,
    add_task,
    add_tests,
    add_vary,
    add_which,
    parse_assignment,
)
from jaxcoevo.errors import InputError
from jaxcoevo.paths import as_path
from jaxcoevo.version import __version__

_MANY_CHECKPOINTS = f"a sweep, a study, {CHECKPOINT}"
_ANALYSES = (
    "release, ablations, approach, cue, asymmetry, transfer, budget, controls, turning, dynamics"
)


_COMMANDS = "jaxcoevo.forage.commands"
_EVOLVE, _EVALUATE = (
    f"{_COMMANDS}.settings:EvolveConfig",
    f"{_COMMANDS}.evaluation:EvaluateSettings",
)
_LISTEN = f"{_COMMANDS}.lineups:CommunicationSettings"
_TRACE = f"{_COMMANDS}.lineups:TraceSettings"


class Parser(argparse.ArgumentParser):
    """Its errors are one line, and its help shows the defaults that the library has."""

    settings: Sequence[str] = ()  # as module:class; they are imported only for the help

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see '{self.prog} --help')")

    def format_help(self, *formatter: Any, **options: Any) -> str:
        fields: Table = {}
        for name in self.settings:
            fields |= pkgutil.resolve_name(name).model_fields
        for action in self._actions:
            if field := fields.pop(action.dest, None):
                is_plain = type(field.default) in (int, float, str)
                if default := field.description or (is_plain and str(field.default)):
                    action.help = f"{action.help or ''} (default: {default})".strip()
        return super().format_help(*formatter, **options)

    def commands(self) -> Callable[..., Add]:
        """Return a function that adds a command, and returns that command's `add_argument`."""
        commands = self.add_subparsers(dest="command", required=True, metavar="COMMAND")

        def command(name: str, summary: str, *settings: str) -> Add:
            # No abbreviations: `evolve --seed 5` must not be taken for five seeds.
            added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            added.settings = settings
            if settings:
                added.add_argument(
                    "--set",
                    action="append",
                    type=parse_assignment,
                    metavar="KEY=VALUE",
                    help="any key, such as rules.senses.muted=true; may be repeated",
                )
            return added.add_argument

        return command


def build_parser() -> Parser:
    parser = Parser(prog="jaxcoevo", description="Co-evolution experiments in pure JAX.")
    parser.add_argument("--version", action="version", version=__version__)
    command = parser.commands()

    add = command(
        "study",
        "Run a whole experiment, or resume it, and write DIR/report.html.",
        "jaxcoevo.forage.replication.settings:StudyConfig",
    )
    add_domain(add)
    add("--out", type=as_path, metavar="DIR", help="default: results/DOMAIN")
    add_run_options(add)
    add("--generations", type=int, metavar="G", help="in any domain but forage")
    add("--methods", nargs="+", metavar="M", help="those to compare, in any domain but forage")
    add("--grid-generations", type=int, metavar="G", help="generations in 2D")
    add("--physics-generations", type=int, metavar="G", help="generations of each run in physics")
    add("--mjx-episodes", type=int, metavar="N", help="tests of each champion in mjx; 0 for none")

    add = command(
        "evolve", "Evolve pairs of controllers into a run folder, or resume there.", _EVOLVE
    )
    add_evolve_options(add)

    add = command(
        "sweep",
        "Evolve at each point of a grid of settings; write a table and a plot.",
        _EVOLVE,
        f"{_COMMANDS}.settings:SweepTests",
        "jaxcoevo.runs.planning:SweepSeeds",
    )
    add_domain(add)
    add_vary(add, "a config key and its values, such as: ga.mutation_std 0.05 0.1")
    add_evolve_options(add)
    add("--test-world", metavar="W", help="default: the points' own, or the first physical one")
    add("--test-arena", metavar="A", help="default: as for evaluate")
    add("--test-steps", type=int, nargs="+", metavar="N", help="budgets (default: as for evaluate)")
    add("--test-episodes", type=int, metavar="N", help="for each champion")

    add = command("status", "Say what a folder holds, how far it is, and how to go on with it.")
    add("folder", type=as_path, metavar="DIR", help="any output folder")
    add("--json", dest="as_json", action="store_true", help="print one JSON object")

    add = command(
        "evaluate", "Measure the success of a pair, or of many, on fresh episodes.", _EVALUATE
    )
    add("checkpoint", metavar="CHECKPOINT", help=_MANY_CHECKPOINTS)
    add_tests(add)
    add("--episodes", type=int, metavar="N")
    add("--json", dest="as_json", action="store_true", help="print JSON")
    add("--out", type=as_path, metavar="FILE", help="a .csv of the results, or an .html of curves")

    add = command(
        "compare", "Test runs on the same episodes, and compare each with the first.", _EVALUATE
    )
    add("sources", nargs="+", metavar="DIR", help=f"{_MANY_CHECKPOINTS}; in any domain")
    add_vary(add, "test each under these values too, such as: mute false true")
    add_tests(add, several=False)
    add("--episodes", type=int, metavar="N", help="for each champion")
    add("--json", dest="as_json", action="store_true", help="print one JSON object")
    add("--out", type=as_path, metavar="FILE.html", help="also write a page")

    add = command(
        "communication", "Measure what each champion signals, and whether it listens.", _LISTEN
    )
    add("source", metavar="CHECKPOINT", help=_MANY_CHECKPOINTS)
    add("--control", metavar="DIR", help="a run that evolved with the channel off")
    add_tests(add)
    add("--episodes", type=int, metavar="N", help="for each genome and condition")
    add("--json", dest="as_json", action="store_true", help="print a JSON object for each genome")
    add("--out", type=as_path, metavar="FILE.html", help="also write a page")

    add = command("trace", "Write what the robots sensed, chose and earned, as a table.", _TRACE)
    add("checkpoint", metavar="CHECKPOINT", help=_MANY_CHECKPOINTS)
    add("--out", type=as_path, required=True, metavar="FILE", help="a .csv or a .parquet")
    add_tests(add)
    add("--episodes", type=int, metavar="N", help="the first of evaluate's")

    add = command(
        "analyse",
        "Run the paper's analyses, with controls, on checkpoints or runs.",
        "jaxcoevo.forage.analysis.bench:AnalysisSettings",
    )
    add("sources", nargs="+", metavar="CHECKPOINT", help=f"{CHECKPOINT}; or a folder of such files")
    add("--only", nargs="+", metavar="NAME", help=f"any of {_ANALYSES} (default: all)")
    add("--out", type=as_path, metavar="DIR", help="a new folder (default: under results/analysis)")
    add("--world", metavar="W", help=ANY_WORLD)
    add("--worlds", nargs="+", metavar="W", help="to compare (default: grid and a physical one)")
    add_circumstances(add)
    add(
        "--steps",
        type=int,
        metavar="N",
        help="of the world that a pair is in (default: evaluate's largest)",
    )
    add("--reach", type=int, metavar="R", help="the longest budget, as a multiple of --steps")
    add("--episodes", type=int, metavar="N")
    add("--exclude", nargs="+", default=(), metavar="NAME", help="pairs, such as 'seed 3'")

    add = command(
        "cross-play",
        "Test each run's robot A with every other run's robot B.",
        "jaxcoevo.forage.analysis.crossing:CrossPlaySettings",
    )
    add("sources", nargs="+", metavar="DIR", help="run folders of three or more seeds, to compare")
    add(
        "--out",
        type=as_path,
        metavar="DIR",
        help="a new folder (default: under results/cross-play)",
    )
    add("--world", metavar="W", help=f"{WORLDS} (default: the first run's)")
    add("--steps", type=int, metavar="N", help="the largest of the budgets is used")
    add("--episodes", type=int, metavar="N", help="for each combination")
    add_circumstances(add)

    add = command(
        "replay",
        "Show one episode as an animation, or as an interactive 3D page.",
        _EVALUATE,
        "jaxcoevo.experiments.viewing.replays:ReplaySettings",
    )
    add_checkpoint(add)
    add("--generation", type=int, metavar="G", help=GENERATION)
    add("--out", type=as_path, required=True, metavar="FILE", help="a .gif, .mp4 or .html")
    add("--world", metavar="W", help=ANY_WORLD)
    add_conditions(add)
    add_task(add)
    add("--episode", type=int, metavar="K", help="which of evaluate's")
    add("--speed", type=float, metavar="X", help="times real time")

    add = command("export", "Write a run's champion in the authors' format, or a body as MJCF.")
    add("folder", metavar="DIR", help="a run folder")
    add(
        "--out",
        type=as_path,
        required=True,
        metavar="FILE",
        help="a .json; for recruit, also a .npy; for a body, a .xml; for several, a folder",
    )
    add_which(add, "--seed")
    add_task(add)

    add = command("report", "Write the page of any output folder again, or merge several.")
    add("folders", type=as_path, nargs="+", metavar="DIR")
    add("--out", type=as_path, metavar="FILE.html", help="default: report.html in the first DIR")
    return parser
