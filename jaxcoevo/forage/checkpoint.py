"""Checkpoints, in the authors' JSON format. Ours add keys that their loaders ignore."""

import dataclasses
import functools
import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from jaxcoevo.aliases import Table, Values
from jaxcoevo.arrays.reading import read_numbers
from jaxcoevo.errors import InputError
from jaxcoevo.experiments.settings import HiddenSize
from jaxcoevo.forage.controllers import CONTROLLERS, GRUController, Pair, braitenberg_pair
from jaxcoevo.forage.robot import ROBOTS
from jaxcoevo.forage.rule_sets import as_table, changes_in, is_paper_2d, spell_out
from jaxcoevo.inputs import (
    Count,
    Index,
    Settings,
    digest_of,
    error_context,
    merge_changes,
    parse,
    parse_json,
    read_json,
    suggest,
)
from jaxcoevo.migrations import current_rules
from jaxcoevo.paths import as_path
from jaxcoevo.robots.catalogue import CUSTOM, ControllerChoice
from jaxcoevo.robots.controllers import HIDDEN_SIZE, Network, Shapes
from jaxcoevo.runs.champions import champion_values, check_file_choice, check_run, member_name
from jaxcoevo.runs.picking import Which, WhichKeys, pick_many
from jaxcoevo.runs.storage.folder import FORMAT, atomic_write, check_format
from jaxcoevo.runs.storage.replacing import check_outside_run
from jaxcoevo.runs.storage.tables import champion_path

SHAPES = GRUController().shapes
SHIPPED = ("champion", "braitenberg", "random")  # words that stand for the pairs that ship

_BRAINS = ("brain_a", "brain_b")
_OURS = "jaxcoevo"
_VALUES = "rule_values"  # every rule, so that the file outlives a change of the defaults
# The authors' 3D viewer takes a file whose name lacks "social" for a Braitenberg vehicle, and plays
# one with no weights. Words in the place of a vehicle's bias stop it.
_NO_VEHICLE = {"left_bias": "Not a vehicle: essim3d.py plays a GRU only if its name has 'social'."}


class Ancestor(Settings):
    """A pair that a run was started from. The world and seed of a bare file are not known."""

    weights: str  # their digest
    world: str | None = None
    seed: Index | None = None
    from_scratch: bool = False  # known to have had no ancestor of its own


class Origin(Settings):
    """Where a pair evolved, and so how it is evaluated. The defaults describe a bare file."""

    format: Count = FORMAT
    world: str = "planar"
    surface: str = "slippery"
    rules: str | Table = "published"  # a base and changes to it, which hold in any world
    arena: str | Table | None = None  # its first, if it did not train on the usual ones
    seed: Index | None = None
    generation: Index | None = None  # that the run had reached, if this was read from its folder
    rank: Count | None = None  # on that generation's training episodes; a champion has none
    ancestry: list[Ancestor] | None = None  # oldest first; empty from scratch, and None if unknown
    controller: str = "gru"
    hidden_size: HiddenSize = HIDDEN_SIZE
    own: dict[str, str] = {}  # noqa: RUF012 (names for a user's controller, world and fitness)


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A pair of controllers and its origin."""

    pair: Pair
    origin: Origin = Origin()  # noqa: RUF009 (it is immutable)
    controller: ControllerChoice | None = (
        None  # a Flax module, in place of the one that the origin names
    )

    def network(self) -> Network:
        """Return the controller that these weights belong to, checked against them."""
        if any(len(weights) != ROBOTS for weights in self.pair.values()):
            raise InputError("the weights do not fit the controller: a pair's leaves are [2, ...]")
        return CONTROLLERS.restore(vars(self.origin), self.controller, self.pair)

    def with_controller(self, controller: ControllerChoice | None) -> Self:
        """Return a copy that is played by `controller`, unless that is None."""
        if controller is None:
            return self
        return dataclasses.replace(self, controller=CONTROLLERS.make(controller))

    @property
    def fits_the_authors(self) -> bool:
        """Whether their simulators can read it."""
        return self.origin.controller in ("gru", "mlp") and self.origin.hidden_size == HIDDEN_SIZE

    def to_json(self) -> str:
        """Return the text of a checkpoint file."""
        origin = self.origin
        names: Iterable[str] = self.pair
        if origin.controller != CUSTOM:
            network = self.network()
            origin, names = origin.model_copy(update=CONTROLLERS.describe(network)), network.shapes
        data: Table = {
            brain: {name: np.asarray(self.pair[name])[robot].tolist() for name in names}
            for robot, brain in enumerate(_BRAINS)
        }
        ours = origin.model_dump() | {
            "format": FORMAT,
            _VALUES: spell_out(origin.rules, origin.world),
        }
        return json.dumps(
            data | {"type": origin.controller, "agents": 2, _OURS: ours} | _NO_VEHICLE
        )

    def line(self) -> list[Ancestor]:
        """Return this pair's known ancestors and then itself: the ancestry of a run from it."""
        origin, known = self.origin, self.origin.seed is not None
        itself = Ancestor(
            weights=digest([self.pair]),
            world=origin.world if known else None,
            seed=origin.seed,
            from_scratch=origin.ancestry == [],
        )
        return [*(origin.ancestry or []), itself]

    def caveat(self) -> str | None:
        """Say how the authors' simulators would treat this pair differently, if they would."""
        changes = changes_in(self.origin.rules, self.origin.world)
        if changes["base"] != "published":
            return (
                "this pair evolved under the default rules; the authors' simulators apply the "
                "published senses, instincts and stall rule, so it will behave differently there"
            )
        if sections := changes.keys() - {"base", "fitness", "training"}:
            return (
                f"the authors' simulators ignore its changed rules ({', '.join(sorted(sections))})"
            )
        if self.origin.controller == "mlp":
            return "only the authors' 2D simulator reads an MLP"
        if is_paper_2d(changes, self.origin.world):
            return (
                "this is a 2D pair: in the authors' 3D simulator its left and right are exchanged"
            )
        return None


