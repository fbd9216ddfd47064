"""A domain with no robots in it: twenty genes, each best at 1."""

import json

import jax
import jax.numpy as jnp
import numpy as np

from jaxcoevo import evolve
from jaxcoevo.evolve import GAParams, Scores
from jaxcoevo.evolve.ga import ElitistGA
from jaxcoevo.runs.job import Evolution, Job

GENOME = {"x": np.zeros(20, np.float32)}
GA = ElitistGA(32, GENOME)


def closeness_to_one(genomes, trial):
    fitness = -((genomes["x"] - 1) ** 2).sum(axis=-1)
    return Scores(fitness, jnp.zeros(fitness.shape, jnp.int32), {"first": genomes["x"][..., 0]})


def initial_population(seed):
    return evolve.scatter(evolve.stream(seed, evolve.Purpose.INITIAL), GENOME, 32, 0.5, False)


def serialise(genome, seed):
    return json.dumps(genome["x"].tolist())


def parse(text):
    return {"x": np.float32(json.loads(text))}


def job(score=closeness_to_one, **settings):
    evolution = Evolution(
        lambda: (GA, GAParams()), score, jax.vmap(initial_population), serialise, parse
    )
    return Job("sphere", "", {"first_seed": 0, "seeds": 2, "generations": 6} | settings, evolution)
