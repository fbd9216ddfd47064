"""What the classifier sees: a graph of a body's joints, and where its episodes ended."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from jaxcoevo.morphology.body import Body
from jaxcoevo.morphology.kinds import MAX_EXTENT, MAX_LIMBS, Kind

JOINTS = MAX_LIMBS - 1
_BODY_FEATURES = 2 * (5 + 6) + 4
FEATURES = _BODY_FEATURES + 6


class Graph(NamedTuple):
    """Padded to nine joints. Leaves may have a leading axis of bodies or of samples."""

    features: np.ndarray  # [9, features]
    links: np.ndarray  # [9, 9], whether two joints share a limb
    real: np.ndarray  # [9]
    points: np.ndarray  # [9, 2], the rows of a terminal state that each joint is shown


def graph_of(body: Body) -> Graph:
    kind, rest = body.kind, body.ends() * (not body.kind.is_arm)

    def scaled(value: float, bounds: tuple[float, float]) -> float:
        return 2 * (value - bounds[0]) / (bounds[1] - bounds[0]) - 1

    limbs = [
        [
            *limb.extent / MAX_EXTENT,
            scaled(limb.radius, kind.radius),
            limb.attachment * bool(index),
            *rest[index].ravel(),
        ]
        for index, limb in enumerate(body.limbs)
    ]
    features, pairs = np.zeros((JOINTS, _BODY_FEATURES), np.float32), np.zeros((JOINTS, 2), int)
    for joint, limb in enumerate(body.limbs[1:]):
        motor = [
            scaled(limb.limit, kind.limit),
            scaled(limb.gear, kind.gear),
            *np.eye(2)[limb.axis],
        ]
        features[joint] = [*limbs[limb.parent], *limbs[joint + 1], *motor]
        pairs[joint] = limb.parent, joint + 1
    real = np.arange(JOINTS) < body.joints
    shares = (pairs[:, None, :, None] == pairs[None, :, None, :]).any(axis=(2, 3))
    links = shares & real & real[:, None] & ~np.eye(JOINTS, dtype=bool)
    return Graph(
        features, links, real, np.tile([0, 1], (JOINTS, 1)) if kind.name == "push" else pairs
    )


class Samples(NamedTuple):
    """Every episode of some bodies."""

    graphs: Graph  # leaves [bodies, ...]
    ends: np.ndarray  # [bodies, episodes, 10, 3]
    chosen: np.ndarray  # [bodies, episodes, 9], each joint's primitive
    kind: Kind
    noise: float  # m

    @property
    def size(self) -> int:
        return self.chosen[..., 0].size

    def batch(self, rng: Generator, index: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return features, links, labels and real joints of these samples, with fresh noise."""
        body, episode = np.divmod(index, self.chosen.shape[1])
        # An arm's state is shifted as a whole.
        noise = rng.normal(0, self.noise, (len(index), 1 if self.kind.is_arm else MAX_LIMBS, 3))
        ends = (self.ends[body, episode] + noise)[
            np.arange(len(index))[:, None, None], self.graphs.points[body]
        ]
        features = np.concatenate(
            [ends.reshape(len(index), JOINTS, 6), self.graphs.features[body]], axis=2
        )
        return (
            features.astype(np.float32),
            self.graphs.links[body],
            self.chosen[body, episode],
            self.graphs.real[body],
        )
