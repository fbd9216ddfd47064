"""The files that hold a task's genomes: our JSON, and flat .npy vectors."""

import io
import math
import tokenize
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcoevo.aliases import Table, Values
from jaxcoevo.arrays.reading import LARGEST_FLOAT
from jaxcoevo.errors import InputError, one_line
from jaxcoevo.experiments.lineups import Member
from jaxcoevo.experiments.tasks import TaskMaker
from jaxcoevo.inputs import error_context, parse_json
from jaxcoevo.report import SIGNATURE
from jaxcoevo.robots.catalogue import controllers_for
from jaxcoevo.robots.controllers import HIDDEN_SIZE, Weights
from jaxcoevo.robots.env import Env
from jaxcoevo.runs.champions import (
    champion_text,
    check_file_choice,
    check_run,
    file_values,
    read_champion,
)
from jaxcoevo.runs.picking import MakeJob, Which, pick_many


class Loaded(NamedTuple):
    member: Member
    values: Table  # what its champion's file says of it: the controller and the task's settings
    genome: Weights


def read_genomes(maker: TaskMaker, path: Path, which: Which, make_job: MakeJob) -> list[Loaded]:
    """From a run folder, a champion's file or a .npy."""
    if not path.is_dir():
        check_file_choice(path, which)
        seed = None if which.champion == "all" else which.champion
        if path.suffix.lower() == ".npy" and seed is None:
            with error_context(path):
                return [_unflatten(maker, _read_vector(path))]
        values, genome = read_champion(path, maker.domain, seed, lambda v: (v, weights_in(v)))
        return [Loaded(Member(values.get("seed"), None, None), values, genome)]
    check_run(path, maker.domain)
    picks = pick_many(path, which, make_job)
    with error_context(path):
        files = {
            text: file_values(parse_json(text), maker.domain) for text in {p.text for p in picks}
        }
        return [
            Loaded(
                Member(p.seed, p.generation, p.rank),
                files[p.text],
                p.weights or weights_in(files[p.text]),
            )
            for p in picks
        ]


def senses_of(env: Env) -> list[str]:
    """In the order of the inputs, each with its size."""
    return [f"{sense.name} ({sense.size})" for sense in env.observation_spec.senses]


def check_senses(values: Values, env: Env) -> None:
    """Refuse to give a genome other inputs than those that its file says it evolved with."""
    if (then := values.get("senses")) and then != (now := senses_of(env)):
        raise InputError(f"evolved with the senses {then!s:.200}, and the task now has {now}")


def weights_in(values: Table) -> Weights:
    try:
        return {name: np.asarray(each, np.float32) for name, each in values["weights"].items()}
    except KeyError, AttributeError, TypeError, ValueError:
        raise InputError("its weights are missing, or are not tables of numbers") from None


def weights_text(domain: str, values: Values, genome: Weights) -> str:
    return champion_text(
        domain, **{**values, "weights": {k: v.tolist() for k, v in genome.items()}}
    )


def flat_bytes(maker: TaskMaker, loaded: Loaded) -> bytes:
    """A .npy of one GRU's weights, in 64 bits and row by row."""
    network = controllers_for(maker.make(loaded.values.get("task", {}))[0]).make()
    shapes = {name: each.shape for name, each in loaded.genome.items()}
    if shapes != {name: (1, *shape) for name, shape in network.shapes.items()}:
        raise InputError(f"a .npy holds one shared GRU of {HIDDEN_SIZE} units; export a .json")
    flat = np.concatenate([loaded.genome[name].ravel() for name in network.shapes], dtype="<f8")
    np.save(file := io.BytesIO(), flat)
    # It has no room for a comment, but readers stop at the array's end.
    return file.getvalue() + SIGNATURE


def _read_vector(path: Path) -> np.ndarray:
    try:
        # Mapped, so that a header which claims a huge array allocates nothing.
        vector = np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise InputError(error.strerror) from None
    except (ValueError, EOFError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"not a .npy file of plain numbers ({one_line(error)})") from None
    if vector.dtype.kind != "f":
        raise InputError(f"holds {vector.dtype.name} values, and a genome's are floating-point")
    if vector.ndim != 1:
        raise InputError(f"has the shape {vector.shape}, and a genome is one flat vector")
    return vector


def _unflatten(maker: TaskMaker, vector: np.ndarray) -> Loaded:
    if isinstance(task := maker.flat_genomes.get(len(vector), {}), str):
        raise InputError(f"has {len(vector):,} numbers, so it {task}")
    shapes = controllers_for(maker.make(task)[0]).make().shapes
    if len(vector) != (ends := np.cumsum([math.prod(each) for each in shapes.values()]))[-1]:
        others = (
            f", or {n:,} with {', '.join(t)}"
            for n, t in maker.flat_genomes.items()
            if isinstance(t, dict)
        )
        raise InputError(
            f"has {len(vector):,} numbers, and a genome has {ends[-1]:,}{''.join(others)}"
        )
    if len(bad := np.flatnonzero(~(abs(vector) <= LARGEST_FLOAT))):
        raise InputError(f"number {bad[0]:,} is {vector[bad[0]]}, not a finite 32-bit number")
    parts = np.split(np.array(vector, np.float32), ends[:-1])
    genome = {
        name: part.reshape(1, *shapes[name]) for name, part in zip(shapes, parts, strict=True)
    }
    return Loaded(Member(None, None, None), {"controller": "gru", "task": task}, genome)
