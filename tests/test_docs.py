"""The manual's examples run, and its table of rules is complete."""

import dataclasses
import re
import tomllib
from pathlib import Path

from jaxcoevo.forage.config import plan_run
from jaxcoevo.forage.rules import DEFAULT

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


def test_the_library_guide_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples("library.md", "python"):
        exec(example, names)
    assert names["success"].shape == (3, 2)
    assert names["metrics"]["best_fitness"].shape == (5, 2)


def test_the_example_config_is_valid():
    plan = plan_run(tomllib.loads(examples("configuration.md", "toml")[0]))
    assert plan.task.rules.stall.strict_release


def test_every_rule_is_documented():
    page = (DOCS / "rules.md").read_text("utf-8")
    for section, values in dataclasses.asdict(DEFAULT).items():
        text = page.split(f"## `{section}`")[1].split("\n## ")[0]
        assert [key for key in values if f"`{key}`" not in text] == []
