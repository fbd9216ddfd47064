"""Tron in plain Python, written from its rules, as a check and a yardstick."""

import struct

from jaxcoevo.tron.program import Op

CONSTANT, LEFT, RIGHT, ADD, SUBTRACT, MULTIPLY, DIVIDE, IFLTE = map(int, Op)
COMPASS = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


class Turn(Exception):
    pass


def single(value):
    """Round as XLA does: to 32 bits, with tiny numbers flushed to zero."""
    if abs(value) > 3.4028235e38:
        return value * float("inf")
    return 0.0 * value if abs(value) < 2.0**-126 else struct.unpack("f", struct.pack("f", value))[0]


def evaluate(tree, sensors, rounded):
    op = tree[0]
    if op < CONSTANT:
        return sensors[op]
    if op == CONSTANT:
        return tree[1]
    if op <= RIGHT:
        raise Turn(-1 if op == LEFT else 1)
    a, b = evaluate(tree[1], sensors, rounded), evaluate(tree[2], sensors, rounded)
    if op == IFLTE:
        return evaluate(tree[3] if a <= b else tree[4], sensors, rounded)
    if op == DIVIDE:
        value = a / b if b else 1.0
    else:
        value = a + b if op == ADD else a - b if op == SUBTRACT else a * b
    return single(value) if rounded else value


def look(board, x, y, direction):
    width, (across, along) = len(board), COMPASS[direction % 8]
    for distance in range(1, width):
        if board[(y + distance * along) % width][(x + distance * across) % width]:
            return 1 - (distance - 1) / width
    return 0.0


def play(trees, width, rounded=True):
    """Return the first rider's points, and both riders' places after each step."""
    board = [[False] * width for _ in range(width)]
    places, headings = [(3 * width // 8, width // 2), (5 * width // 8, width // 2)], [0, 0]
    trajectory = [places]
    while True:
        for x, y in places:
            board[y][x] = True
        if len(trajectory) % 3 == 1:
            for rider, tree in enumerate(trees):
                sensors = [look(board, *places[rider], headings[rider] + ray) for ray in range(8)]
                try:
                    evaluate(tree, [*map(single, sensors)] if rounded else sensors, rounded)
                except Turn as turn:
                    headings[rider] = (headings[rider] + 2 * turn.args[0]) % 8
        places = [
            ((x + COMPASS[heading][0]) % width, (y + COMPASS[heading][1]) % width)
            for (x, y), heading in zip(places, headings, strict=True)
        ]
        trajectory.append(places)
        first, second = (board[y][x] or places[0] == places[1] for x, y in places)
        if first or second:
            return 0.5 + 0.5 * (second - first), trajectory
