"""Robots, solids and a task, as a user would describe them."""

import jax.numpy as jnp
import pytest

from jaxcoevo import robots

SMALL, LARGE = robots.make_robot(), robots.make_robot(0.07, rays=5, ray_range=0.3, top_speed=0.2)
SOLIDS = {
    "rectangles": [{"pos": [0.3, 0.3], "size": [0.4, 0.05], "yaw": 0.6}],
    "circles": [{"pos": [-0.3, 0.2], "radius": 0.12}],
}


class Huddle(robots.Task):
    def sense(self, state):
        return {"proximity": state.proximity, "nearest": robots.nearest_robots(state.pose, 1.0)}

    def reward(self, before, state):
        return -jnp.hypot(state.pose.x, state.pose.y)

    def measure(self, state):
        return {"x": state.pose.x}

    def mark(self, state):
        return {"east": state.pose.x > 0}


def pose_of(*rows):
    return robots.Pose(*jnp.float32(rows).T)


def engine_for(world, robot):
    if world == "pybullet":
        pytest.importorskip("pybullet")
    return robots.make_engine(world, robot)
