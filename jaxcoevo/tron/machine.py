"""Run a program on a stack, jumping over the branches that it does not take."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxcoevo.arrays.scalars import read, write
from jaxcoevo.tron.program import MAX_TOKENS, Op, Program

STACK = MAX_TOKENS // 2 + 2  # a tree with this many leaves would have more tokens than it may
_END = 2 * MAX_TOKENS


class Code(NamedTuple):
    """A program that is ready to run."""

    # [512]. From the lowest bit: the op (4 bits), whether its result ends a test (1), and the next
    # token. After a test that holds, the next is simply the one that follows.
    words: Array
    value: Array  # [512]


def compile_program(program: Program) -> Code:
    """Work out where each IFLTE jumps."""
    index, size = jnp.arange(MAX_TOKENS, dtype=jnp.int32), jnp.int32(program.size)
    branching = program.op == Op.IFLTE
    then = index - 1 - size[index - 1]
    test = then - size[then]
    then_at, test_at = (jnp.where(branching, at, MAX_TOKENS) for at in (then, test))
    following = jnp.where(index + 1 < program.length, index + 1, _END)
    following = following.at[then_at].set(index, mode="drop").at[test_at].set(then + 1, mode="drop")
    tests = jnp.zeros_like(index).at[test_at].set(1, mode="drop")
    return Code(jnp.int32(program.op) | tests << 4 | following << 5, program.value)


def run(code: Code, sensors: Array, stack: Array) -> tuple[Array, Array]:
    """Return the turn, −1 for left, 1 for right or 0, for sensors [8]; and the scratch `stack`.

    The first LEFT or RIGHT that is reached ends the program. Division by zero gives 1.
    """

    def execute(machine: Any) -> Any:
        at, depth, top, stack, _ = machine  # the top of the stack is kept apart from the rest
        word = read(code.words, at)
        op, tests, following = word & 15, (word >> 4 & 1) == 1, word >> 5
        pushes, pops = op <= Op.CONSTANT, (op >= Op.ADD) & (op <= Op.DIVIDE)
        stack = write(stack, depth, top)
        below = read(stack, depth - 1)
        leaf = jnp.where(op == Op.CONSTANT, read(code.value, at), read(sensors, op & 7))
        sums = jnp.where(op == Op.ADD, below + top, below - top)
        quotient = jnp.where(top == 0, 1.0, below / top)
        combined = jnp.where(
            op <= Op.SUBTRACT, sums, jnp.where(op == Op.MULTIPLY, below * top, quotient)
        )
        top = jnp.where(pushes, leaf, jnp.where(pops, combined, top))
        depth = depth + jnp.int32(pushes) - jnp.int32(pops)

        holds = tests & (read(stack, depth - 1) <= top)
        top = jnp.where(tests, read(stack, depth - 2), top)
        turn = jnp.int32(op == Op.RIGHT) - jnp.int32(op == Op.LEFT)
        at = jnp.where(turn != 0, _END, jnp.where(holds, at + 1, following))
        return at, depth - 2 * jnp.int32(tests), top, stack, turn

    zero = jnp.int32(0)
    first = zero, zero, jnp.float32(0), stack, zero
    *_, stack, turn = jax.lax.while_loop(lambda machine: machine[0] < _END, execute, first)
    return turn, stack
