"""The robot kit: arenas, robots, engines, sensors, controllers and rollouts, with no task in it."""

from jaxcoevo.robots.arenas import Disc, Layout, Rectangle, sample_poses, square_layout, surveyed
from jaxcoevo.robots.channel import Channel, receive, transmit
from jaxcoevo.robots.controllers import GRU, MLP
from jaxcoevo.robots.engines.base import Engine, Hook, NoHook, Step
from jaxcoevo.robots.engines.catalogue import make_engine
from jaxcoevo.robots.env import Communicating, Env, Outcome, State
from jaxcoevo.robots.geometry import Box, Pose
from jaxcoevo.robots.robot import Ray, Robot
from jaxcoevo.robots.rollouts import Trajectory, episode_keys, record, rollout
from jaxcoevo.robots.scoring import PopulationScorer, Summed
from jaxcoevo.robots.sensors import bearing
from jaxcoevo.robots.specs import Continuous, Discrete, ObservationSpec, Sense
from jaxcoevo.robots.teams import Team, make_team

__all__ = [
    "GRU",
    "MLP",
    "Box",
    "Channel",
    "Communicating",
    "Continuous",
    "Disc",
    "Discrete",
    "Engine",
    "Env",
    "Hook",
    "Layout",
    "NoHook",
    "ObservationSpec",
    "Outcome",
    "PopulationScorer",
    "Pose",
    "Ray",
    "Rectangle",
    "Robot",
    "Sense",
    "State",
    "Step",
    "Summed",
    "Team",
    "Trajectory",
    "bearing",
    "episode_keys",
    "make_engine",
    "make_team",
    "receive",
    "record",
    "rollout",
    "sample_poses",
    "square_layout",
    "surveyed",
    "transmit",
]
