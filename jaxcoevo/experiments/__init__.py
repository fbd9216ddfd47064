"""For any robot task, from the host: evolve, sweep, evaluate, replay, and the adapters."""

lazy from jaxcoevo.experiments.commands import evaluate, evolve, replay, sweep

__all__ = ["evaluate", "evolve", "replay", "sweep"]
