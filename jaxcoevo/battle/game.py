"""The Battle Domain as pure functions: `reset`, `observe`, `step` and `objectives`.

Shapes are given for one battle. Every leaf may have further, trailing axes of battles, which is
much faster on a CPU than `vmap`'s leading ones.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from jaxcoevo.arrays import select
from jaxcoevo.arrays.lanes import fused, materialise
from jaxcoevo.arrays.trigonometry import arctan2, cos_sin, wrap
from jaxcoevo.battle import rules as r
from jaxcoevo.battle.rules import MONSTERS, Rules

INPUTS = 31
# The inputs that are angles over π. The first is a bias of 1, and the rest are flags.
ANGLES = (1, 2, *(9 + 3 * slot + part for slot in range(MONSTERS) for part in range(2)))

_PLACES = r.START_DISTANCE * np.array([[1, 0, -1, 0], [0, 1, 0, -1]], np.float32)
_HEADINGS = np.pi * np.array([-1, -0.5, 0, 0.5], np.float32)


class Fighter(struct.PyTreeNode):
    """The bot, whose leaves are [], or the monsters, whose leaves are [4]."""

    x: Array
    y: Array
    heading: Array  # radians from +x towards +y
    health: Array
    knocked: Array  # steps of knock-back that are left


class Battle(struct.PyTreeNode):
    """The state of one battle."""

    monsters: Fighter
    bot: Fighter
    hurt: Array  # [4], whether the bat hit each monster in the last step
    struck: Array  # [4], whether each hit the bot in the last step
    swing: Array  # steps since the bot spawned or was knocked back
    rng: Array  # a uint32, from which its next heading comes
    dealt: Array  # damage to the bot, over all its lives
    lived: Array  # steps that a monster began alive, summed over the team
    steps: Array


def reset(rng: Array) -> Battle:
    """Begin a battle. `rng` is a random uint32, as from `jax.random.bits`."""
    zero, each = jnp.zeros(rng.shape, jnp.int32), jnp.zeros((MONSTERS, *rng.shape), jnp.int32)
    monsters, bot, rng = _spawn(rng, each + r.HEALTH)
    return Battle(monsters, bot, each > 0, each > 0, zero, rng, zero, zero, zero)


def is_over(rules: Rules, battle: Battle) -> Array:
    return (battle.steps >= rules.steps) | ~_any(battle.monsters.health > 0)


def objectives(battle: Battle) -> Array:
    """Return [3]: damage dealt, the negated mean damage to a monster, and its mean steps alive."""
    health, lived = battle.monsters.health.sum(axis=0), battle.lived
    scores = battle.dealt, health / MONSTERS - r.HEALTH, lived / MONSTERS
    return jnp.stack([score.astype(jnp.float32) for score in scores])


def observe(battle: Battle) -> Array:
    """Return the monsters' inputs, [31, 4]."""
    own, bot, alive = battle.monsters, battle.bot, battle.monsters.health > 0
    cos, sin = materialise(cos_sin(own.heading))
    slot = _column(np.arange(MONSTERS), bot.x)
    # The bot and then each team slot, [5], as each monster sees it, [4].
    x, y, heading = materialise(
        [
            jnp.concatenate([b[None], m])[:, None]
            for b, m in ((bot.x, own.x), (bot.y, own.y), (bot.heading, own.heading))
        ]
    )
    seen = jnp.concatenate([jnp.ones_like(alive)[None], alive[:, None] & (slot[:, None] != slot)])
    x, y = x - own.x, y - own.y
    ahead, left, seen = materialise((x * cos + y * sin, y * cos - x * sin, seen))
    angles = wrap(heading - own.heading), arctan2(left, ahead)
    turned, bearing = materialise([jnp.where(seen, angle * (1 / np.pi), 0.0) for angle in angles])
    rays = materialise(jnp.where(seen, _touching(ahead, left), 0))
    bot_cos, bot_sin = materialise(cos_sin(bot.heading))
    rows = [
        1.0,
        turned[0],
        bearing[0],
        battle.hurt,
        _any(battle.hurt),
        battle.struck,
        _any(battle.struck),
        bot.knocked > 0,
        (own.x - bot.x) * bot_cos + (own.y - bot.y) * bot_sin > 0,
    ]
    for other in range(MONSTERS):
        rows += [turned[1 + other], bearing[1 + other], battle.struck[other] & alive[other]]
    rows += [
        mask >> ray & 1 for mask in (rays[0], _any(rays[1:])) for ray in range(len(r.RAY_ANGLES))
    ]
    return jnp.stack([jnp.broadcast_to(jnp.asarray(row, jnp.float32), own.x.shape) for row in rows])


def _touching(ahead: Array, left: Array) -> Array:
    """A mask with a bit for each ray that touches a body at this place in the looker's frame."""
    mask = jnp.int32(0)
    for ray, angle in enumerate(r.RAY_ANGLES):
        along = ahead * math.cos(angle) + left * math.sin(angle)
        across = left * math.cos(angle) - ahead * math.sin(angle)
        beyond = jnp.where(
            along < 0, along, jnp.where(along > r.RAY_LENGTH, along - r.RAY_LENGTH, 0)
        )
        mask |= jnp.where(beyond * beyond + across * across < r.RADIUS**2, 1 << ray, 0)
    return mask


