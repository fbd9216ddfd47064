"""The manual's examples run, its links lead somewhere, and its tables have the code's values."""

import dataclasses
import json
import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import jaxcoevo
from jaxcoevo import forage
from jaxcoevo.cli import commands
from jaxcoevo.cli.parser import build_parser
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.forage.commands.planner import ForagePlanner
from jaxcoevo.forage.commands.settings import EvolveConfig
from jaxcoevo.forage.replication.settings import StudyConfig
from jaxcoevo.forage.rules import DEFAULT, PIXEL, PUBLISHED_2D, PUBLISHED_3D
from jaxcoevo.inputs import flatten
from jaxcoevo.robots.starts import load_starts
from jaxcoevo.runs.sweeps import plan_points
from validation.parser import build_parser as build_validation_parser

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

# Commands run as they are written, but at these sizes.
SMALL_RUN = {"population": 8, "generations": 2}
SMALL_TEST = {"episodes": 64}
SMALL = {
    "evolve": SMALL_RUN,
    "sweep": SMALL_RUN | {"test_episodes": 64},
    "evaluate": SMALL_TEST,
    "analyse": SMALL_TEST | {"steps": 600, "reach": 2},
    "cross-play": SMALL_TEST,
    "compare": SMALL_TEST,
    "communication": {"episodes": 20},
    "recruit": SMALL_RUN | {"set": [("physics_generations", 1), ("test_episodes", 20)]},
    "forage": {
        "population": 8,
        "grid_generations": 2,
        "physics_generations": 2,
        "mjx_episodes": 0,
        "test_steps": 600,
        "test_episodes": 64,
    },
    "battle": SMALL_RUN,
    "tron": {"population": 100, "generations": 2, "frozen_generations": 2},
    "morphology": SMALL_RUN | {"seeds": 1, "mutants": 2, "methods": ["tame"], "ppo": {"steps": 1}},
}


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def shell_lines(page):
    """Each command's words, from the program's name on."""
    text = "".join(examples(page, "sh")).replace("\\\n", " ").replace("&&", "\n")
    lines = [shlex.split(line.removesuffix("&"), comments=True) for line in text.splitlines()]
    return [
        line[line.index("jaxcoevo") :] if "jaxcoevo" in line else line for line in lines if line
    ]


def has_commands(page):
    return any(words[0] == "jaxcoevo" for words in shell_lines(page))


