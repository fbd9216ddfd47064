"""The 3D world: rigid bodies in MuJoCo XLA, moved only by their wheels' friction."""

import contextlib
import functools
import importlib.resources
import io
import warnings
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import jinja2
import mujoco
import numpy as np
from flax import struct
from jax import Array

from jaxcoevo.forage.geometry import Box, Pose, length
from jaxcoevo.forage.rules import Rules
from jaxcoevo.forage.scene import Scene
from jaxcoevo.forage.trigonometry import arctan2, cos_sin
from jaxcoevo.forage.worlds import robot
from jaxcoevo.forage.worlds.base import Motion
from jaxcoevo.forage.worlds.robot import WHEEL_RADIUS, Surface

with contextlib.redirect_stdout(io.StringIO()):  # it announces that the optional Warp is absent
    from mujoco import mjx

_ARMATURE = 2e-4
_SERVO_GAIN = 0.04
_MAX_CONTACTS = 8
# With its motor off a wheel is braked by this share of the servo, to coast as far as PyBullet's.
_COAST_BRAKE = robot.COAST_RATE * (_ARMATURE + robot.MASS / 2 * WHEEL_RADIUS**2) / _SERVO_GAIN
_BOXES = slice(1, 5)  # the geoms that follow the floor: two for A, then two for B


class MjxBodies(struct.PyTreeNode):
    """MuJoCo's state, a robot to a row: its free joint, then its left and right wheels."""

    qpos: Array  # [2, 9]
    qvel: Array  # [2, 8]
    qacc_warmstart: Array  # [2, 8]


class MjxWorld(struct.PyTreeNode):
    """Full 3D physics. It suits accelerators, and checks on a CPU."""

    name: ClassVar[str] = "mjx"
    steps_per_decision: ClassVar[int] = robot.STEPS_PER_DECISION
    cpu_tile: ClassVar[int] = 32

    surface: Surface
    # PyBullet's wheels have friction 1.5 but carry about half the weight. These carry all of it.
    wheel_friction: float = 0.85

    def reset(self, scene: Scene, start: Pose) -> MjxBodies:
        zero, (cos, sin) = jnp.zeros_like(start.x), cos_sin(start.yaw / 2)
        qpos = [start.x, start.y, zero + robot.DROP_HEIGHT, cos, zero, zero, sin, zero, zero]
        rest = jnp.zeros((2, 8), jnp.float32)
        return MjxBodies(jnp.stack(qpos, axis=1), rest, rest)

    def step(
        self, key: Array, rules: Rules, scene: Scene, bodies: MjxBodies, action: Array
    ) -> tuple[MjxBodies, Motion]:
        model, blank, contact_kinds = _load(frictional=self.surface.friction is not None)
        model = _place_boxes(model, robot.nearest_boxes(scene, *bodies.qpos[:, :2].T))
        friction = 0.0 if self.surface.friction is None else self.surface.friction
        by_kind = jnp.array([self.wheel_friction, friction, friction**2, friction**2])
        by_pair = jnp.maximum(by_kind[contact_kinds], mujoco.mjMINMU)
        model = model.replace(pair_friction=model.pair_friction.at[:, :2].set(by_pair[:, None]))
        commands = jnp.stack(robot.rim_speeds(action), axis=1)

        def step(old: MjxBodies, _: None) -> tuple[MjxBodies, tuple[Array, Array]]:
            at_food = scene.at_food(*old.qpos[:, :2].T)
            facets = old.qpos[:, 7:] * (WHEEL_RADIUS / robot.FACET_LENGTH)
            driven = (commands + robot.ripple(facets)) / WHEEL_RADIUS
            ctrl = jnp.where(at_food[:, None], old.qvel[:, 6:] * (1 - _COAST_BRAKE), driven)
            flat = {name: value.ravel() for name, value in vars(old).items()}
            with (
                # A GPU's default, reduced precision is too coarse for a robot of this size.
                jax.default_matmul_precision("highest"),
                # NumPy 2.6 warns about how MJX builds its index tables.
                warnings.catch_warnings(action="ignore", category=FutureWarning),
            ):
                data = mjx.step(model, blank.replace(ctrl=ctrl.ravel(), **flat))
            new = MjxBodies(*(jnp.float32(getattr(data, name)).reshape(2, -1) for name in flat))
            return new, (at_food, length(*(new.qpos - old.qpos)[:, :2].T))

        bodies, (at_food, moved) = jax.lax.scan(step, bodies, length=robot.STEPS_PER_DECISION)
        # A wheel's angle would lose precision as it grew.
        bodies = bodies.replace(qpos=bodies.qpos.at[:, 7:].set(bodies.qpos[:, 7:] % (2 * np.pi)))
        return bodies, robot.motion_of(action, at_food, moved)

    def observe(
        self, key: Array, rules: Rules, scene: Scene, bodies: MjxBodies
    ) -> tuple[Pose, Array]:
        x, y, _, w, i, j, k = bodies.qpos[:, :7].T
        pose = Pose(x, y, arctan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k)))
        return pose, robot.proximity(scene, pose)


def _place_boxes(model: Any, boxes: tuple[Box, Box]) -> Any:
    box = jax.tree.map(lambda first, second: jnp.stack([first, second], axis=1).ravel(), *boxes)
    centres = jnp.stack([box.x, box.y], axis=1)
    sizes = jnp.stack([box.half_width, box.half_height], axis=1)
    return model.replace(
        geom_pos=model.geom_pos.at[_BOXES, :2].set(centres),
        geom_size=model.geom_size.at[_BOXES, :2].set(sizes),
    )


@functools.cache
def _load(frictional: bool) -> tuple[Any, Any, np.ndarray]:
    """Return the model, its blank data, and each contact pair's kind."""
    template = importlib.resources.files(__package__).joinpath("scene.xml.jinja").read_text("utf-8")
    xml = jinja2.Template(template).render(
        robot=robot,
        frictional=frictional,
        armature=_ARMATURE,
        servo_gain=_SERVO_GAIN,
        max_contacts=_MAX_CONTACTS,
    )
    source = mujoco.MjModel.from_xml_string(xml)
    names = [source.pair(index).name.split("_")[0] for index in range(source.npair)]
    kinds = np.array([("wheel", "skid", "wall", "partner").index(name) for name in names])
    with jax.ensure_compile_time_eval():  # the first call comes during a trace
        return mjx.put_model(source, impl="jax"), mjx.make_data(source, impl="jax"), kinds
