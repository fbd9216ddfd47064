"""A task of your own on the robot kit: three robots with continuous wheels learn to gather."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

import jaxcoevo
from jaxcoevo import experiments, forage, robots
from jaxcoevo.arrays import select


class Outcome(struct.PyTreeNode):
    steps: Array
    finite: Array
    returns: Array  # [robots]
    spread: Array  # the robots' mean distance from their centre, in metres

    @property
    def metrics(self) -> dict[str, Array]:
        return {"spread": self.spread}


class State(struct.PyTreeNode):
    key: Array
    budget: Array
    scene: robots.Layout
    bodies: object
    pose: robots.Pose
    inputs: Array
    action: Array
    outcome: Outcome

    @property
    def marks(self) -> dict[str, Array]:
        return {"calling": self.action[:, 2] > 0}

    @property
    def done(self) -> Array:
        return (self.outcome.steps >= self.budget) | ~self.outcome.finite

    @property
    def terminated(self) -> Array:
        return jnp.array(False)  # only the budget ends it


class Gather(struct.PyTreeNode):
    """Each robot hears the nearest one that calls, and is rewarded for being near the others."""

    observation_spec: ClassVar = robots.ObservationSpec(
        (robots.Sense("proximity", 8), robots.Sense("call", low=-1), robots.Sense("loudness"))
    )
    action_spec: ClassVar = robots.Continuous(("left", "right", "call"))
    objectives: ClassVar = ()
    episode_steps: ClassVar = 1200

    engine: robots.Engine
    layout: robots.Layout
    channel: robots.Channel
    num_agents: int = struct.field(pytree_node=False, default=3)

    @property
    def robot(self) -> robots.Robot:
        return self.engine.robot

    def reset(self, key: Array, steps: int, start: robots.Pose | None = None) -> State:
        key, key_start = jax.random.split(key)
        if start is None:
            start = robots.sample_poses(key_start, self.layout, self.num_agents, self.robot.reach)
        bodies, action = self.engine.place(self.layout, start), jnp.zeros((self.num_agents, 3))
        pose, inputs = self._sense(key, bodies, action)
        outcome = Outcome(jnp.int32(0), jnp.array(True), jnp.zeros(self.num_agents), jnp.zeros(()))
        return State(key, jnp.int32(steps), self.layout, bodies, pose, inputs, action, outcome)

    def step(self, state: State, action: Array) -> tuple[State, Array]:
        key = jax.random.fold_in(state.key, state.outcome.steps)
        left, right = self.robot.top_speed * action[:, :2].T
        bodies, _ = self.engine.drive(
            key, state.scene, state.bodies, (left, right), robots.NoHook()
        )
        pose, inputs = self._sense(key, bodies, action)
        distance = jnp.hypot(pose.x - pose.x.mean(), pose.y - pose.y.mean())
        outcome = Outcome(
            state.outcome.steps + self.engine.steps_per_decision,
            jnp.isfinite(distance.sum() + action.sum()),
            state.outcome.returns - distance,
            distance.mean(),
        )
        moved = state.replace(
            bodies=bodies, pose=pose, inputs=inputs, action=action, outcome=outcome
        )
        return select(state.done, (state, jnp.zeros_like(distance)), (moved, -distance))

    def _sense(self, key: Array, bodies: object, action: Array) -> tuple[robots.Pose, Array]:
        pose, proximity = self.engine.look(self.layout, bodies)
        chance = jax.random.uniform(jax.random.fold_in(key, 1), (self.num_agents,))
        heard, bearing, strength, *_ = robots.receive(self.channel, pose, action[:, 2] > 0, chance)
        return pose, jnp.column_stack([proximity, heard * bearing, heard * strength])


def make_gather(world: str = "planar", robots_in_all: int = 3) -> Gather:
    engine = forage.make_task(world).world  # it borrows the paper's robot, which is calibrated
    layout = robots.surveyed(robots.make_arena(1.0), engine.robot.reach)
    return Gather(engine, layout, robots.Channel(decay_length=0.5), robots_in_all)


if __name__ == "__main__":
    jaxcoevo.setup()
    env = make_gather()
    experiments.evolve(env, "results/gather", population=40, generations=30, shared_brain=True)
    for muted in (False, True):
        changed = env.replace(channel=env.channel.replace(muted=muted))
        outcome = experiments.evaluate(changed, "results/gather")
        print(f"Muted: {muted}. At the end, the spread is {outcome.spread.mean():.2f} m.")
    experiments.replay(env, "results/gather", "results/gather.gif", speed=4)
