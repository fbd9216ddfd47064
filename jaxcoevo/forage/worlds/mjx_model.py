"""MuJoCo's model of the two robots, and the probes that carry their true shapes into it."""

import functools
import importlib.resources
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jinja2
import mujoco
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays import select
from jaxcoevo.forage.geometry import Box, rotate
from jaxcoevo.forage.worlds import robot
from jaxcoevo.forage.worlds.contacts import Contact, Frame, box_contacts, partner_contact
from jaxcoevo.forage.worlds.robot import HALF_TRACK, REST_HEIGHT, WHEEL_RADIUS
from jaxcoevo.mjx import mjx, mjx_step

_PROBES = ("hull0", "hull1", "wheel0", "wheel1")  # for each of two boxes, and on each wheel
_PROBE_RADIUS = 0.01
_WALL_RADIUS = (
    0.25  # of a probe that stands for a wall: so flat that a tilted robot cannot climb it
)
_SETTINGS = {"iterations": 2, "line_searches": 4, "impedance": 0.97, "armature": 5e-4}


class Model(NamedTuple):
    """The MuJoCo model, its blank data, and where to find things in them."""

    model: Any
    blank: Any
    source: Any  # the host's copy, which has the names

    def geoms(self, *parts: str) -> np.ndarray:
        """The numbers of the robots' geoms, [parts, 2]."""
        return np.array([[self.source.geom(f"{r}_{part}").id for r in "ab"] for part in parts])

    def with_friction(self, hull: ArrayLike, wheel: ArrayLike) -> Model:
        names = [self.source.pair(index).name for index in range(self.source.npair)]
        by_pair = [wheel if "wheel" in name else hull for name in names]
        friction = jnp.maximum(jnp.array(by_pair), mujoco.mjMINMU)[:, None]
        changed = self.model.pair_friction.at[:, :2].set(friction)
        return self._replace(model=self.model.replace(pair_friction=changed))

    def with_probes(
        self, frame: Frame, angles: Array, boxes: tuple[Box, ...], hull_height: ArrayLike
    ) -> Model:
        """Put each pair of probes at a contact, its gap apart. `angles` is [wheels, 2].

        The hull meets the first two of `boxes`, and each wheel the deepest of them all.
        """
        hulls, wheels, _ = zip(*(box_contacts(frame, box) for box in boxes), strict=True)
        own = [_beside(hull, 0.0, hull_height - REST_HEIGHT) for hull in hulls[:2]]
        met = [_met(frame, hull, hull_height) for hull in hulls[:2]]
        for side, angle in zip((1, -1), angles, strict=True):
            wheel = _deepest_on_side(side, *wheels)
            ahead, aside, _ = _beside(wheel, side * HALF_TRACK, 0.0)
            own.append((ahead * jnp.cos(angle), aside, ahead * jnp.sin(angle)))
            met.append(_met(frame, wheel, WHEEL_RADIUS))
        own.append(_partner_probes(frame, hull_height))
        places = jnp.array([jnp.broadcast_arrays(*place) for place in own + met]).swapaxes(1, 2)
        geoms = self.geoms(*_PROBES, "partner", *(f"{probe}_met" for probe in _PROBES))
        moved = self.model.geom_pos.at[geoms].set(places)
        return self._replace(model=self.model.replace(geom_pos=moved))

    def step(self, **state: Array) -> Any:
        """Return MuJoCo's data a step after the fields in `state`, whose rows are the robots."""
        data = self.blank.replace(**{name: value.ravel() for name, value in state.items()})
        # A GPU's default, reduced precision is too coarse for a robot of this size.
        with jax.default_matmul_precision("highest"):
            return mjx_step(self.model, data)

    def tyres(self, data: Any) -> Array:
        """The floor's push on each wheel in newtons, and the wheel's height, [2, wheels, 2]."""
        contact = data._impl.contact
        forces = data._impl.efc_force[contact.efc_address]
        touching = contact.geom[:, 1] == self.geoms("tyre0", "tyre1")[..., None]
        return jnp.where(touching, jnp.stack([forces, contact.dist])[:, None, None], 0.0).sum(-1)


@functools.cache
def load_model(frictional: bool) -> Model:
    template = importlib.resources.files(__package__).joinpath("scene.xml.jinja").read_text("utf-8")
    radii = {"probe_radius": _PROBE_RADIUS, "wall_radius": _WALL_RADIUS}
    xml = jinja2.Template(template).render(
        robot=robot, frictional=frictional, probes=_PROBES, **radii, **_SETTINGS
    )
    source = mujoco.MjModel.from_xml_string(xml)
    # MJX would take the job's first device, which may be another process'.
    place: Any = {"impl": "jax", "device": jax.local_devices()[0]}
    with jax.ensure_compile_time_eval():  # the first call comes during a trace
        return Model(mjx.put_model(source, **place), mjx.make_data(source, **place), source)


def _beside(contact: Contact, origin: float, height: Any) -> tuple[Any, Any, Any]:
    """The centre of the robot's own probe, from a point `origin` to the left of its centre."""
    ahead, aside = contact._replace(depth=contact.depth - _PROBE_RADIUS).point()
    return ahead, aside - origin, height


def _met(
    frame: Frame, contact: Contact, height: Any, radius: float = _WALL_RADIUS
) -> tuple[Any, Any, Any]:
    """The centre of the probe that it meets, in the world."""
    beyond = contact._replace(depth=contact.depth + contact.gap + radius)
    x, y = rotate(*beyond.point(), frame.cos, frame.sin)
    return frame.x + x, frame.y + y, height


def _deepest_on_side(side: int, *contacts: Contact) -> Contact:
    sided = (
        contact._replace(gap=jnp.where(side * contact.point()[1] > 0, contact.gap, 1.0))
        for contact in contacts
    )
    return functools.reduce(lambda old, new: select(old.gap < new.gap, old, new), sided)


def _partner_probes(frame: Frame, height: Any) -> tuple[Any, Any, Any]:
    a, b = (Frame(*(leaf[index] for leaf in frame)) for index in range(2))
    contact = partner_contact(a, b)[0]
    x, y, _ = _met(a, contact, height, _PROBE_RADIUS)
    on_a, on_b = _beside(contact, 0.0, None)[:2], rotate(x - b.x, y - b.y, b.cos, -b.sin)
    ahead, aside = jnp.array([on_a, on_b]).T
    return ahead, aside, height - REST_HEIGHT
