"""A network's file: its links, and the rules that it evolved under."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from jaxcoevo.aliases import Table
from jaxcoevo.battle.game import INPUTS
from jaxcoevo.battle.network import FIRST_HIDDEN, MAX_HIDDEN, MAX_LINKS, Network
from jaxcoevo.battle.rules import Rules
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import Count, Index, NonNegative, Number, Settings, parse, parse_json
from jaxcoevo.runs.champions import champion_text, file_values, read_champion


class RuleSettings(Settings):
    """The keys of a `rules` table."""

    swing: Annotated[NonNegative, Field(le=np.pi)] = Rules().swing
    steps: Annotated[Count, Field(le=100_000)] = Rules().steps


class _NetworkFile(Settings):
    hidden: Annotated[Index, Field(le=MAX_HIDDEN)]
    links: Annotated[list[tuple[Index, Index, Number]], Field(min_length=1, max_length=MAX_LINKS)]
    rules: RuleSettings = RuleSettings()


def network_text(network: Network, rules: RuleSettings) -> str:
    columns = (
        each[: network.links].tolist() for each in (network.source, network.target, network.weight)
    )
    links = list(zip(*columns, strict=True))
    return champion_text(
        "battle", hidden=int(network.hidden), links=links, rules=rules.model_dump()
    )


def load_network(path: str | Path, seed: int | None = None) -> tuple[Network, Rules]:
    """Read a network's file, or a run's champion: that of `seed`, or else the fittest."""
    return read_champion(path, "battle", seed, build_network)


def parse_network(text: str) -> Network:
    return build_network(file_values(parse_json(text), "battle"))[0]


def build_network(values: Table) -> tuple[Network, Rules]:
    file, joined = parse(_NetworkFile, values), set()
    for index, (source, target, _) in enumerate(file.links):
        if target < INPUTS or max(source, target) >= FIRST_HIDDEN + file.hidden:
            raise InputError(f"links.{index} does not lead from a node to a neuron of this network")
        if (source, target) in joined:
            raise InputError(f"links.{index} joins {source} to {target} a second time")
        joined.add((source, target))
    source, target, weight = np.pad(file.links, ((0, MAX_LINKS - len(file.links)), (0, 0))).T
    counts = len(file.links), file.hidden
    arrays: Any = (
        np.int32(source),
        np.int32(target),
        np.float32(weight),
        *np.array(counts, np.int32),
    )
    return Network(*arrays), Rules(**file.rules.model_dump())
