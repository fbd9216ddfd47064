"""Refuse work that an engine or the memory cannot do."""

import jax

from jaxcoevo.errors import InputError
from jaxcoevo.robots.engines.base import EngineTraits
from jaxcoevo.robots.env import Env, blank_state
from jaxcoevo.runs.hardware.memory import require_memory, size_of

_FEW_ROBOTS = 8192  # at once; they fit in any memory
_EPISODE_COPIES = 8  # a step's work, as a multiple of its state


def check_trainable(engine: EngineTraits) -> None:
    if not engine.pure:
        raise InputError(f"the {engine.name} world is for evaluation only; train in planar or mjx")


def check_tile(env: Env, episodes: int) -> None:
    """Refuse to play more episodes at once than the memory holds."""
    if episodes * env.num_agents > _FEW_ROBOTS:
        # A CPU's devices share one memory, and an accelerator's each have their own.
        sharing = jax.local_device_count() if jax.default_backend() == "cpu" else 1
        needed = _EPISODE_COPIES * size_of(blank_state(env)) * episodes * sharing
        require_memory(needed, "lower tile, or the episodes of each member")
