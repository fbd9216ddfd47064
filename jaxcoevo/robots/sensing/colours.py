"""The sensors of colour: ground sensors, and a ring camera. Colours are red, green and blue."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays.lanes import episodes_last, materialise
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin
from jaxcoevo.errors import InputError
from jaxcoevo.robots.arenas import FLOOR_COLOUR, Layout
from jaxcoevo.robots.geometry import Pose, greater, inverse_length, lesser, rotate
from jaxcoevo.robots.neighbours import fold_others, nearby_if_many
from jaxcoevo.robots.robot import Robot
from jaxcoevo.robots.sensing.rays import Lines, padded_mounts

_GLOW = 1e-3  # m; a lamp shows through a solid of its own size


@episodes_last
def ground_colour(robot: Robot, layout: Layout, pose: Pose) -> Array:
    """The floor's colour under each ground sensor, [robots, sensors, 3]. A bare floor is white."""
    ahead, left, exists = padded_mounts([each.ground_mounts for each in robot.members], 2)
    x, y = rotate(ahead, left, *(part[:, None] for part in materialise(cos_sin(pose.yaw))))
    x, y = (pose.x[:, None] + x)[:, :, None], (pose.y[:, None] + y)[:, :, None]
    colour = jnp.ones_like(x) * np.float32(FLOOR_COLOUR)[:, None]
    for zone in layout.zones:
        colour = jnp.where(zone.contains(x, y), zone.colour, colour)
    return colour * exists[:, :, None]


def ring_camera(
    robot: Robot,
    layout: Layout,
    pose: Pose,
    lights: ArrayLike | None = None,
    sectors: int = 4,
    reach: float | None = None,
) -> Array:
    """How much of each sector is filled by light of each colour, [robots, sectors, 3].

    It sees the arena's lamps, and the other robots in the colours of their `lights`, [robots, 3].
    The first sector faces ahead, and the next are to its left. A light is hidden if an obstacle
    covers its centre, or if that is beyond `reach`. The camera looks over other robots, so lights
    that lie behind each other add up, to at most 1.
    """
    if lights is not None and jnp.shape(lights) not in ((len(pose.x), 3), (1, 3)):
        raise InputError(
            f"lights has the shape {jnp.shape(lights)}, and should have a colour for each robot, "
            f"({len(pose.x)}, 3)"
        )
    shown = None if lights is None else jnp.broadcast_to(jnp.float32(lights), (len(pose.x), 3))
    return episodes_last(functools.partial(_camera, sectors))(robot, layout, pose, shown, reach)


def _camera(
    sectors: int,
    robot: Robot,
    layout: Layout,
    pose: Pose,
    lights: Array | None,
    reach: float | None,
) -> Array:
    def add(
        view: Array, x: Array, y: Array, radius: ArrayLike, colour: Array, counts: ArrayLike
    ) -> Array:
        x, y = x - pose.x, y - pose.y
        scale = inverse_length(x, y)
        distance = (x * x + y * y) * scale
        gap = distance - radius - _GLOW
        sight = Lines(pose.x, pose.y, x * scale, y * scale).shortened(gap, layout.obstacles)
        is_seen = counts & (sight >= gap) & (reach is None or distance < reach)
        # These angles are in sectors. Three terms of the arcsine are exact at both of its ends.
        sine = lesser(radius * scale, 1.0)
        half = sine * (1 + sine**2 * (0.09 + 0.4808 * sine**2)) * (sectors / math.tau)
        middle = (arctan2(y, x) - pose.yaw) * (sectors / math.tau)
        middle, half = (
            part[:, None] for part in materialise((middle, jnp.where(is_seen, half, 0)))
        )
        off = middle - np.arange(sectors, dtype=np.float32)[:, None]
        off = jnp.abs(off - sectors * jnp.floor(off * (1 / sectors) + 0.5))
        # With few sectors, a light may come into one from both of its sides.
        filled = sum(
            greater(lesser(centre + half, 0.5) - greater(centre - half, -0.5), 0.0)
            for centre in ((off, off - sectors) if sectors < 3 else (off,))
        )
        return view + materialise(jnp.asarray(filled))[:, :, None] * colour

    view = jnp.zeros((len(pose.x), sectors, 3, pose.x.shape[-1]), jnp.float32)
    for shape, colour in layout.lamps:
        view = add(view, shape.x, shape.y, shape.half_width, colour, True)
    if lights is not None:

        def add_robot(
            view: Array, other: tuple[Array, Array, Robot, Array], counts: Array
        ) -> Array:
            x, y, body, colour = other
            return add(view, x, y, body.hull_radius, colour[:, None], counts)

        def add_robots(view: Array) -> Array:
            near = nearby_if_many(pose.x, pose.y, reach)
            return fold_others(add_robot, view, (pose.x, pose.y, robot, lights), near)

        # So a control that cannot shine is more than twice as fast.
        view = jax.lax.cond(lights.any(), add_robots, lambda view: view, view)
    return materialise(lesser(view, 1.0))
