"""MuJoCo's model of the robots, and the probes that carry their true shapes into it."""

import functools
import importlib.resources
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jinja2
import mujoco
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays import select, take
from jaxcoevo.mjx import mjx, mjx_step
from jaxcoevo.robots.engines.base import RECOVERY
from jaxcoevo.robots.engines.contacts import Contact, Frame, box_contacts, partner_contact
from jaxcoevo.robots.geometry import Box, rotate
from jaxcoevo.robots.robot import Robot

_PROBES = ("hull0", "hull1", "wheel0", "wheel1")  # for each of two boxes, and on each wheel
_PROBE_RADIUS = 0.01
_WALL_RADIUS = (
    0.25  # of a probe that stands for a wall: so flat that a tilted robot cannot climb it
)
_SETTINGS = {"iterations": 2, "line_searches": 4, "impedance": 0.97, "armature": 5e-4}

type _Place = tuple[Array, Array, ArrayLike]  # x, y and z


class Model(NamedTuple):
    """The MuJoCo model, its blank data, and where to find things in them."""

    robots: int
    model: mjx.Model
    blank: mjx.Data
    source: mujoco.MjModel  # the host's copy, which has the names

    def geoms(self, *parts: str) -> np.ndarray:
        """The numbers of the robots' geoms, [parts, robots]."""
        robots = range(self.robots)
        return np.array([[self.source.geom(f"r{r}_{part}").id for r in robots] for part in parts])

    def with_friction(self, hull: ArrayLike, wheel: ArrayLike) -> Model:
        names = [self.source.pair(index).name for index in range(self.source.npair)]
        by_pair = jnp.where(np.array(["wheel" in name for name in names]), wheel, hull)
        friction = jnp.maximum(by_pair, mujoco.mjMINMU)[:, None]
        changed = self.model.pair_friction.at[:, :2].set(friction)
        return self._replace(model=self.model.replace(pair_friction=changed))

    def with_probes(
        self,
        robot: Robot,
        frame: Frame,
        angles: Array,
        boxes: tuple[Box, ...],
        hull_height: ArrayLike,
    ) -> Model:
        """Put each pair of probes at a contact, its gap apart. `angles` is [wheels, robots].

        The hull meets the first two of `boxes`, and each wheel the deepest of them all.
        """
        hulls, wheels, _ = zip(*(box_contacts(robot, frame, box) for box in boxes), strict=True)
        own = [_beside(hull, 0.0, hull_height - robot.rest_height) for hull in hulls[:2]]
        met = [_met(frame, hull, hull_height) for hull in hulls[:2]]
        for side, angle in zip((1, -1), angles, strict=True):
            wheel = _deepest_on_side(side, *wheels)
            ahead, aside, _ = _beside(wheel, side * robot.half_track, 0.0)
            own.append((ahead * jnp.cos(angle), aside, ahead * jnp.sin(angle)))
            met.append(_met(frame, wheel, robot.wheel_radius))
        places = jnp.array([jnp.broadcast_arrays(*place) for place in own + met]).swapaxes(1, 2)
        geoms = self.geoms(*_PROBES, *(f"{probe}_met" for probe in _PROBES)).ravel().tolist()
        pairs = np.triu_indices(self.robots, 1)
        for ones, others in (pairs, pairs[::-1]):
            geoms += [
                self.source.geom(f"r{a}_robot{b}").id for a, b in zip(ones, others, strict=True)
            ]
        first, second = (take((jax.tree.map(jnp.asarray, robot), frame), each) for each in pairs)
        between = _robot_probes(first, second, hull_height)
        rows = [places.reshape(-1, 3), *(jnp.stack(jnp.broadcast_arrays(*p), 1) for p in between)]
        moved = self.model.geom_pos.at[np.array(geoms)].set(jnp.concatenate(rows))
        return self._replace(model=self.model.replace(geom_pos=moved))

    def step(self, **state: Array) -> mjx.Data:
        """Return MuJoCo's data a step after the fields in `state`, whose rows are the robots."""
        data = self.blank.replace(**{name: value.ravel() for name, value in state.items()})
        # A GPU's default, reduced precision is too coarse for a robot of this size.
        with jax.default_matmul_precision("highest"):
            return mjx_step(self.model, data)

    def tyres(self, data: mjx.Data) -> Array:
        """The floor's push on each wheel in newtons, and its height, [2, wheels, robots]."""
        contact = data._impl.contact
        forces = data._impl.efc_force[contact.efc_address]
        touching = contact.geom[:, 1] == self.geoms("tyre0", "tyre1")[..., None]
        return jnp.where(touching, jnp.stack([forces, contact.dist])[:, None, None], 0.0).sum(-1)


@functools.cache
def load_model(robots: tuple[Robot, ...], frictional: bool) -> Model:
    template = importlib.resources.files(__package__).joinpath("scene.xml.jinja").read_text("utf-8")
    radii = {"probe_radius": _PROBE_RADIUS, "wall_radius": _WALL_RADIUS}
    xml = jinja2.Template(template).render(
        robots=robots,
        count=len(robots),
        time_step=robots[0].time_step,
        recovery=RECOVERY,
        frictional=frictional,
        probes=_PROBES,
        **radii,
        **_SETTINGS,
    )
    source = mujoco.MjModel.from_xml_string(xml)
    # MJX would take the job's first device, which may be another process'.
    device = jax.local_devices()[0]
    with jax.ensure_compile_time_eval():  # the first call comes during a trace
        model = mjx.put_model(source, impl="jax", device=device)
        return Model(len(robots), model, mjx.make_data(source, impl="jax", device=device), source)


def _beside(contact: Contact, origin: float, height: ArrayLike) -> _Place:
    """The centre of the robot's own probe, from a point `origin` to the left of its centre."""
    ahead, aside = contact._replace(depth=contact.depth - _PROBE_RADIUS).point()
    return ahead, aside - origin, height


def _met(frame: Frame, contact: Contact, height: ArrayLike, radius: float = _WALL_RADIUS) -> _Place:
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


def _robot_probes(
    first: tuple[Robot, Frame], second: tuple[Robot, Frame], height: ArrayLike
) -> tuple[_Place, _Place]:
    """For pairs of robots, the probe on either that meets the other's."""
    (robot_a, a), (robot_b, b) = first, second
    contact = partner_contact((robot_a, robot_b), a, b)[0]
    x, y, _ = _met(a, contact, height, _PROBE_RADIUS)
    return (
        _beside(contact, 0.0, height - robot_a.rest_height),
        (*rotate(x - b.x, y - b.y, b.cos, -b.sin), height - robot_b.rest_height),
    )
