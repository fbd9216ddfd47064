"""Run folders that releases wrote. They must open in every later one: never rewrite them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical
from stored_objects import Foggy, Leaky, nearness

import jaxcoevo
from jaxcoevo import InputError, battle, forage, morphology, tron
from jaxcoevo.cli import main
from jaxcoevo.runs.storage.folder import read_manifest

ROOT = Path(__file__).parent / "stored"
STORED = [ROOT / "format_1", ROOT / "format_2"]
ARCHIVES = sorted(path.name.removesuffix(".tar.xz") for path in ROOT.glob("*_archives/*"))
CORRECTED = ["des", "guidedes", "iamalgam_univariate", "randomsearch", "xnes"]
slow = pytest.mark.slow


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_and_goes_on(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "run")
    champion = forage.load_checkpoint(folder, 0)
    assert (champion.origin.world, champion.origin.rules) == ("grid", {"base": "default"})

    seeds = read_manifest(folder).config["seeds"]
    run = forage.evolve(folder, world="grid", population=2, generations=3, seeds=seeds)
    assert run.metrics.generation.tolist() == np.repeat([0, 1, 2], seeds).tolist()
    assert not [*folder.glob("*/damaged_*")]
    before, after = (pd.read_csv(path / "metrics.csv", dtype=str) for path in (stored, folder))
    assert after[before.columns][: len(before)].equals(before)
    # One generation on, the champion is still a close relative of the stored one.
    genes = [
        pair["w_gru"].ravel() for pair in (champion.pair, forage.load_checkpoint(folder, 0).pair)
    ]
    assert np.corrcoef(genes)[0, 1] > 0.4


@pytest.fixture
def unpack(tmp_path):
    def unpacked(name):
        shutil.unpack_archive(ROOT / f"format_2_archives/{name}.tar.xz", tmp_path, filter="data")
        return tmp_path / name

    return unpacked


def contents(folder, pattern="*"):
    return {path: path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def assert_extends(folder, *words):
    """The command keeps every row of metrics, and adds some to every run that it should."""
    before = {path: pd.read_csv(path, dtype=str) for path in folder.rglob("metrics.csv")}
    assert main([*map(str, words), "--out", str(folder)]) == 0
    for path, old in before.items():
        new = pd.read_csv(path, dtype=str)
        assert len(old.merge(new)) == len(old)
        assert len(new) > len(old) or path.parent.name == "frozen"
    assert not [*folder.rglob("damaged_*")] and read_manifest(folder).format == 3


@pytest.mark.parametrize("name", ARCHIVES)
def test_every_kind_of_stored_folder_reports(name, unpack):
    folder = unpack(name)
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text()
    assert "<h2>" in page and " alone</td>" not in page
    assert len(jaxcoevo.load_results(folder)) > 1
    found = jaxcoevo.status(folder)
    assert (found.state, found.format, found.done) == ("finished", 2, found.total)


@pytest.mark.parametrize(
    "name",
    [
        "idle_keys",
        *(
            pytest.param(n, marks=slow)
            for n in [*CORRECTED, "published_mlp", "nsga2", "partners", "planar"]
        ),
    ],
)
def test_a_stored_run_extends_with_what_it_was_made_with(name, unpack):
    assert_extends(folder := unpack(name), "evolve", "--generations", 3)
    config = read_manifest(folder).config
    assert config["algorithm"]["version"] == (1 if name in CORRECTED else 2)
    assert not config["rules"]["network"]["gru_only"]
    rules = forage.make_rules(forage.load_checkpoint(folder).origin.rules, "grid")
    assert not rules.network.gru_only


@slow
def test_a_stored_run_takes_its_own_command_again_though_keys_have_no_effect(unpack):
    idle = {"algorithm": "Open_ES", "ga": {"mutation_std": 1.0}, "surface": "grippy", "partners": 1}
    assert len(forage.evolve(unpack("idle_keys"), generations=3, **idle).metrics) == 3


@slow
def test_a_stored_run_gets_an_honest_pick_and_keeps_its_champions(unpack):
    folder = unpack("seeds")
    table = pd.read_csv(folder / "champions.csv")
    pairs = [forage.load_checkpoint(folder, seed) for seed in table.seed]
    fresh = [
        np.mean(
            [
                forage.evaluate(pair, arena=arena, steps=40, episodes=512).outcome.fitness.total
                for arena in ("random_obstacles", "u_shape", "n_shape")
            ]
        )
        for pair in pairs
    ]
    table.assign(fitness=np.arange(4) == np.argmin(fresh)).astype(float).astype(
        {"seed": int, "generation": int}
    ).to_csv(folder / "champions.csv", index=False)
    before = contents(folder)
    assert forage.load_checkpoint(folder).origin.seed == np.argmax(fresh)
    assert contents(folder) == before

    champions = forage.evolve(folder).champions
    assert champions.fittest.argmax() == np.argmax(fresh)
    assert (abs(champions.fitness - fresh) < 4 * champions.fitness_error).all()
    for seed, pair in enumerate(pairs):
        assert_identical(forage.load_checkpoint(folder, seed).pair, pair.pair)


@slow
def test_a_stored_run_knows_its_users_objects(unpack, caplog):
    folder, own = unpack("custom"), {"world": Foggy(), "controller": Leaky()}
    assert forage.evaluate(folder, arena="u_shape", episodes=8, **own).conditions["generation"] == 2
    assert "cannot be compared without your own objects" in caplog.text
    own |= {"arenas": [forage.load_arena("u_shape")], "generations": 3}
    with pytest.raises(InputError, match="made with the fitness nearness"):
        forage.evolve(folder, fitness=lambda episode: -nearness(episode), **own)
    assert len(forage.evolve(folder, fitness=nearness, **own).metrics) == 6
    assert read_manifest(folder).config["sources"].keys() == {"world", "controller", "fitness"}


@slow
@pytest.mark.parametrize("name", ["sweep", "idle_sweep"])
def test_a_stored_sweep_extends(name, unpack):
    assert_extends(folder := unpack(name), "sweep", "--generations", 3)
    assert pd.read_csv(folder / "sweep.csv").fitness_error.gt(0).all()


@slow
@pytest.mark.parametrize("domain", ["battle", "tron", "morphology", "forage"])
def test_a_stored_study_offers_a_champion_and_gains_a_seed(domain, unpack):
    folder = unpack(domain)
    load, run = {
        "battle": (battle.load_network, "nsga2"),
        "tron": (tron.load_program, "C"),
        "morphology": (morphology.load_body, "tame"),
        "forage": (forage.load_checkpoint, "transferred"),
    }[domain]
    champions, seeds = contents(folder, "seed_*.json"), read_manifest(folder).config["seeds"]
    assert repr(load(folder / run)) in [repr(load(folder / run, seed)) for seed in range(seeds)]
    compared = jaxcoevo.compare(folder)
    assert len(compared.table) == seeds * compared.table.condition.nunique() > seeds
    assert np.isfinite(compared.differences.difference).all()
    assert_extends(folder, "study", domain, "--seeds", seeds + 1)
    assert champions.items() < contents(folder, "seed_*.json").items()
