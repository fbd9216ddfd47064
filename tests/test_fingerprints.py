"""A user's object is known by its own source and the values that it captures."""

import functools
import importlib
import sys
import textwrap

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest
from evosax.algorithms import Open_ES

from jaxcoevo import forage
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.robots.engines.base import SURFACES, Surface
from jaxcoevo.runs.settings.fingerprints import fingerprint

MODULE = """
import logging
import jax, numpy as np
import flax.linen as nn
from jaxcoevo.forage.worlds.grid import GridWorld

LIMIT, TABLE, UNUSED, log = 0.5, np.arange(3), 1, logging.getLogger("mine")

def helper(x, power=2):
    return x ** power

def make(bonus):
    @jax.jit
    def fitness(episode):
        "Rarely does the bonus count."
        log.debug("traced")
        return helper(episode.pose.x).sum() + bonus * (episode.decisions == 12345) + TABLE[1]
    return fitness

class Foggy(GridWorld):
    name = "foggy"
    _scale = 3
    depth: float = 1.0

    def observe(self, *args):
        pose, near = super().observe(*args)
        return pose, near * (near > LIMIT) * self._scale

class Net(nn.Module):
    squash: object = nn.tanh

    @nn.compact
    def __call__(self, inputs):
        return nn.Dense(5)(self.squash(inputs))

objects = {"fitness": make(7), "world": Foggy(), "controller": Net()}
size, first, second = 10, lambda e: e.decisions + 1, lambda e: e.decisions + 2
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    names = []

    def loaded(text):
        names.append(name := f"mine_{len(names)}")
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        module = importlib.import_module(name)
        objects = module.objects | {"first": module.first, "second": module.second}
        return {key: fingerprint(value) for key, value in objects.items()}

    yield loaded
    for name in names:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("12345", "12346", {"fitness"}),
        ("make(7)", "make(8)", {"fitness"}),
        ("power=2", "power=3", {"fitness"}),
        ("x ** power", "x * power", {"fitness"}),
        ("np.arange(3)", "np.arange(3) * 2", {"fitness"}),
        ("= 0.5,", "= 0.6,", {"world"}),
        ("_scale = 3", "_scale = 4", {"world"}),
        ("near > LIMIT", "near >= LIMIT", {"world"}),
        ("Foggy()", "Foggy(depth=2.0)", {"world"}),
        ("depth: float = 1.0", "depth: float = 2.0", {"world"}),
        ("Net()", "Net(nn.relu)", {"controller"}),
        ("= nn.tanh", "= nn.relu", {"controller"}),
        ("e.decisions + 2", "e.decisions + 3", {"second"}),
        ("= 10,", "= 11,", set()),
        ("3), 1,", "3), 2,", set()),
        ("Rarely does", "Seldom does", set()),
        ("    return x ** power", "\n    # A comment.\n    return (\n x**power)", set()),
    ],
)
def test_an_edit_changes_only_the_objects_that_it_bears_on(load, old, new, changed):
    assert MODULE.count(old) == 1
    before, after = load(MODULE), load(MODULE.replace(old, new))
    assert {key for key in before if before[key] != after[key]} == changed


def test_code_without_a_file_is_known_by_its_instructions():
    first, again, other = (eval(f"lambda e: e.decisions + {n}") for n in (1, 1, 2))
    assert fingerprint(first) == fingerprint(again) != fingerprint(other)


def test_a_librarys_objects_are_known_by_what_they_were_given():
    def search(rate):
        return Open_ES(4, np.zeros(3, np.float32), optimizer=optax.adam(rate))

    for make in (
        search,
        lambda rate: functools.partial(jax.numpy.multiply, rate),
        lambda rate: nn.Dropout(rate),
    ):
        assert fingerprint(make(0.1)) == fingerprint(make(0.1)) != fingerprint(make(0.2))


def test_our_own_constants_are_no_part_of_a_world_that_extends_ours(monkeypatch):
    def rough(friction):
        world = forage.make_task().world
        world = world.replace(surface=world.surface.replace(friction=friction))
        return plan_run({"world": world}).record()["sources"]

    before = rough(0.2)
    monkeypatch.setitem(SURFACES, "slippery", Surface(None, 0.7))
    assert before == rough(0.2) != rough(0.3)
