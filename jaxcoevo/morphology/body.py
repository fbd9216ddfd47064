"""A body: a tree of capsules, each hinged to its parent."""

import dataclasses
import itertools
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic
from pydantic import Field

from jaxcoevo.aliases import Table
from jaxcoevo.errors import InputError
from jaxcoevo.inputs import (
    Index,
    NonNegative,
    Number,
    Positive,
    Probability,
    Settings,
    parse,
    parse_json,
)
from jaxcoevo.morphology.kinds import KINDS, MAX_EXTENT, MAX_LIMBS, Kind, KindName
from jaxcoevo.runs.champions import champion_text, file_values, read_champion

LEAST_LENGTH = 0.15

_Extent = Annotated[Number, Field(ge=-MAX_EXTENT, le=MAX_EXTENT)]


class Limb(NamedTuple):
    """The root has no parent or joint. At rest, all limbs share the world's axes."""

    parent: Index  # an earlier limb
    x: _Extent  # from the limb's origin to its tip
    y: _Extent
    z: _Extent
    radius: Annotated[Positive, Field(ge=0.001, le=0.5)]
    attachment: Probability  # how far along its parent it begins
    axis: Annotated[Index, Field(le=1)]  # in 3D, which of two perpendiculars it turns about
    limit: Annotated[Positive, Field(le=180)]  # degrees to either side
    gear: NonNegative  # the motor's torque at full action, N m

    @property
    def extent(self) -> np.ndarray:
        return np.array([self.x, self.y, self.z])


@dataclasses.dataclass(frozen=True)
class Body:
    kind: Kind
    limbs: tuple[Limb, ...]

    @property
    def joints(self) -> int:
        """Joint j moves limb j + 1."""
        return len(self.limbs) - 1

    def children(self, limb: int) -> list[int]:
        return [index for index in range(1, len(self.limbs)) if self.limbs[index].parent == limb]

    def ends(self) -> np.ndarray:
        """Each limb's origin and tip at rest, [limbs, 2, 3], from the root's origin."""
        ends = np.zeros((len(self.limbs), 2, 3))
        for index, limb in enumerate(self.limbs):
            if index:
                ends[index] = (
                    ends[limb.parent, 0] + limb.attachment * self.limbs[limb.parent].extent
                )
            ends[index, 1] += limb.extent
        return ends

    def is_sound(self) -> bool:
        """Whether no limb is a stub, and none meets any but its parent and its children."""
        if min(np.linalg.norm(limb.extent) for limb in self.limbs) < LEAST_LENGTH:
            return False
        ends = self.ends()
        return not any(
            second.parent != a and _apart(ends[a], ends[b]) < first.radius + second.radius
            for (a, first), (b, second) in itertools.combinations(enumerate(self.limbs), 2)
        )

    def packed(self) -> np.ndarray:
        """As an array of one shape, [10, 9]. Absent limbs have a radius of 0."""
        return np.pad(np.array(self.limbs, float), ((0, MAX_LIMBS - len(self.limbs)), (0, 0)))

    def to_json(self) -> str:
        limbs = [limb._asdict() for limb in self.limbs]
        return champion_text("morphology", kind=self.kind.name, limbs=limbs)


def unpack(kind: Kind, packed: np.ndarray) -> Body:
    limbs = [Limb(*row) for row in packed.tolist()]
    return Body(
        kind, tuple(x._replace(parent=int(x.parent), axis=int(x.axis)) for x in limbs if x.radius)
    )


_LIMB_KEYS: Any = {name: (kind, ...) for name, kind in Limb.__annotations__.items()}
_LimbFile: Any = pydantic.create_model("Limb", __base__=Settings, **_LIMB_KEYS)


class _BodyFile(Settings):
    kind: KindName
    limbs: Annotated[list[_LimbFile], Field(min_length=2, max_length=MAX_LIMBS)]


def load_body(path: str | Path, seed: int | None = None) -> Body:
    """Read a body's file, or a run's champion: that of `seed`, or else the fittest."""
    return read_champion(path, "morphology", seed, build_body)


def parse_body(text: str) -> Body:
    return build_body(file_values(parse_json(text), "morphology"))


def build_body(values: Table) -> Body:
    file = parse(_BodyFile, values)
    limbs = tuple(Limb(**vars(limb)) for limb in file.limbs)
    for index, limb in enumerate(limbs):
        if limb.parent >= max(index, 1):
            raise InputError(f"limbs.{index}: its parent is not an earlier limb")
        if np.linalg.norm(limb.extent) < 0.01:
            raise InputError(f"limbs.{index}: it has no length")
    return Body(KINDS[file.kind], limbs)


def _apart(one: np.ndarray, other: np.ndarray) -> float:
    """The least distance between two segments, each [2, 3]."""
    u, v, offset = one[1] - one[0], other[1] - other[0], one[0] - other[0]
    uu, uv, vv, along_u, along_v = map(float, (u @ u, u @ v, v @ v, u @ offset, v @ offset))

    def clamp(share: float) -> float:
        return min(1.0, max(0.0, share))

    s = clamp((uv * along_v - vv * along_u) / max(uu * vv - uv * uv, 1e-12))
    t = clamp((uv * s + along_v) / vv)
    return float(np.linalg.norm(offset + clamp((uv * t - along_u) / uu) * u - t * v))
