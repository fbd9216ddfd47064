"""A user's NNX module. CI runs this with the newest JAX under which NNX can be imported."""

import pytest
from helpers import check_round_trip

from jaxcoevo import InputError, forage

try:
    from flax import nnx
except Exception as error:  # its kind depends on what JAX has changed
    pytest.skip(f"flax.nnx cannot be imported with this JAX: {error}", allow_module_level=True)


class Scaled(nnx.Module):
    def __init__(self, scale, seed=0):
        self.scale, self.layer = scale, nnx.Linear(11, 5, rngs=nnx.Rngs(seed))

    def __call__(self, inputs):
        return self.layer(self.scale * inputs)


def test_it_thinks_with_the_weights_that_a_file_gives_back(tmp_path):
    layers = nnx.Linear(11, 4, rngs=nnx.Rngs(0)), nnx.Linear(4, 5, rngs=nnx.Rngs(1))
    check_round_trip(nnx.Sequential(*layers), tmp_path)


def test_a_run_knows_it_again_whatever_its_first_weights(tmp_path):
    forage.evolve(tmp_path, world="grid", population=4, generations=1, controller=Scaled(1.0))
    assert len(forage.evolve(tmp_path, generations=2, controller=Scaled(1.0, seed=5)).metrics) == 2
    with pytest.raises(InputError, match="Scaled, whose code or values have changed"):
        forage.evolve(tmp_path, generations=3, controller=Scaled(2.0))
