"""One reader and one merge, typed keywords, `--set`, and the shape that the domains share."""

import importlib
import json
import pkgutil
import re
from pathlib import Path

import pandas as pd
import pytest

from jaxcoevo.cli import main
from jaxcoevo.domains import DOMAINS, find_domain
from jaxcoevo.experiments.training import EnvConfig, EnvKeys
from jaxcoevo.forage.analysis.bench import AnalysisKeys, AnalysisSettings
from jaxcoevo.forage.commands.evaluation import EvaluateKeys, EvaluateSettings
from jaxcoevo.forage.commands.settings import EvolveConfig, EvolveKeys, ForageSweepKeys, SweepTests
from jaxcoevo.inputs import flatten

PACKAGE = Path(__file__).parents[1] / "jaxcoevo"
QUICK = "--world grid --population 8 --generations 1"


def of_domain(domain, name):
    return pkgutil.resolve_name(f"jaxcoevo.{domain}.replication.settings:{name}")


@pytest.mark.parametrize(
    ("keys", "settings", "more"),
    [
        (EvolveKeys, EvolveConfig, {"fitness"}),
        (ForageSweepKeys, EvolveConfig, {"fitness", *SweepTests.model_fields}),
        (EnvKeys, EnvConfig, {"fitness"}),
        (EvaluateKeys, EvaluateSettings, set()),
        (AnalysisKeys, AnalysisSettings, set()),
        *((of_domain(d, "StudyKeys"), of_domain(d, "StudyConfig"), set()) for d in DOMAINS),
        *(
            (of_domain(d, "MethodKeys"), of_domain(d, "MethodConfig"), {"vary"})
            for d in ("battle", "tron", "morphology")
        ),
    ],
)
def test_the_keywords_that_editors_complete_are_the_settings(keys, settings, more):
    assert keys.__optional_keys__ == settings.model_fields.keys() | more


def test_later_layers_win_and_a_name_stands_for_its_table(tmp_path):
    (path := tmp_path / "run.toml").write_text(
        'rules = "published"\nseeds = 2\nalgorithm.std = 0.2\n'
        'test_arena.name = "a"\narenas = ["x.json"]'
    )
    keywords = {
        "seeds": None,
        "algorithm": "SNES",
        "rules.senses.muted": True,
        "test_arena": {"b": 1},
    }
    assert EvolveConfig.read(path, keywords) == {
        "rules": {"base": "published", "senses": {"muted": True}},
        "seeds": 2,
        "algorithm": {"std": 0.2, "name": "SNES"},
        "test_arena": {"b": 1},
        "arenas": [str(tmp_path / "x.json")],
    }


def test_set_reaches_any_key_and_the_run_records_its_versions(tmp_path, capsys):
    words = f"evolve --out {tmp_path} {QUICK} --rules default --set ga.mutation_std=5e-2".split()
    sets = [
        "rules.senses.muted = TRUE",
        'arenas=["u_shape", "n_shape"]',
        "rules.stall.criterion=command",
    ]
    assert main([*words, *(word for each in sets for word in ("--set", each))]) == 0
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    config, (environment,) = manifest["config"], manifest["environments"]
    assert (config["ga"]["mutation_std"], config["arenas"]) == (0.05, ["u_shape", "n_shape"])
    assert config["rules"]["senses"]["muted"] is True
    assert (environment["engine"], environment["rules"]) == ("grid 1", "default 1")
    capsys.readouterr()
    assert main(["evaluate", str(tmp_path), "--json", "--set", "rules.grid.stride=0.01"]) == 0
    rules = json.loads(capsys.readouterr().out)["rules"]
    assert rules == {"base": "default", "senses": {"muted": True}, "grid": {"stride": 0.01}}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--set seeds", "KEY=VALUE"),
        ("--set ga.mutation=1", "did you mean 'mutation_std'"),
        ("--set population=4", "population is given twice"),
        ("--set out=x", "not a config key"),
        ("--set arenas=[u_shape]", "need quotes"),
        ("--set seeds=many", "seeds: should be a valid integer"),
        ("--set surface=grippy", "surface can have no effect"),
    ],
)
def test_a_wrong_set_gets_one_line(words, cause, tmp_path, capsys):
    assert main(f"evolve --out {tmp_path / 'run'} {QUICK} {words}".split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not (tmp_path / "run").exists()


def test_the_help_shows_the_librarys_defaults(monkeypatch, capsys):
    monkeypatch.setattr(EvolveConfig.model_fields["generations"], "default", 77)
    for command, expected in (("evolve", ("77", "1")), ("sweep", ("77", "4"))):
        with pytest.raises(SystemExit):
            main([command, "--help"])
        words = " ".join(capsys.readouterr().out.split())
        found = (
            re.search(rf"{key} [GN] [^\[\]]*?default: (\d+)", words)
            for key in ("--generations", "--seeds")
        )
        assert tuple(each[1] for each in found) == expected


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_domains_have_one_shape(domain):
    package = find_domain(domain)
    assert all(
        callable(getattr(package, name))
        for name in ("study", "sweep", "study_page", "stored_job", "replay")
    )
    for name, function in (("study", package.study), ("report", package.study_page)):
        assert importlib.import_module(function.__module__).__name__.endswith(f"replication.{name}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("domain", "key", "values", "sizes"),
    [
        ("battle", "mutation.link", [0.1, 0.9], "--population 4 --set rules.steps=200"),
        ("tron", "trainers", [2, 5], "--population 12 --set width=16"),
        ("morphology", "mutants", [1, 2], "--population 3 --set method=distance --set episodes=4"),
    ],
)
def test_a_companions_sweep_runs_extends_and_reports(domain, key, values, sizes, tmp_path):
    words = ["sweep", domain, "--out", str(tmp_path)]
    assert (
        main([*words, *f"--seeds 2 --generations 2 {sizes} --vary {key} {values[0]}".split()]) == 0
    )
    first = pd.read_csv(tmp_path / "sweep.csv")
    assert main([*words, "--vary", key, *map(str, values)]) == main(["report", str(tmp_path)]) == 0
    table, point = pd.read_csv(tmp_path / "sweep.csv"), tmp_path / f"{key}={values[1]}"
    assert table[:2].equals(first) and table[key].tolist() == sorted(values * 2)
    assert table.fitness[2:].tolist() == pd.read_csv(point / "champions.csv").fitness.tolist()
    assert dict(flatten(find_domain(domain).stored_job(point).config))[key] == values[1]


def test_the_package_stays_easy_to_find_ones_way_in():
    modules = list(PACKAGE.rglob("*.py"))
    assert pd.Series([path.parent for path in modules]).value_counts().max() <= 16
    source = "".join(path.read_text("utf-8") for path in modules)
    assert len(re.findall(r"\bAny\b", source)) <= 250 and "**settings: Any" not in source