def step(rules: Rules, battle: Battle, actions: Array) -> Battle:
    """Play one step, unless it is over. `actions`, [2, 4], are turns and thrusts within ±1."""
    monsters, bot, alive = battle.monsters, battle.bot, battle.monsters.health > 0
    over = is_over(rules, battle)
    away_x, away_y = monsters.x - bot.x, monsters.y - bot.y
    squared = materialise(away_x**2 + away_y**2)
    turn = _bot_turn(bot, away_x, away_y, squared, alive)

    striker = _least(jnp.where(alive, squared, jnp.inf))
    struck = materialise(striker & alive & (squared < r.STRIKE_RANGE**2) & (bot.knocked == 0))
    toward = materialise([_only(struck, away) for away in (away_x, away_y)])
    hit = _any(struck)
    harmless = hit | (bot.knocked > 0)
    bot = _move(bot, hit, toward[0], toward[1], turn, 1.0)

    phase = (battle.swing % r.SWING_PERIOD).astype(jnp.float32) * (2 * np.pi / r.SWING_PERIOD)
    bat_x, bat_y = materialise(bat_point(rules, bot, phase))
    to_x, to_y = bat_x - monsters.x, bat_y - monsters.y
    reached = to_x**2 + to_y**2 < r.BAT_RANGE**2
    hurt = materialise(reached & alive & (monsters.knocked == 0) & ~harmless)
    moved = _move(monsters, hurt, to_x, to_y, actions[0], actions[1])
    monsters = select(alive, moved, monsters)

    dies = bot.health <= 0
    kept = monsters, bot, battle.rng
    monsters, bot, rng = select(dies, _spawn(battle.rng, monsters.health), kept)
    following = Battle(
        monsters=monsters,
        bot=bot,
        hurt=hurt,
        struck=struck,
        swing=jnp.where(harmless, 0, battle.swing + 1),
        rng=rng,
        dealt=battle.dealt + r.DAMAGE * hit.astype(jnp.int32),
        lived=battle.lived + sum(alive.astype(jnp.int32)),
        steps=battle.steps + 1,
    )
    return select(over, battle, following)


def bat_point(rules: Rules, bot: Fighter, phase: Array) -> tuple[Array, Array]:
    """Where the bat is, at a `phase` of its swing in radians."""
    cos, sin = cos_sin(materialise(bot.heading + jnp.float32(rules.swing) * cos_sin(phase)[1]))
    return bot.x + r.BAT_LENGTH * cos, bot.y + r.BAT_LENGTH * sin


def _bot_turn(bot: Fighter, x: Array, y: Array, squared: Array, alive: Array) -> Array:
    """Towards the nearest monster in front or, if there is none, the farthest."""
    cos, sin = materialise(cos_sin(bot.heading))
    in_front = alive & (x * cos + y * sin > 0)
    costs = jnp.where(_any(in_front), jnp.where(in_front, squared, jnp.inf), -squared)
    chosen = _least(materialise(jnp.where(alive, costs, jnp.inf)))
    return materialise(jnp.sign(_only(chosen, y * cos - x * sin)))


@fused
def _move(
    own: Fighter, hit: Array, to_x: Array, to_y: Array, turn: ArrayLike, thrust: ArrayLike
) -> Fighter:
    """A fighter that is hit faces the blow, at (`to_x`, `to_y`) from it, and reels back."""
    knocked = jnp.where(hit, r.KNOCK_BACK_STEPS, own.knocked)
    steered = wrap(own.heading + jnp.where(knocked > 0, 0.0, r.TURN * turn))
    heading = jnp.where(hit, arctan2(to_y, to_x), steered)
    advance = jnp.where(knocked > 0, -r.KNOCK_BACK_SPEED, r.SPEED * thrust)
    cos, sin = cos_sin(heading)
    health = jnp.where(hit, own.health - r.DAMAGE, own.health)
    left = jnp.where(knocked > 0, knocked - 1, 0)
    return Fighter(own.x + advance * cos, own.y + advance * sin, heading, health, left)


def _spawn(rng: Array, health: Array) -> tuple[Fighter, Fighter, Array]:
    """The starting layout, for monsters of this health, and the rng after one throw."""
    x, y, heading = (jnp.broadcast_to(_column(v, rng), health.shape) for v in (*_PLACES, _HEADINGS))
    drawn = (rng >> 8).astype(jnp.int32).astype(jnp.float32) * (2 * np.pi / 2**24) - np.pi
    origin, none = jnp.zeros_like(drawn), jnp.zeros_like(health)
    bot = Fighter(origin, origin, drawn, none[0] + r.HEALTH, none[0])
    # A linear congruential generator: a key for each battle would cost more than a step.
    return (
        Fighter(x, y, heading, health, none),
        bot,
        rng * jnp.uint32(1664525) + jnp.uint32(1013904223),
    )


def _column(values: np.ndarray, like: Array) -> np.ndarray:
    return values.reshape(-1, *[1] * like.ndim)


# Written out, because a reduction over four values does not vectorise across battles.
def _any(flags: Array) -> Array:
    return jax.tree.reduce(jnp.bitwise_or, list(flags))


def _only(chosen: Array, values: Array) -> Array:
    return jax.tree.reduce(jnp.add, list(jnp.where(chosen, values, 0.0)))


def _least(costs: Array) -> Array:
    """Mark the first of the lowest."""
    slot = _column(np.arange(MONSTERS), costs[0])
    wins = [(costs < other) | ((costs == other) & (slot <= k)) for k, other in enumerate(costs)]
    return jax.tree.reduce(jnp.logical_and, wins)
