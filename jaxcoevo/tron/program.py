"""Genetic-programming trees in arrays of a fixed size, and how they are made.

Tokens are in postfix order, so a subtree is a run of tokens that ends at its root, and running a
program from left to right is a walk along the array.
"""

import enum
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.arrays import select, stack

SENSORS = "ABCDEFGH"
MAX_TOKENS = 512
DEPTHS = range(2, 8)  # of random trees, in edges


class Op(enum.IntEnum):
    """A token's meaning. Those below `CONSTANT` read the sensor of that number."""

    CONSTANT = 8
    LEFT = 9
    RIGHT = 10
    ADD = 11
    SUBTRACT = 12
    MULTIPLY = 13
    DIVIDE = 14
    IFLTE = 15


ARITY = np.array([0] * 11 + [2] * 4 + [4], np.int32)
_TERMINALS, _FUNCTIONS = range(Op.LEFT), range(Op.LEFT, len(ARITY))


class Program(struct.PyTreeNode):
    """One tree. Entries past its `length` are 0."""

    op: Array  # [512], int8
    value: Array  # [512], of the constants
    size: Array  # [512], int16: the tokens in the subtree that ends at each
    length: Array


Tree = tuple[Any, ...]  # an op and its arguments, or Op.CONSTANT and a number


def from_tree(tree: Tree) -> Program:
    """Lay out a nested tree of at most `MAX_TOKENS` tokens."""
    tokens: list[tuple[int, float, int]] = []

    def lay_out(op: int, *rest: Any) -> None:
        start = len(tokens)
        for argument in rest[: ARITY[op]]:
            lay_out(*argument)
        tokens.append((op, rest[0] if op == Op.CONSTANT else 0, len(tokens) + 1 - start))

    lay_out(*tree)
    op, value, size = np.pad(tokens, ((0, MAX_TOKENS - len(tokens)), (0, 0))).T
    arrays: Any = op.astype(np.int8), np.float32(value), np.int16(size), np.int32(len(tokens))
    return Program(*arrays)


def to_tree(program: Program) -> Tree:
    stack: list[Tree] = []
    for op, value in zip(
        *(np.asarray(a)[: program.length].tolist() for a in (program.op, program.value)),
        strict=True,
    ):
        split = len(stack) - ARITY[op]
        stack[split:] = [(op, value) if op == Op.CONSTANT else (op, *stack[split:])]
    return stack[0]


def random_programs(key: Array, count: int) -> Program:
    """Return ramped half-and-half trees, leaves [count, ...]. The host draws them.

    A tree is drawn again if it is too large. Funes counts the turns among the functions, so they
    can end a branch of a full tree.
    """
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((count, *leaf.shape), leaf.dtype), from_tree((0,))
    )
    draw = functools.partial(_draw_programs, count)
    return jax.pure_callback(draw, shapes, jax.random.key_data(key), vmap_method="sequential")


def _draw_programs(count: int, seed: Array) -> Program:
    rng = np.random.RandomState(np.asarray(seed))  # NumPy never changes this one's stream

    def grow(depth: int, full: bool, room: list[int]) -> Tree:
        room[0] -= 1
        ops = _TERMINALS if depth == 0 or room[0] < 0 else _FUNCTIONS if full else range(len(ARITY))
        op = ops[int(rng.random_sample() * len(ops))]
        if op == Op.CONSTANT:
            return op, rng.random_sample()
        return op, *(grow(depth - 1, full, room) for _ in range(ARITY[op]))

    def draw(index: int) -> Program:
        while True:
            room = [MAX_TOKENS]
            tree = grow(DEPTHS[index // 2 % len(DEPTHS)], index % 2 == 0, room)
            if room[0] >= 0 and ARITY[tree[0]]:
                return from_tree(tree)

    return stack([draw(index) for index in range(count)])


def crossover(key: Array, first: Program, second: Program, params: Any = None) -> Program:
    """Replace a random subtree of `first` with one of `second`, unless that is too large."""
    cut, graft = jax.random.randint(
        key, (2,), 0, jnp.stack([first.length, second.length]), jnp.int32
    )
    removed, added = jnp.int32(first.size[cut]), jnp.int32(second.size[graft])
    start, growth, index = cut + 1 - removed, added - removed, jnp.arange(MAX_TOKENS)
    is_ancestor = (index > cut) & (index - first.size < cut)
    resized = first.replace(size=first.size + jnp.int16(is_ancestor * growth))

    def splice(own: Array, other: Array) -> Array:
        after = own.at[index - growth].get(mode="fill", fill_value=0)
        grafted = other[index - start + graft + 1 - added]
        return jnp.where(index < start, own, jnp.where(index < start + added, grafted, after))

    arrays = (
        splice(getattr(resized, name), getattr(second, name)) for name in ("op", "value", "size")
    )
    child = Program(*arrays, first.length + growth)  # type: ignore[call-arg]
    return select(child.length <= MAX_TOKENS, child, first)
