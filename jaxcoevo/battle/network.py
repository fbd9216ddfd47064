"""Networks that grow by mutation, as in NEAT, within arrays of a fixed size.

Nodes are numbered: the 31 inputs, the two outputs, then the hidden ones in the order in which they
fire. The outputs fire last. A link from a node that has not fired yet carries its previous value.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import materialise
from jaxcoevo.battle.game import ANGLES, INPUTS

OUTPUTS = 2
MAX_HIDDEN, MAX_LINKS = 32, 256
FIRST_HIDDEN = INPUTS + OUTPUTS
NODES = FIRST_HIDDEN + MAX_HIDDEN
NEURONS = NODES - INPUTS

_PROBES = 10
_ROOMS = (14, 22, MAX_HIDDEN)  # measured: with room for 6 or 12, XLA's kernel is slower


class Network(struct.PyTreeNode):
    """One genome. Entries past its `links` are 0."""

    source: Array  # [256], node numbers
    target: Array  # [256]
    weight: Array  # [256]
    links: Array
    hidden: Array


class Mutation(struct.PyTreeNode):
    """The chances of each change. All are traced."""

    splice: float = 0.2  # of a new neuron within a link
    link: float = 0.4  # of a new link
    perturb: float = 0.05  # for each weight
    std: float = 1.0


def random_network(key: Array) -> Network:
    """Every input linked to both outputs, with weights from U(−1, 1)."""
    index = jnp.arange(MAX_LINKS, dtype=jnp.int32)
    weight = jax.random.uniform(key, (MAX_LINKS,), jnp.float32, -1, 1)
    arrays = index % INPUTS, INPUTS + index // INPUTS, weight
    source, target, weight = (jnp.where(index < INPUTS * OUTPUTS, each, 0) for each in arrays)
    return Network(source, target, weight, jnp.int32(INPUTS * OUTPUTS), jnp.int32(0))


def mutate(key: Array, network: Network, mate: Network | None, chances: Mutation) -> Network:
    """Return a child of `network`. There is no crossover, so `mate` is ignored."""
    keys = jax.random.split(key, 5)
    splices, links = jax.random.uniform(keys[0], (2,)) < jnp.array([chances.splice, chances.link])
    has_room = (network.hidden < MAX_HIDDEN) & (network.links < MAX_LINKS)
    network = select(splices & has_room, _splice(keys[1], network), network)
    network = select(links & (network.links < MAX_LINKS), _add_link(keys[2], network), network)
    changed = (jax.random.uniform(keys[3], (MAX_LINKS,)) < chances.perturb) & _in_use(network)
    noise = jnp.float32(chances.std) * jax.random.normal(keys[4], (MAX_LINKS,), jnp.float32)
    return network.replace(weight=jnp.where(changed, network.weight + noise, network.weight))


def _in_use(network: Network) -> Array:
    return jnp.arange(MAX_LINKS) < network.links


def _with_link(
    network: Network, index: Array, source: ArrayLike, target: ArrayLike, weight: ArrayLike
) -> Network:
    here = jnp.arange(MAX_LINKS) == index
    return network.replace(
        source=jnp.where(here, source, network.source),
        target=jnp.where(here, target, network.target),
        weight=jnp.where(here, weight, network.weight),
        links=jnp.maximum(network.links, index + 1),
    )


def _splice(key: Array, network: Network) -> Network:
    """The new neuron fires just before the link's target, so the link's delay is kept."""
    link = jax.random.randint(key, (), 0, network.links, jnp.int32)
    target = network.target[link]
    new = jnp.where(target < FIRST_HIDDEN, FIRST_HIDDEN + network.hidden, target)
    source, target = (nodes + (nodes >= new) for nodes in (network.source, network.target))
    grown = network.replace(source=source, target=target, hidden=network.hidden + 1)
    grown = _with_link(grown, link, source[link], new, 1.0)
    return _with_link(grown, network.links, new, target[link], network.weight[link])


def _add_link(key: Array, network: Network) -> Network:
    """Join two nodes that are not yet joined. A new network always lacks some recurrent links."""
    key_place, key_weight = jax.random.split(key)
    exists = jnp.arange(NODES) < FIRST_HIDDEN + network.hidden
    linked = matrix(network.replace(weight=jnp.float32(_in_use(network)))) > 0
    free = exists[INPUTS:, None] & exists & ~linked
    draw = jax.random.randint(key_place, (), 0, free.sum(), jnp.int32)
    in_rows = jnp.cumsum(free.sum(axis=1))
    row = (in_rows <= draw).sum(dtype=jnp.int32)
    source = (jnp.cumsum(free[row]) <= draw - in_rows[row] + free[row].sum()).sum(dtype=jnp.int32)
    weight = jax.random.uniform(key_weight, (), jnp.float32, -1, 1)
    return select(
        free.any(), _with_link(network, network.links, source, INPUTS + row, weight), network
    )


def matrix(network: Network) -> Array:
    """Return the weights into each neuron from each node, [34, 65]."""
    row = jnp.where(_in_use(network), network.target - INPUTS, NEURONS)
    blank = jnp.zeros((NEURONS, NODES), jnp.float32)
    return blank.at[row, network.source].set(network.weight, mode="drop")


def think(weights: Array, hidden: Array | int, memory: Array, inputs: Array) -> Array:
    """Fire each neuron once, and return their values, [34, ...]: turn, thrust and the hidden ones.

    `weights` is a `matrix`, `memory` is the last result or zeros, and `inputs` is [31, ...]. All
    three may have trailing axes that broadcast together. `hidden` is the most that any network has.
    """

    def total(row: Array, memory: Array) -> Array:
        terms = [
            *map(jnp.multiply, row[:INPUTS], inputs, strict=True),
            *map(jnp.multiply, row[INPUTS:], memory, strict=False),
        ]
        return materialise(jnp.tanh(jax.tree.reduce(jnp.add, terms)))

    def fire_all(room: int) -> Array:
        def fire(neuron: Array, memory: Array) -> Array:
            row = jax.lax.dynamic_index_in_dim(
                weights, neuron, 0, False, allow_negative_indices=False
            )
            value = total(row, memory[: OUTPUTS + room])
            return jax.lax.dynamic_update_index_in_dim(
                memory, value, neuron, 0, allow_negative_indices=False
            )

        fired = jax.lax.fori_loop(OUTPUTS, OUTPUTS + hidden, fire, memory)
        outputs = [total(weights[output], fired[: OUTPUTS + room]) for output in range(OUTPUTS)]
        return jax.lax.dynamic_update_slice_in_dim(fired, jnp.stack(outputs), 0, 0)

    if isinstance(hidden, int):
        return fire_all(hidden)
    # Most networks are small, and leaving out terms that are 0 changes no sum.
    branches = [functools.partial(fire_all, room) for room in _ROOMS]
    return jax.lax.switch((hidden > np.array(_ROOMS)).sum(), branches)


def behave(key: Array, network: Network) -> Array:
    """Return its outputs, [10, 2], for ten random inputs in a row."""
    draws = jax.random.uniform(key, (_PROBES, INPUTS), jnp.float32)
    probes = jnp.where(np.isin(np.arange(INPUTS), ANGLES), 2 * draws - 1, draws).at[:, 0].set(1)
    weights = matrix(network)

    def respond(memory: Array, inputs: Array) -> tuple[Array, Array]:
        memory = think(weights, MAX_HIDDEN, memory, inputs)
        return memory, memory[:OUTPUTS]

    return jax.lax.scan(respond, jnp.zeros(NEURONS, jnp.float32), probes)[1]