def check_world_given(origin: Origin, given: Values) -> None:
    """A user's world may bear the name of one of ours, which must not silently take its place."""
    if "world" in origin.own and "world" not in given:
        raise InputError(
            f"this pair evolved in your own world, {origin.own['world']}; in Python, pass it again "
            "as world=, or name another"
        )


def digest(pairs: list[Pair]) -> str:
    """A name for these weights."""
    names = [
        [*(name for name in SHAPES if name in pair), *sorted(pair.keys() - SHAPES)]
        for pair in pairs
    ]
    return "sha256:" + digest_of(
        pair[name] for pair, its in zip(pairs, names, strict=True) for name in its
    )


def load_checkpoint(
    path: str | Path, seed: int | None = None, controller: ControllerChoice | None = None
) -> Checkpoint:
    """Read a checkpoint file, or a run folder's champion: that of `seed`, or else the fittest.

    The bare words "champion", "braitenberg" and "random" name the pairs that ship with jaxcoevo,
    unless such a path exists. Weights for a module of your own need it again, as `controller`.
    """
    if path in SHIPPED and not Path(path).exists():
        if path != "champion":
            if seed is not None:
                raise InputError(f"{path}: is a baseline, and not the champion of seed {seed}")
            origin = Origin(controller=str(path), rules={"base": "default"})
            return Checkpoint({} if path == "random" else braitenberg_pair(), origin)
        path = Path(__file__).with_name("champion.json")
    values, pick = champion_values(path := as_path(path), "forage", seed)
    with error_context(path):
        checkpoint = _read_checkpoint(values)
        if seed not in (None, checkpoint.origin.seed):
            raise InputError(f"holds one pair, which is not the champion of seed {seed}")
    if pick is not None:
        origin = checkpoint.origin.model_copy(update={"generation": pick.generation})
        checkpoint = dataclasses.replace(checkpoint, origin=origin)
    return checkpoint.with_controller(controller)


