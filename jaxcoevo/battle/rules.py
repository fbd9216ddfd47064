"""The Battle Domain's constants. Lengths are in the game's units, and time is in steps."""

import math

from flax import struct

VERSION = 1  # of these rules; it rises whenever their numbers change
MONSTERS = 4
RADIUS = 10.0
START_DISTANCE = 60.0
HEALTH, DAMAGE = 50, 10
TURN, SPEED = math.pi / 12, 2.0  # at full output
STRIKE_RANGE = 20.0  # between centres, within which a monster hits the bot
BAT_LENGTH, BAT_RANGE = 10.0, 14.0
SWING_PERIOD = 12
KNOCK_BACK_STEPS, KNOCK_BACK_SPEED = 5, 4.0
RAY_ANGLES = (0.0, math.pi / 8, -math.pi / 8, math.pi / 4, -math.pi / 4)
RAY_LENGTH = 50.0

OBJECTIVES = ("damage_dealt", "damage_avoided", "time_alive")
MINIMUM = (0.0, -50.0, 0.0)
EXPERT_GOALS = (50.0, -20.0, 900.0)
REFERENCE = (-1.0, -51.0, -1.0)  # from which hypervolume is measured


class Rules(struct.PyTreeNode):
    """What people vary. Both are traced."""

    swing: float = math.pi / 3  # the bat's amplitude, in radians; 0 makes it rigid
    steps: int = 1000
