"""Programs as text, and in files. Reading builds a tree from the words; nothing is ever run."""

import ast
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Count, Settings, parse
from jaxcoevo.paths import as_path
from jaxcoevo.runs.champions import champion_text, read_champion
from jaxcoevo.runs.storage.folder import atomic_write
from jaxcoevo.runs.storage.replacing import check_outside_run
from jaxcoevo.tron.program import MAX_TOKENS, SENSORS, Op, Program, Tree, from_tree, to_tree

PUBLISHED_WIDTH = 256
# The rules that Funes reduces his robot 510006 to.
ROBOT_510006 = "IFLTE(A, 0.92063, A, IFLTE(0.92063, F, IFLTE(C, G, RIGHT, LEFT), LEFT))"

Width = Annotated[Count, Field(ge=8, le=1024)]

_WORDS = {name: op for op, name in enumerate(SENSORS)} | {"LEFT": Op.LEFT, "RIGHT": Op.RIGHT}
_SIGNS = {Op.ADD: ast.Add, Op.SUBTRACT: ast.Sub, Op.MULTIPLY: ast.Mult, Op.DIVIDE: ast.Div}
_SHOWN = {Op.ADD: ("+", 1), Op.SUBTRACT: ("-", 1), Op.MULTIPLY: ("*", 2), Op.DIVIDE: ("/", 2)}
_MAX_CHARACTERS = 100 * MAX_TOKENS


def to_text(program: Program) -> str:
    """Return an expression that `from_text` reads back exactly.

    >>> to_text(from_text("iflte(a, 0.5, (b + c) * d, left)"))
    'IFLTE(A, 0.5, (B + C) * D, LEFT)'
    """
    names = {op: name for name, op in _WORDS.items()}

    def show(tree: Tree, needed: int = 0) -> str:
        op, *rest = tree
        if op in _SHOWN:
            sign, binding = _SHOWN[op]
            text = f"{show(rest[0], binding)} {sign} {show(rest[1], binding + 1)}"
            return f"({text})" if binding < needed else text
        if op == Op.IFLTE:
            return f"IFLTE({', '.join(map(show, rest))})"
        return str(np.float32(rest[0])) if op == Op.CONSTANT else names[op]

    return show(to_tree(program))


def from_text(text: str) -> Program:
    """Read sensors A to H, numbers, LEFT, RIGHT, + - * / and IFLTE(a, b, then, otherwise)."""
    too_long = InputError(f"a program has at most {MAX_TOKENS} tokens, nested under 200 deep")
    ops, count = {kind: op for op, kind in _SIGNS.items()}, 0

    def read(node: ast.expr) -> Tree:
        nonlocal count
        if (count := count + 1) > MAX_TOKENS:
            raise too_long
        match node:
            case ast.Name(name) if name.upper() in _WORDS:
                return (_WORDS[name.upper()],)
            case ast.Constant(int() | float() as value) if value < 1e30:
                return Op.CONSTANT, value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)) if value < 1e30:
                return Op.CONSTANT, -value
            case ast.BinOp(left, sign, right) if type(sign) in ops:
                return ops[type(sign)], read(left), read(right)
            case ast.Call(ast.Name(name), [_, _, _, _] as arguments, []) if name.upper() == "IFLTE":
                return Op.IFLTE, *map(read, arguments)
        raise InputError(f"{ast.unparse(node)!r:.60} is no part of a Tron program")

    if len(text) > _MAX_CHARACTERS:
        raise too_long
    try:
        return from_tree(read(ast.parse(" ".join(text.split()), mode="eval").body))
    except SyntaxError as error:
        raise InputError(f"not a program: {error.msg}, at character {error.offset}") from None
    except RecursionError, MemoryError:
        raise too_long from None


class _ProgramFile(Settings):
    program: str
    width: Width = PUBLISHED_WIDTH


def program_text(program: Program, width: int) -> str:
    return champion_text("tron", width=width, program=to_text(program))


def save_program(program: Program, path: str | Path, width: int = PUBLISHED_WIDTH) -> None:
    """Write a program's file, with the width of its arena. Only another such file is replaced."""
    check_outside_run(path := as_path(path))
    if path.exists():
        load_program(path)
    atomic_write(path, program_text(program, width))


def load_program(path: str | Path, seed: int | None = None) -> tuple[Program, int]:
    """Read a program and its arena's width from its file, or from a run: its champion."""
    return read_champion(path, "tron", seed, build_program)


def build_program(values: Table) -> tuple[Program, int]:
    file = parse(_ProgramFile, values)
    return from_text(file.program), file.width