def load_checkpoints(
    path: str | Path, controller: ControllerChoice | None = None, **which: Unpack[WhichKeys]
) -> list[Checkpoint]:
    """Read several of a run's pairs, in order of seed, generation and rank.

    `champion` is a seed or "all", and the fittest if unset. `generation`, a number or "all", takes
    the best members that were kept along the way. `best` takes so many of the last population.
    """
    chosen = Which.take_from(dict(which))
    if not (folder := as_path(path)).is_dir():
        check_file_choice(path, chosen)
        return [
            load_checkpoint(path, None if chosen.champion == "all" else chosen.champion, controller)
        ]
    check_run(folder, "forage")
    read, found = functools.cache(parse_checkpoint), []
    for pick in pick_many(folder, chosen):
        with error_context(champion_path(folder, pick.seed)):
            champion = read(pick.text)
        # A shared brain drives both robots.
        pair = {
            name: each.repeat(ROBOTS // len(each), axis=0)
            for name, each in (pick.weights or champion.pair).items()
        }
        origin = champion.origin.model_copy(
            update={"generation": pick.generation, "rank": pick.rank}
        )
        found.append(Checkpoint(pair, origin).with_controller(controller))
    return found


def parse_checkpoint(text: str) -> Checkpoint:
    return _read_checkpoint(parse_json(text))


def load_collection(path: str | Path) -> dict[str, Checkpoint]:
    """Read a checkpoint, or a JSON object of them by name, whose brains may be only read-outs."""
    if as_path(path).is_file():
        with error_context(path):
            data = read_json(as_path(path))
            if data and all(isinstance(v, dict) and _BRAINS[0] in v for v in data.values()):
                return {name: _read_member(name, member) for name, member in data.items()}
    return {Path(path).stem: load_checkpoint(path)}


def _read_member(name: str, data: Table) -> Checkpoint:
    with error_context(name):
        first = data[_BRAINS[0]]
        return _read_checkpoint(
            data, isinstance(first, dict) and "w_out" in first and "w_gru" not in first
        )


def save_checkpoint(checkpoint: Checkpoint, path: str | Path) -> None:
    """Write a checkpoint file. Of existing files, only one that jaxcoevo wrote is replaced."""
    _check_replaceable(path := as_path(path))
    atomic_write(path, checkpoint.to_json())


def save_checkpoints(checkpoints: Sequence[Checkpoint], folder: Path) -> None:
    """Write a run's pairs into a folder, named by seed, generation and rank."""
    if folder.is_file() or folder.suffix.lower() == ".json":
        raise InputError(f"{folder}: several checkpoints go into a folder; name one")
    origins = (each.origin for each in checkpoints)
    paths = [folder / member_name(each.seed, each.generation, each.rank) for each in origins]
    for path in paths:
        _check_replaceable(path)
    for path, checkpoint in zip(paths, checkpoints, strict=True):
        atomic_write(path, checkpoint.to_json())


def _check_replaceable(path: Path) -> None:
    check_outside_run(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if path.exists() and path.stat().st_size and not _is_export(path):
        raise InputError(
            f"{path}: exists and is not one of jaxcoevo's checkpoints; name a new file"
        )


def _is_export(path: Path) -> bool:
    try:
        return read_json(path).keys() >= {_OURS, *_BRAINS}
    except InputError:
        return False


def _read_origin(ours: object) -> Origin:
    if not isinstance(ours, dict):
        raise InputError(f"{_OURS} is not an object")
    check_format(ours)
    values = ours.pop(_VALUES, None)
    origin = parse(Origin, ours, prefix=(_OURS,))
    if isinstance(values, dict) and origin.seed is not None:
        values = current_rules(origin.format, origin.controller, values)
    rules = merge_changes(changes_in(values or origin.rules, origin.world), as_table(origin.rules))
    return origin.model_copy(update={"rules": rules})


def _read_checkpoint(data: Table, read_outs_only: bool = False) -> Checkpoint:
    origin = _read_origin(data.pop(_OURS, {}))
    if data.get("encoding") == "braitenberg" or "left_weights" in data:
        raise InputError(
            "drives its wheels directly, which no world here allows; name braitenberg in its "
            "place for our vehicle, which takes the five actions"
        )
    said = data.pop("type", None)
    _check_two_robots(data)
    places = _BRAINS if data.keys() & set(_BRAINS) else ("brain",) * 2
    brains: Table = {place: data.get(place) if place in _BRAINS else data for place in places}
    for place, brain in brains.items():
        if not isinstance(brain, dict):
            raise InputError(f"{place} is missing, or is not an object")
    first = brains[places[0]]
    if origin.controller == CUSTOM:
        shapes = {name: read_numbers(first[name], name).shape for name in first}
    else:
        if not (data.keys() & set(_BRAINS) or first.keys() & {*SHAPES, "w1"}):
            raise InputError("not a checkpoint: it has neither brain_a and brain_b, nor w_gru")
        kind = str(said or ("mlp" if "w1" in first else "gru")).lower()
        origin = origin.model_copy(update={"controller": kind})
        shapes = CONTROLLERS.make(kind, origin.hidden_size).shapes
    parts = ("w_out", "b_out", "w_res") if read_outs_only else shapes
    read = [_read_brain(brains[place], place, shapes, parts) for place in places]
    return Checkpoint({name: np.stack([brain[name] for brain in read]) for name in parts}, origin)


def _check_two_robots(data: Table) -> None:
    brains, agents = [key for key in data if key.startswith("brain_")], data.pop("agents", 2)
    data.pop("left_bias", None)
    if others := sorted({*brains} - {*_BRAINS}):
        raise InputError(f"has {len(brains)} brains, with {others[0]:.40}; the task has two robots")
    if agents != 2 and (brains or agents != 1):
        raise InputError(f"is for {agents!r:.40} agents; the task has two robots")


def _read_brain(brain: Table, place: str, shapes: Shapes, parts: Collection[str]) -> Pair:
    if unknown := sorted(brain.keys() - shapes.keys()):
        raise InputError(f"unknown key '{place}.{unknown[0]}'; {suggest(unknown[0], shapes)}")
    # The authors' older files lack it.
    brain = {"w_res": np.zeros(SHAPES["w_res"]).tolist()} | brain
    weights = {name: read_numbers(brain.get(name), f"{place}.{name}") for name in parts}
    for name, values in weights.items():
        if values.shape != shapes[name]:
            raise InputError(f"{place}.{name} has shape {values.shape}, not {shapes[name]}")
    return weights
