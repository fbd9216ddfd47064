"""Foraging for reinforcement learning. Each module needs the package that it is named after."""

from typing import TypedDict, Unpack

from jax import Array

from jaxcoevo.experiments.limits import check_trainable
from jaxcoevo.forage.arenas import ArenaChoice, arena_for
from jaxcoevo.forage.env import ForageEnv, make_env
from jaxcoevo.forage.episode import Episode, make_task
from jaxcoevo.forage.rule_sets import RuleChoice
from jaxcoevo.forage.worlds import traits
from jaxcoevo.forage.worlds.base import World

REWARD_SCALE = 1e-5


class EnvChoice(TypedDict, total=False):
    world: str | World
    rules: RuleChoice
    surface: str
    arena: ArenaChoice
    own_rewards: bool  # each robot gets its own share of the fitness, and not all of it


def choose_env(
    world: str | World = "planar",
    rules: RuleChoice = "default",
    surface: str = "slippery",
    arena: ArenaChoice = "random_obstacles",
    own_rewards: bool = False,
) -> ForageEnv:
    check_trainable(traits(world))
    task = make_task(world, rules, surface)
    return make_env(task, arena_for(arena, rules, task.world.name)).replace(own_rewards=own_rewards)


class Foraging:
    """Binds the adapter that follows it among a class's bases to foraging."""

    def __init__(
        self,
        *,
        steps: int | None = None,
        reward_scale: float = REWARD_SCALE,
        **choice: Unpack[EnvChoice],
    ) -> None:
        super().__init__(choose_env(**choice), steps, reward_scale)  # type: ignore[call-arg]

    def infos(self, state: Episode) -> dict[str, Array]:
        return {"arrived": state.outcome.arrival >= 0}
