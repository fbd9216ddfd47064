"""A body as a MuJoCo model, on flat ground or on hills."""

import itertools
from pathlib import Path

import mujoco
import numpy as np
from numpy.random import Generator

from jaxcoevo.errors import InputError
from jaxcoevo.morphology.body import Body, Limb
from jaxcoevo.morphology.kinds import TIME_STEP, Kind
from jaxcoevo.paths import as_path
from jaxcoevo.runs.storage.folder import atomic_write

BOXES = np.array([[0.9, 0.65], [0.9, -0.65]])
BOX_HALF_WIDTH = 0.1
# Where each reading is in a model's `sensordata`. A walker has only the first.
VELOCITY, TIP, FIRST_BOX = slice(0, 3), slice(0, 2), 3

_GROUND = np.linspace(-6, 6, 81)  # where the hills' heights are taken
_RIM = 0.05  # the radius of the capsules that make up 2D hills
_ARM_HEIGHT, _DROP = 0.15, 0.01
_BOX_DAMPING = 20.0  # N s/m, which stands in for the table's friction
_GEOM, _JOINT, _OBJECT = mujoco.mjtGeom, mujoco.mjtJoint, mujoco.mjtObj
# Limbs touch the ground and the boxes, and not each other.
_LIMB, _SOLID = {"contype": 1, "conaffinity": 0}, {"contype": 0, "conaffinity": 1}


def random_hills(rng: Generator, kind: Kind) -> np.ndarray | None:
    """Return heights, [81] along x or [81, 81] by y and x: a sum of Gaussians. Arms have none."""
    if kind.is_arm:
        return None
    places = np.stack(np.meshgrid(*[_GROUND] * (1 + kind.axes[1])), axis=-1)[..., None, :]
    dimensions = places.shape[-1]
    centres, widths = (
        rng.uniform(-4, 4, (kind.hills, dimensions)),
        rng.uniform(0.2, 0.8, kind.hills),
    )
    squares = ((places - centres) ** 2).sum(axis=-1)
    heights = (np.exp(-squares / (2 * widths**2)) / widths**dimensions).sum(axis=-1)
    return kind.peak * heights / heights.max()


def to_mjcf(body: Body) -> str:
    """Return the text of an MJCF file: the body on flat ground, with its motors."""
    return make_spec(body).to_xml()


def save_mjcf(body: Body, path: str | Path) -> None:
    """Write `to_mjcf`'s text. Of existing files, only one with that same text is replaced."""
    path, text = as_path(path), to_mjcf(body)
    if path.suffix.lower() != ".xml":
        raise InputError(f"{path}: a body is exported as MJCF, whose name ends in .xml")
    if path.exists() and path.read_bytes() != text.encode():
        raise InputError(f"{path}: exists; name a new file")
    atomic_write(path, text)


def make_spec(body: Body, hills: np.ndarray | None = None) -> mujoco.MjSpec:
    """Limb k is the MuJoCo body `limb_k`, and motor j drives the hinge of limb j + 1."""
    kind, spec = body.kind, mujoco.MjSpec()
    spec.modelname, spec.option.timestep = kind.name, TIME_STEP
    spec.default.geom.friction[0] = kind.friction
    spec.worldbody.add_light(pos=[0, 0, 4])
    spec.worldbody.add_geom(
        type=_GEOM.mjGEOM_PLANE, size=[0, 0, 1], contype=0, conaffinity=int(not kind.is_arm)
    )
    if hills is not None:
        _add_hills(spec, hills)

    lowest = min(
        ends[:, 2].min() - limb.radius for ends, limb in zip(body.ends(), body.limbs, strict=True)
    )
    height = _ARM_HEIGHT if kind.is_arm else _DROP - lowest + (0 if hills is None else hills.max())
    parts = [spec.worldbody.add_body(name="limb_0", pos=[0, 0, height])]
    if kind.name == "walker3d":
        parts[0].add_freejoint()
    elif kind.name == "walker2d":
        for axis in ([1, 0, 0], [0, 0, 1]):
            parts[0].add_joint(type=_JOINT.mjJNT_SLIDE, axis=axis)
        parts[0].add_joint(axis=[0, 1, 0])
    for index, limb in enumerate(body.limbs):
        if index:
            origin = limb.attachment * body.limbs[limb.parent].extent
            parts.append(parts[limb.parent].add_body(name=f"limb_{index}", pos=origin))
            _add_hinge(spec, parts[index], kind, limb, f"joint_{index - 1}")
        parts[index].add_geom(
            type=_GEOM.mjGEOM_CAPSULE,
            fromto=[0, 0, 0, *limb.extent],
            size=[limb.radius, 0, 0],
            **_LIMB,
        )

    if kind.is_arm:
        parts[-1].add_site(name="tip", pos=body.limbs[-1].extent)
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_FRAMEPOS, objtype=_OBJECT.mjOBJ_SITE, objname="tip"
        )
    else:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_FRAMELINVEL, objtype=_OBJECT.mjOBJ_XBODY, objname="limb_0"
        )
    if kind.name == "push":
        _add_boxes(spec)
    return spec


def _add_hinge(
    spec: mujoco.MjSpec, part: mujoco.MjsBody, kind: Kind, limb: Limb, name: str
) -> None:
    axis = 1.0 - np.array(kind.axes)  # across the plane of a body that keeps to one
    if not axis.any():
        level = (
            np.cross(limb.extent, [0, 0, 1]) if np.hypot(limb.x, limb.y) > 1e-6 else np.eye(3)[1]
        )
        axis = np.cross(limb.extent, level) if limb.axis else level
    part.add_joint(
        name=name,
        axis=axis / np.linalg.norm(axis),
        range=[-limb.limit, limb.limit],
        damping=kind.damping,
        armature=kind.armature,
        stiffness=kind.stiffness,
    )
    motor = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=[-1, 1])
    motor.gear[0] = limb.gear


def _add_hills(spec: mujoco.MjSpec, hills: np.ndarray) -> None:
    if hills.ndim == 2:
        size = [_GROUND[-1], _GROUND[-1], hills.max(), 0.1]
        spec.add_hfield(
            name="hills", size=size, nrow=len(hills), ncol=len(hills), userdata=hills.ravel()
        )
        spec.worldbody.add_geom(type=_GEOM.mjGEOM_HFIELD, hfieldname="hills", **_SOLID)
        return
    # In a plane, a chain of capsules is the same ground as a height field, and far quicker.
    for (x, z), (next_x, next_z) in itertools.pairwise(zip(_GROUND, hills - _RIM, strict=True)):
        if max(z, next_z) + _RIM > 1e-3:
            spec.worldbody.add_geom(
                type=_GEOM.mjGEOM_CAPSULE,
                fromto=[x, 0, z, next_x, 0, next_z],
                size=[_RIM, 0, 0],
                **_SOLID,
            )


def _add_boxes(spec: mujoco.MjSpec) -> None:
    for index, place in enumerate(BOXES):
        box = spec.worldbody.add_body(name=f"box_{index}", pos=[*place, _ARM_HEIGHT])
        for axis in np.eye(3)[:2]:
            box.add_joint(type=_JOINT.mjJNT_SLIDE, axis=axis, damping=_BOX_DAMPING)
        box.add_geom(type=_GEOM.mjGEOM_BOX, size=[BOX_HALF_WIDTH] * 3, **_SOLID)
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_FRAMEPOS, objtype=_OBJECT.mjOBJ_XBODY, objname=box.name
        )
