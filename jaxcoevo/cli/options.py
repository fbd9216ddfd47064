"""The options that several commands share."""

import argparse
import contextlib
import tomllib
from collections.abc import Callable

from jaxcoevo.domains import DEFAULT_DOMAIN, DOMAINS
from jaxcoevo.paths import as_path
from jaxcoevo.runs.hardware.devices import DEVICES

CHECKPOINT = "a run folder, a JSON file, or a pair that ships: champion, braitenberg or random"
GENERATION = "the best member that was kept from that generation, in place of the champion"
WORLDS = "grid, planar or mjx"
ANY_WORLD = "grid, planar, mjx or pybullet (default: the checkpoint's)"
_RULES = "default or published"
_SURFACES = "slippery or grippy"
_ARENAS = "random_obstacles, u_shape, n_shape or FILE.json"
_SWAP_TURNS = "exchange the network's left and right, to carry a published 2D checkpoint into 3D"
type Add = Callable[..., argparse.Action]  # a command's `add_argument`


def add_checkpoint(add: Add) -> None:
    add("checkpoint", metavar="CHECKPOINT", help=CHECKPOINT)
    add("--champion", type=int, metavar="K", help="of a run's seed K (default: the fittest)")


def add_which(add: Add, seed: str) -> None:
    add(
        seed,
        dest="champion",
        type=_many,
        metavar="K|all",
        help="of a run's seed K (default: the fittest)",
    )
    add("--generation", type=_many, metavar="G|all", help=GENERATION)
    add("--best", type=_many, metavar="K|all", help="the best K of the last population")


def add_tests(add: Add, several: bool = True) -> None:
    if several:
        add_which(add, "--champion")
    else:
        add("--generation", type=int, metavar="G", help=GENERATION)
    add("--world", metavar="W", help=ANY_WORLD)
    add_conditions(add)
    add_task(add)


def add_task(add: Add) -> None:
    add(
        "--task",
        metavar="NAME",
        help="forage, recruit, a registered task, or MODULE:NAME for your own",
    )


def add_vary(add: Add, about: str) -> None:
    about += "; may be repeated"
    add("--vary", nargs="+", action="append", type=_value, metavar=("KEY", "VALUE"), help=about)


def add_conditions(add: Add) -> None:
    """Add the conditions under which a checkpoint is played."""
    add("--steps", type=int, nargs="+", metavar="N", help="budgets: 1/240 s, or moves in grid")
    add("--starts", metavar="FILE.csv", help="with columns x_a, y_a, yaw_a, x_b, y_b, yaw_b")
    add("--mute", action="store_true", default=None, help="stop the signal's reception")
    add_circumstances(add)


def add_circumstances(add: Add) -> None:
    add("--arena", metavar="A", help=_ARENAS)
    add("--surface", metavar="S", help=f"{_SURFACES} (default: the checkpoint's)")
    add("--rules", metavar="R", help=f"{_RULES} (default: the checkpoint's)")
    add("--seed", type=int, metavar="K", help="of the test episodes")
    add("--swap-turns", action="store_true", default=None, help=_SWAP_TURNS)
    add_device(add)


def add_device(add: Add) -> None:
    add("--device", choices=DEVICES, help="fail unless on this (default: the best that JAX sees)")


def add_evolve_options(add: Add) -> None:
    add("--out", type=as_path, required=True, metavar="DIR", help="the folder for the results")
    add_task(add)
    add("--world", metavar="W", help=WORLDS)
    add_run_options(add)
    add("--generations", type=int, metavar="G", help="raise it to extend a run")
    add("--controller", metavar="C", help="gru (the paper's), mlp or braitenberg")
    add("--hidden-size", type=int, metavar="H")
    add("--keep-every", type=int, metavar="G", help="keep each seed's best so often; 0 for never")
    add("--arena", dest="arenas", nargs="+", metavar="A", help=_ARENAS)
    add(
        "--from",
        dest="checkpoint",
        metavar="CHECKPOINT",
        help=f"start from {CHECKPOINT}; its world, rules and surface become the defaults",
    )
    add("--swap-turns", action="store_true", default=None, help=_SWAP_TURNS)
    add("--distributed", action="store_true", help="share the work with the job's other processes")


def add_domain(add: Add) -> None:
    about = "default: %(default)s, whose defaults are shown below"
    add("domain", nargs="?", choices=DOMAINS, default=DEFAULT_DOMAIN, help=about)


def _value(text: str) -> object:
    """A value as a config file would give it. Any other word stays a word."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for read in (int, float):
        with contextlib.suppress(ValueError):
            return read(text)
    if not text.startswith(tuple("[{\"'")):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        raise argparse.ArgumentTypeError(
            f"{text!r:.60} is not valid TOML ({error.msg}); words in a list need quotes"
        ) from None


def _many(text: str) -> int | str:
    if text.lower() != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r:.60} should be a whole number, or all")
    return int(text) if text.isdecimal() else "all"


def parse_assignment(text: str) -> tuple[str, object]:
    key, equals, value = map(str.strip, text.partition("="))
    if not (key and equals and value):
        raise argparse.ArgumentTypeError(f"{text!r:.60} should be KEY=VALUE")
    return key, _value(value)


def add_run_options(add: Add) -> None:
    add("--config", metavar="FILE.toml", help="settings; options given here win over it")
    add("--rules", metavar="R", help=_RULES)
    add("--surface", metavar="S", help=_SURFACES)
    add(
        "--seeds",
        type=int,
        metavar="N",
        help="independent runs; raise it to add more",
    )
    add("--first-seed", type=int, metavar="K")
    add(
        "--algorithm",
        metavar="NAME",
        help="ga (the paper's), nsga2, tug, diversity, partners, or any of evosax's",
    )
    add("--tensorboard", action="store_true", help="log metrics for TensorBoard, in the folder")
    add("--population", type=int, metavar="P")
    add_device(add)
