"""The Battle Domain in plain Python, written from its rules, as a check and a yardstick."""

import math
from dataclasses import dataclass, field

RAYS = (0, math.pi / 8, -math.pi / 8, math.pi / 4, -math.pi / 4)


@dataclass
class Body:
    x: float
    y: float
    heading: float
    health: int = 50
    knocked: int = 0

    def distance(self, x, y):
        return math.hypot(x - self.x, y - self.y)

    def bearing(self, other):
        return signed(math.atan2(other.y - self.y, other.x - self.x) - self.heading)

    def touches(self, ray, other):
        cos, sin = math.cos(self.heading + ray), math.sin(self.heading + ray)
        along = min(50, max(0, (other.x - self.x) * cos + (other.y - self.y) * sin))
        return other.distance(self.x + along * cos, self.y + along * sin) < 10

    def take_hit(self, x, y):
        self.health -= 10
        self.heading, self.knocked = math.atan2(y - self.y, x - self.x), 5

    def move(self, turn, thrust):
        if self.knocked:
            self.knocked, advance = self.knocked - 1, -4
        else:
            self.heading, advance = signed(self.heading + turn * math.pi / 12), 2 * thrust
        self.x += advance * math.cos(self.heading)
        self.y += advance * math.sin(self.heading)


def signed(angle):
    return (angle + math.pi) % (2 * math.pi) - math.pi


@dataclass
class Battle:
    rng: int
    monsters: list = field(default_factory=lambda: [Body(0, 0, 0) for _ in range(4)])
    bot: Body = None
    hurt: list = (False,) * 4
    struck: list = (False,) * 4
    swing: int = 0
    dealt: int = 0
    lived: int = 0
    steps: int = 0

    def spawn(self):
        self.bot = Body(0, 0, (self.rng >> 8) / 2**24 * 2 * math.pi - math.pi)
        self.rng = (self.rng * 1664525 + 1013904223) % 2**32
        for monster, (x, y) in zip(
            self.monsters, [(60, 0), (0, 60), (-60, 0), (0, -60)], strict=True
        ):
            monster.x, monster.y, monster.heading, monster.knocked = x, y, math.atan2(-y, -x), 0

    def living(self):
        return [monster for monster in self.monsters if monster.health > 0]

    def inputs(self, slot):
        own, bot = self.monsters[slot], self.bot

        def angles(other):
            return [signed(other.heading - own.heading) / math.pi, own.bearing(other) / math.pi]

        values = [1, *angles(bot), self.hurt[slot], any(self.hurt), self.struck[slot]]
        values += [any(self.struck), bot.knocked > 0, abs(bot.bearing(own)) < math.pi / 2]
        for other, struck in zip(self.monsters, self.struck, strict=True):
            if other.health <= 0:
                values += [0, 0, 0]
            else:
                values += [0, 0, struck] if other is own else [*angles(other), struck]
        mates = [monster for monster in self.living() if monster is not own]
        values += [own.touches(ray, bot) for ray in RAYS]
        return values + [any(own.touches(ray, mate) for mate in mates) for ray in RAYS]

    def step(self, actions, amplitude=math.pi / 3):
        bot, living = self.bot, self.living()

        def apart(monster):
            return bot.distance(monster.x, monster.y)

        ahead = [monster for monster in living if abs(bot.bearing(monster)) < math.pi / 2]
        bearing = bot.bearing(min(ahead, key=apart) if ahead else max(living, key=apart))
        nearest = min(living, key=apart)
        hit = not bot.knocked and apart(nearest) < 20
        self.struck = [hit and monster is nearest for monster in self.monsters]
        if hit:
            bot.take_hit(nearest.x, nearest.y)
            self.dealt += 10
        harmless = bot.knocked > 0
        bot.move((bearing > 0) - (bearing < 0), 1)
        angle = bot.heading + amplitude * math.sin(2 * math.pi * self.swing / 12)
        bat = bot.x + 10 * math.cos(angle), bot.y + 10 * math.sin(angle)
        self.swing = 0 if harmless else self.swing + 1
        self.hurt = [False] * 4
        for slot, monster in enumerate(self.monsters):
            if monster.health > 0:
                if not harmless and not monster.knocked and monster.distance(*bat) < 14:
                    monster.take_hit(*bat)
                    self.hurt[slot] = True
                monster.move(*actions[slot])
        if bot.health <= 0:
            self.spawn()
        self.lived += len(living)
        self.steps += 1


class Brain:
    """One monster's copy of a network."""

    def __init__(self, network):
        links = [
            *zip(
                *(
                    v[: network.links].tolist()
                    for v in (network.source, network.target, network.weight)
                ),
                strict=True,
            )
        ]
        self.hidden = range(33, 33 + int(network.hidden))
        self.values = [0.0] * self.hidden.stop
        self.into = [[(s, w) for s, t, w in links if t == node] for node in range(self.hidden.stop)]

    def fire(self, node):
        return math.tanh(sum(weight * self.values[source] for source, weight in self.into[node]))

    def act(self, inputs):
        self.values[:31] = inputs
        for node in self.hidden:
            self.values[node] = self.fire(node)
        self.values[31:33] = self.fire(31), self.fire(32)
        return self.values[31:33]


def fight(network, rng, steps=1000):
    battle, brains = Battle(rng), [Brain(network) for _ in range(4)]
    battle.spawn()
    while battle.steps < steps and battle.living():
        alive = [monster.health > 0 for monster in battle.monsters]
        battle.step([alive[k] and brains[k].act(battle.inputs(k)) for k in range(4)])
    return battle
