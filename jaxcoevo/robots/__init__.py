"""The robot kit: arenas, robots, engines, sensors, controllers and rollouts, with no task in it."""

from jaxcoevo.robots.arenas import Circle, Disc, Layout, Patch, Rectangle, sample_poses, surveyed
from jaxcoevo.robots.controllers import GRU, MLP, Perceptron
from jaxcoevo.robots.engines.base import Engine, Hook, NoHook, Step
from jaxcoevo.robots.engines.catalogue import make_engine
from jaxcoevo.robots.env import Communicating, Env, Outcome, State
from jaxcoevo.robots.geometry import Box, Pose
from jaxcoevo.robots.making.arenas import Lamp, Zone, load_arena, make_arena
from jaxcoevo.robots.making.checks import check_task
from jaxcoevo.robots.making.robots import make_robot
from jaxcoevo.robots.making.state import TaskState
from jaxcoevo.robots.making.tasks import Task
from jaxcoevo.robots.robot import Ray, Robot
from jaxcoevo.robots.rollouts import Trajectory, episode_keys, record, rollout
from jaxcoevo.robots.scoring import PopulationScorer, Summed
from jaxcoevo.robots.sensing.bearings import bearing, nearest_robots, range_and_bearing
from jaxcoevo.robots.sensing.channel import Channel, receive, transmit
from jaxcoevo.robots.sensing.colours import ground_colour, ring_camera
from jaxcoevo.robots.specs import Continuous, Discrete, ObservationSpec, Sense
from jaxcoevo.robots.teams import Team, make_team

__all__ = [
    "GRU",
    "MLP",
    "Box",
    "Channel",
    "Circle",
    "Communicating",
    "Continuous",
    "Disc",
    "Discrete",
    "Engine",
    "Env",
    "Hook",
    "Lamp",
    "Layout",
    "NoHook",
    "ObservationSpec",
    "Outcome",
    "Patch",
    "Perceptron",
    "PopulationScorer",
    "Pose",
    "Ray",
    "Rectangle",
    "Robot",
    "Sense",
    "State",
    "Step",
    "Summed",
    "Task",
    "TaskState",
    "Team",
    "Trajectory",
    "Zone",
    "bearing",
    "check_task",
    "episode_keys",
    "ground_colour",
    "load_arena",
    "make_arena",
    "make_engine",
    "make_robot",
    "make_team",
    "nearest_robots",
    "range_and_bearing",
    "receive",
    "record",
    "ring_camera",
    "rollout",
    "sample_poses",
    "surveyed",
    "transmit",
]
