"""Random bodies and their mutants. The host makes them, since each is a new MuJoCo model."""

import numpy as np
from numpy.random import Generator

from jaxcoevo.morphology.body import Body, Limb
from jaxcoevo.morphology.kinds import MAX_EXTENT, Kind

_CHILD_SLOTS, _LEAST_JOINTS, _TRIES = 3, 3, 20
_SELECTION_CHANCE, _GEOMETRY_CHANCE, _AXIS_CHANCE = 0.35, 0.4, 0.33
_EXTENT_STD, _ATTACHMENT_STD = 0.125, 0.2


def random_body(rng: Generator, kind: Kind) -> Body:
    """Draw every value uniformly. A walker has three joints or more."""
    while True:
        body, grown = _with_limb(rng, Body(kind, ()), 0), 0
        if kind.is_arm:
            for _ in range(rng.integers(*kind.limbs, endpoint=True) - 1):
                body = _with_limb(rng, body, body.joints)
        while not kind.is_arm and grown < len(body.limbs):
            for _ in range(rng.binomial(_CHILD_SLOTS, kind.child_chance)):
                body = _with_limb(rng, body, grown)
            grown += 1
        if len(body.limbs) >= (kind.limbs[0] if kind.is_arm else _LEAST_JOINTS + 1):
            return body


def mutate(rng: Generator, body: Body) -> Body:
    """Return a sound body that differs from `body`, which must be sound."""
    while True:
        child = body
        for index in range(len(body.limbs)):
            if rng.random() < _SELECTION_CHANCE:
                child = _mutate_limb(rng, child, index)
        # From the last limb back, so that a removal renumbers none that is still to come.
        for index in reversed(range(len(body.limbs))):
            child = _prune_or_grow(rng, child, index)
        if child != body and child.is_sound():
            return child


def _prune_or_grow(rng: Generator, body: Body, index: int) -> Body:
    kind, children = body.kind, len(body.children(index))
    if not children and len(body.limbs) > kind.limbs[0] and rng.random() < kind.removal_chance:
        others = body.limbs[:index] + body.limbs[index + 1 :]
        return Body(kind, tuple(x._replace(parent=x.parent - (x.parent > index)) for x in others))
    if children < 2 and rng.random() < kind.growth_chance:
        return _with_limb(rng, body, body.joints if kind.is_arm else index)
    return body


def _mutate_limb(rng: Generator, body: Body, index: int) -> Body:
    kind, limb = body.kind, body.limbs[index]

    def nudged(value: float, std: float, bounds: tuple[float, float]) -> float:
        return float(np.clip(rng.normal(value, std), *bounds))

    if rng.random() < _GEOMETRY_CHANCE:
        x, y, z = (
            rng.normal(limb.extent, _EXTENT_STD).clip(-MAX_EXTENT, MAX_EXTENT) * kind.axes
        ).tolist()
        radius = nudged(limb.radius, np.ptp(kind.radius) / 5, kind.radius)
        limb = limb._replace(x=x, y=y, z=z, radius=radius)
        if index and not kind.is_arm:
            limb = limb._replace(attachment=nudged(limb.attachment, _ATTACHMENT_STD, (0, 1)))
    if index and rng.random() < kind.joint_chance:
        limb = limb._replace(
            limit=nudged(limb.limit, kind.limit_std, kind.limit),
            gear=nudged(limb.gear, kind.gear_std, kind.gear),
            axis=_axis(rng, kind) if rng.random() < _AXIS_CHANCE else limb.axis,
        )
    return Body(kind, (*body.limbs[:index], limb, *body.limbs[index + 1 :]))


def _with_limb(rng: Generator, body: Body, parent: int) -> Body:
    """Add a random limb, if there is room for one. One that meets another is drawn again."""
    kind = body.kind
    for _ in range(_TRIES if len(body.limbs) < kind.limbs[1] else 0):
        x, y, z = (rng.uniform(-MAX_EXTENT, MAX_EXTENT, 3) * kind.axes).tolist()
        radius, limit, gear = (rng.uniform(*each) for each in (kind.radius, kind.limit, kind.gear))
        attachment = 1.0 if kind.is_arm else rng.random()
        limb = Limb(parent, x, y, z, radius, attachment, _axis(rng, kind), limit, gear)
        if (grown := Body(kind, (*body.limbs, limb))).is_sound():
            return grown
    return body


def _axis(rng: Generator, kind: Kind) -> int:
    return int(rng.integers(2)) if all(kind.axes) else 0
