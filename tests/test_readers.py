"""Seeded properties of the readers: a file reads as it was written, or gets one line."""

import json
import random

import numpy as np
import pytest
from helpers import arena, assert_identical, homing_pair

from jaxcoevo import InputError, forage
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.forage.commands.settings import EvolveConfig
from jaxcoevo.robots.starts import load_starts, start_columns

FLOOR = arena()
ARENA = {
    "world_size": 1.5,
    "food_pos": [0, 0.4],
    "rectangles": [{"pos": [0, 0], "size": [0.2, 0.1]}],
}
CONFIG = (
    'world = "grid"\nseeds = 2\narenas = ["u_shape"]\n[ga]\nelites = 4\n[rules]\nbase = "default"\n'
)
ODDITIES = [
    None,
    True,
    -1,
    0,
    1e99,
    10**30,
    "",
    "x",
    [],
    [[]],
    [1, "a"],
    {},
    {"a": 1},
    float("nan"),
]

READERS = {
    "pair.json": (
        forage.Checkpoint(homing_pair()).to_json(),
        lambda p: forage.load_checkpoint(p).pair,
    ),
    "arena.json": (json.dumps(ARENA, indent=1), forage.load_arena),
    "run.toml": (CONFIG, lambda path: json.dumps(plan_run(EvolveConfig.read(path, {})).record())),
    "starts.csv": (
        ",".join(start_columns()) + "\n0.1,0.2,3,0.4,0.5,-1\n",
        lambda p: load_starts(p, FLOOR),
    ),
}


def reads_or_refuses(read, *args):
    try:
        read(*args)
    except InputError as error:
        assert "\n" not in str(error) and len(str(error)) < 500
        return False
    return True


@pytest.mark.parametrize("name", READERS)
def test_windows_line_ends_and_a_byte_order_mark_change_nothing(name, tmp_path):
    text, read = READERS[name]
    (tmp_path / name).write_text(text)
    clean = read(tmp_path / name)
    (tmp_path / name).write_text("\n" + text + "\n\n", encoding="utf-8-sig", newline="\r\n")
    assert_identical(read(tmp_path / name), clean)


@pytest.mark.parametrize("name", READERS)
def test_a_file_with_random_bytes_cut_or_changed_never_gives_a_traceback(name, tmp_path):
    (text, read), rng, outcomes = READERS[name], random.Random(0), set()
    for _ in range(80):
        data, place = bytearray(text.encode()), rng.randrange(len(text))
        data[place : place + rng.choice([0, 1, 9])] = rng.choices(b'0-e."[{,;\n\0\xff', k=1)
        (tmp_path / name).write_bytes(data)
        outcomes.add(reads_or_refuses(read, tmp_path / name))
    assert outcomes == {True, False}


def spoiled(value, rng):
    """A copy with one value, at any depth, replaced by something odd."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.2:
        return rng.choice(ODDITIES)
    key, copy = (
        rng.choice([*value] if isinstance(value, dict) else range(len(value))),
        value.copy(),
    )
    copy[key] = spoiled(value[key], rng)
    return copy


@pytest.mark.parametrize("name", ["pair.json", "arena.json"])
def test_a_value_of_any_other_type_never_gives_a_traceback(name, tmp_path):
    (text, read), rng, refused = READERS[name], random.Random(1), 0
    for _ in range(200):
        (tmp_path / name).write_text(json.dumps(spoiled(json.loads(text), rng)))
        refused += not reads_or_refuses(read, tmp_path / name)
    assert refused > 80


def test_a_setting_of_any_other_type_never_gives_a_traceback():
    settings, rng, refused = plan_run({"arenas": [ARENA]}).record(), random.Random(2), 0
    del settings["own"], settings["from"], settings["sources"]
    for _ in range(300):
        key = rng.choice([*settings])
        refused += not reads_or_refuses(plan_run, {key: spoiled(settings[key], rng)})
    assert refused > 150


@pytest.mark.parametrize("seed", range(20))
def test_random_starts_survive_any_spreadsheets_style(seed, tmp_path):
    rng = random.Random(seed)
    poses = np.random.default_rng(seed).uniform(-0.7, 0.7, (rng.randint(1, 9), 6)).round(4)
    separator, point = rng.choice([(",", "."), (";", ","), ("\t", ","), ("\t", ".")])
    order, quote = rng.sample(range(6), 6), rng.choice(["{}", '"{}"', " {} "])
    rows = [[rng.choice([str.upper, str.title])(name) for name in start_columns()]]
    rows += [[f"{value:{rng.choice('fe')}}".replace(".", point) for value in row] for row in poses]
    lines = [separator.join(quote.format(row[column]) for column in order) for row in rows]
    lines.insert(rng.randrange(len(lines) + 1), separator * 5)
    (tmp_path / "starts.csv").write_text(rng.choice(["", "My starts\n"]) + "\n".join(lines))
    starts = load_starts(tmp_path / "starts.csv", FLOOR)
    read = np.stack([starts.x, starts.y, starts.yaw], axis=-1).reshape(-1, 6)
    np.testing.assert_allclose(read, poses, atol=1e-6)