@pytest.fixture
def anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python")])
def test_a_pages_python_runs(page, anywhere, capsys):
    names = {"__name__": "example"}
    for example in examples(page, "python"):
        exec(example, names)
    assert not re.search(r"\bnan\b", printed := capsys.readouterr().out) and printed


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("scripts/examples/*.py")), ids=lambda p: p.stem)
def test_an_example_program_runs(path, anywhere, capsys, monkeypatch):
    evolve = forage.evolve  # with two seeds it shares the guide's compiled programs
    monkeypatch.setattr(
        forage, "evolve", lambda *args, **keys: evolve(*args, **keys | {"seeds": 2})
    )
    monkeypatch.setattr(jaxcoevo, "setup", lambda: None)
    runpy.run_path(str(path), run_name="__main__")
    assert re.search(r"\b0\.\d", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_parse_and_its_links_lead_somewhere(page):
    text = PAGES[page].read_text("utf-8")
    inline = re.findall(r"`(jaxcoevo [a-z-]+ [^`]*)`", text) if page == "essim.md" else []
    for words in [
        *shell_lines(page),
        *(f"{line} --out x".split() if "sweep" in line else line.split() for line in inline),
    ]:
        if words[0].endswith("jaxcoevo"):
            build_parser().parse_args(words[1:])
        elif words[:3] == ["python", "-m", "validation"]:
            build_validation_parser().parse_args(words[3:])
        assert all((ROOT / word).exists() for word in words if word.startswith("scripts/"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(has_commands, PAGES)])
def test_a_pages_commands_run_at_a_small_size(page, anywhere, monkeypatch):
    """`test_hosts` runs the distributed ones, and `test_wheel` the README's first."""
    shutil.copytree(ROOT / "scripts", "scripts")
    for name in ("social2d_emergence.json", "social3d_v15_full_final.json"):
        forage.save_checkpoint(forage.load_checkpoint("champion"), name)
    if page == "tasks.md":
        Path("huddle.py").write_text(examples(page, "python")[0])
        monkeypatch.syspath_prepend(anywhere)
    if page == "analyses.md":  # it goes on from the runs of commands.md
        for run, world in (("results/2d", "grid"), ("results/3d", "planar")):
            forage.evolve(run, world=world, seeds=3, **SMALL_RUN)
    for program, *words in shell_lines(page):
        if program != "jaxcoevo" or "--distributed" in words:
            continue
        words = [
            str(path)
            for word in words
            for path in (sorted(Path().glob(word)) if "*" in word else [word])
        ]
        options = vars(build_parser().parse_args(words))
        command = options.pop("command")
        is_foragings = command != "study" and options.get("domain", "forage") == "forage"
        options |= SMALL.get(command if is_foragings else options["domain"], {})
        if "budget" not in (options.get("only") or ["budget"]):
            del options["reach"]  # no other analysis reads it
        if command == "replay" and options["checkpoint"] == "champion":
            options["steps"] = [150]
        if command == "export" and options["best"]:
            options["best"] = 2
        if page == "tasks.md":
            options.pop("test_episodes", None)
        if "seeds" in options:
            options["seeds"] = min(options["seeds"] or 3, 3)
        if options.get("world") == "pybullet":
            pytest.importorskip("pybullet")
            options["episodes"] = 2
        for key in ("device", "distributed"):
            options.pop(key, None)
        getattr(commands, command.replace("-", "_"))(**options)
        assert options.get("out") is None or options["out"].exists()


def test_the_example_files_are_valid(anywhere):
    whole, swept = map(tomllib.loads, examples("configuration.md", "toml"))
    assert plan_run(whole).task.rules.stall.strict_release
    assert len(plan_points(ForagePlanner(), {}, swept["vary"])) == 6
    arena = forage.load_arena(json.loads(examples("files.md", "json")[1]))
    Path("starts.csv").write_text(*examples("files.md", "csv"))
    assert load_starts("starts.csv", arena).x.shape == (1, 2)


def test_every_rule_is_documented():
    page = PAGES["rules.md"].read_text("utf-8")
    for section, values in dataclasses.asdict(DEFAULT).items():
        text = page.split(f"## `{section}`")[1].split("\n## ")[0]
        assert [key for key in values if f"`{key}`" not in text] == []


def as_number(cell):
    """Such as "−2,500", "40 px" or "200 / px"."""
    number, _, unit = cell.replace("−", "-").replace(",", "").partition(" ")
    return float(number) * {"": 1, "px": PIXEL, "/ px": 1 / PIXEL}[unit]


def test_the_table_of_rules_has_the_values_of_each_rule_set():
    checked, page = 0, PAGES["rules.md"].read_text("utf-8")
    for section in dataclasses.asdict(DEFAULT):
        text = page.split(f"## `{section}`")[1].split("\n## ")[0]
        sets = [DEFAULT, PUBLISHED_3D, PUBLISHED_2D][:: 2 if section == "grid" else 1]
        for keys, rest in re.findall(
            r"^\|[A-Za-z |]*((?:`\w+`(?:, )?)+) \|(.*)", text, re.MULTILINE
        ):
            keys, cell = re.findall(r"\w+", keys), ""
            for rules, given in zip(sets, rest.split("|"), strict=False):
                cells = (cell := given.strip() or cell).split(", ")
                for index, key in enumerate(keys):
                    shown, value = cells[index % len(cells)], getattr(getattr(rules, section), key)
                    if isinstance(value, bool | str):
                        assert shown == str(value).lower(), key
                    else:
                        unit = " px" * (cell.endswith("px") and " " not in shown)
                        assert as_number(shown + unit) == pytest.approx(value), key
                    checked += 1
    assert checked > 170


def test_the_table_of_keys_has_the_defaults():
    page, checked = PAGES["configuration.md"].read_text("utf-8"), 0
    for heading, settings in (
        ("All three commands", EvolveConfig),
        ("`evolve`", EvolveConfig),
        ("`study`", StudyConfig),
    ):
        defaults, text = (
            dict(flatten(settings().model_dump())),
            page.split(f"## {heading}")[1].split("\n## ")[0],
        )
        for keys, cells in re.findall(r"^\| (`.*?`) \| (.*?) \|", text, re.MULTILINE):
            for key, cell in zip(re.findall("`(.*?)`", keys), cells.split(", "), strict=False):
                is_usual = defaults.get(key) is not None and (settings, key) != (
                    StudyConfig,
                    "population",
                )
                if is_usual and not isinstance(defaults[key], list):
                    assert json.loads(cell.strip("`")) == defaults[key], key
                    checked += 1
    assert checked > 25


def test_the_files_that_the_manual_names_exist():
    text = "".join(path.read_text("utf-8") for path in PAGES.values())
    folders = [ROOT, ROOT / "jaxcoevo", ROOT / "jaxcoevo/robots"]
    names = re.findall(r"`([a-z_]+/[a-z_/]+\.(?:py|toml|sbatch))`", text)
    assert len(names) > 20
    assert [name for name in names if not any((each / name).exists() for each in folders)] == []
