"""Which brain drives which robot."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.aliases import PyTree
from jaxcoevo.errors import InputError
from jaxcoevo.report import counted
from jaxcoevo.robots.controllers import ROLE, ByRole, Network, Weights
from jaxcoevo.robots.env import Env, roles_of
from jaxcoevo.robots.specs import ActionSpec


class Team(struct.PyTreeNode):
    """The robots' controller. A genome's leaves are [brains, ...]."""

    controller: Network = struct.field(pytree_node=False)
    action_spec: ActionSpec = struct.field(pytree_node=False)
    roles: tuple[int, ...] = struct.field(pytree_node=False)  # for each robot, its brain
    extras: tuple[PyTree, ...] = ()  # what the controller is given after its inputs

    @property
    def brains(self) -> int:
        return 1 if isinstance(self.controller, ByRole) else max(self.roles) + 1

    def assign(self, genome: Weights) -> Weights:
        """Each robot's weights, [robots, ...]. A genome of one brain gives it to all of them."""

        def each(leaf: Array) -> Array:
            roles = np.array(self.roles) * (len(leaf) > 1)
            return leaf if np.array_equal(roles, range(len(leaf))) else leaf[roles]

        roles = {ROLE: jnp.int32(self.roles)} if isinstance(self.controller, ByRole) else {}
        return jax.tree.map(each, genome) | roles

    def initial_memory(self) -> Array:
        """Every controller's state at the start of an episode, [robots, hidden]."""
        return jnp.stack([self.controller.initial_memory()] * len(self.roles))

    def outputs(self, brain: Weights, memory: Array, inputs: Array) -> tuple[Array, Array]:
        """One robot's next memory, and its network's outputs."""
        memory, outputs = self.controller.apply({"params": brain}, memory, inputs, *self.extras)
        return memory.astype(jnp.float32), outputs

    def think(self, brain: Weights, memory: Array, inputs: Array) -> tuple[Array, Array, PyTree]:
        """`outputs`, and the action that the robot chooses by them."""
        memory, outputs = self.outputs(brain, memory, inputs)
        return memory, outputs, self.action_spec.decode(outputs)

    def act(self, brain: Weights, memory: Array, inputs: Array) -> tuple[Array, PyTree]:
        """One robot's next memory, and its action."""
        memory, _, choice = self.think(brain, memory, inputs)
        return memory, choice


def make_team(env: Env, controller: Network, shared_brain: bool = False) -> Team:
    """A brain for each of a task's roles, or one for all."""
    roles = roles_of(env)
    if isinstance(controller, ByRole) and len(controller.networks) != max(roles) + 1:
        given, needed = len(controller.networks), counted(max(roles) + 1, "role")
        raise InputError(f"controller: names {given}, and this task has {needed}")
    return Team(controller, env.action_spec, (0,) * len(roles) if shared_brain else roles)


def blank_genome(controller: Network, brains: int) -> Weights:
    """One whose weights are all 0."""
    return {
        name: np.zeros((brains, *shape), np.float32) for name, shape in controller.shapes.items()
    }
