"""A user's mistake gets one line that names the cause, before anything compiles or is written."""

import json
import logging
from pathlib import Path

import jax
import pytest

from jaxcoevo.cli import main

HEADER = "x_a,y_a,yaw_a,x_b,y_b,yaw_b\n"


@pytest.fixture
def refused(checkpoint_file, monkeypatch, capsys, caplog):
    monkeypatch.chdir(checkpoint_file.parent)

    def check(command, cause):
        before = set(Path().iterdir())
        with jax.log_compiles(), caplog.at_level(logging.WARNING):
            assert main(command.split()) == 2
        out, error = capsys.readouterr()
        assert not out and not caplog.records and set(Path().iterdir()) == before
        assert len(error.splitlines()) == 1 and cause in error
        return error

    return check


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate absent.json", "absent.json: No such file"),
        ("evaluate .", "not a run folder"),
        ("evaluate pair.json --world plannar", "did you mean 'planar'?"),
        ("evaluate pair.json --arena u-shape", "did you mean 'u_shape'?"),
        ("evaluate pair.json --arena absent.json", "absent.json: No such file"),
        ("evaluate pair.json --arena paper_2d", "needs the grid world"),
        ("evaluate pair.json --surface ice", "choose from slippery, grippy"),
        ("evaluate pair.json --rules paper", "unknown rules 'paper'"),
        ("evaluate pair.json --steps 0", "steps"),
        ("evaluate pair.json --steps 99999999999", "steps"),
        ("evaluate pair.json --episodes -1", "episodes"),
        ("evaluate pair.json --episodes many", "--episodes"),
        ("evaluate pair.json --champion 2", "not the champion of seed 2"),
        ("evolve", "--out"),
        ("evolve --out run --seed 5", "unrecognized arguments"),
        ("evolve --out run --population 1", "population"),
        ("evolve --out run --seeds 100000", "over the limit"),
        ("evolve --out run --config absent.toml", "absent.toml: No such file"),
        ("evolve --out run --from absent.json", "absent.json: No such file"),
        ("evolve --out run --world pybullet", "for evaluation only"),
        ("evolve --out run --controller mpl", "did you mean 'mlp'?"),
        ("evolve --out run --controller random", "no weights"),
        ("evolve --out run --hidden-size 5000", "hidden_size"),
        ("evolve --out run --from pair.json --hidden-size 8", "do not fit the controller"),
        ("evaluate braitenberg --swap-turns", "can be swapped"),
        ("analyse braitenberg --only dynamics", "needs a memory"),
        ("evolve --out run --swap-turns", "none to start from"),
        ("evolve --out .", "holds other files"),
        ("evolve --out pair.json", "is a file"),
        ("evolve --out run --device tpu", "JAX sees no tpu"),
        ("evaluate pair.json --device npu", "invalid choice"),
        ("sweep --out run", "nothing to vary"),
        ("sweep --out run --vary mutation_std 0.1", "did you mean 'ga.mutation_std'?"),
        ("sweep --out run --vary ga.mutation_std", "should be a list of values"),
        ("sweep --out run --vary ga.mutation_std 0.1 -1", "ga.mutation_std"),
        ("sweep --out run --vary ga.mutation_std 0,1", "(got '0,1')"),
        ("sweep --out run --vary ga.mutation_std 1 1.0", "in the sweep twice"),
        ("sweep --out run --vary population 4 --vary population 8", "one setting twice"),
        ("sweep --out run --vary population 4 --test-arena maze", "maze"),
        ("analyse pair.json --only relase", "did you mean 'release'?"),
        ("analyse pair.json --worlds grid plane", "did you mean 'planar'?"),
        ("analyse pair.json --exclude other", "cannot exclude 'other'"),
        ("analyse pair.json --reach 1000", "reach"),
        ("analyse pair.json --out .", "holds other files"),
        ("replay pair.json --out one.avi", "ends in .gif, .mp4 or .html"),
        ("replay pair.json --out one.gif --speed 0", "speed"),
        ("replay pair.json --out one.gif --steps 9999999", "at most 100,000"),
        ("study --out run --seeds 0", "seeds"),
        ("study chess", "invalid choice"),
        ("export absent --out new.json", "absent: No such file"),
        ("report absent", "no such folder"),
        ("evolve --out run --first-seed 1000000000 --seeds 2", "reach 1,000,000,001"),
        ("study tron --out run --first-seed 1000000000", "the last seed is"),
        ("evolve --out out\\run --world grid", "under a backslash"),
        ("study battle --out out\\run", "under a backslash"),
        ("evolve --out run --world grid --surface grippy", "grid has no surface"),
        ("evaluate pair.json --world grid --surface grippy", "grid has no surface"),
        ("sweep --out run --vary partners 1 3", "partners can have no effect"),
        ("analyse pair.json --only cue --reach 2", "only budget reads it"),
        ("analyse pair.json --only asymmetry --steps 50", "plays nothing"),
        ("evaluate random --champion 3", "is a baseline"),
    ],
)
def test_bad_arguments(refused, command, cause):
    refused(command, cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("populaton = 8", "unknown key 'populaton'; did you mean 'population'?"),
        ("[algorithm]\nstd = 0.2", "algorithm.std can have no effect"),
        ("[ga]\nmutation_sd = 1", "did you mean 'mutation_std'?"),
        ("[rules]\nsenses.signal_lenght = 1", "'rules.senses.signal_lenght'; did you mean"),
        ("[rules.sense]\nmuted = true", "did you mean 'senses'?"),
        ("[rules]\nsenses.signal_length = 0", "rules.senses.signal_length: should be greater"),
        ("[rules]\nfitness.progress = nan", "rules.fitness.progress"),
        ("[rules]\nstall.free_needed = 9", "no stall could end"),
        ("[rules]\ntraining.episodes = 2", "fewer than the 3 arenas"),
        ("[rules]\narena.start_separation = 3", "no room to start"),
        ("rules = 3", "rules: should be a name"),
        ("arenas = [3]", "arena: should be a name"),
        ("population = 8\nga.elites = 8", "no room for children"),
        ("ga.parents = 999", "more than the population"),
        ("seeds = true", "seeds: should be a valid integer"),
        ("seeds = ", "run.toml: not valid TOML"),
        ("seeds =\xa02", "line 1, column 8: 'seeds =\\xa02'; that is a no-break space"),
        ("[rules]\narena.food_radius = 8", "the food covers every start"),
        ("[rules]\ngrid.stride = 0.2", "could jump over an obstacle"),
        ("[rules]\ngrid = { stride = 0, reverse_stride = 0 }", "no robot can move"),
        ("[rules]\ngrid.edge_clearance = 20", "no path leads to the food"),
    ],
)
@pytest.mark.parametrize("command", ["evolve", "study"])
def test_bad_config(refused, command, text, cause):
    Path("run.toml").write_text(text)
    command += " --world grid" * (command == "evolve" and "grid" in text)
    assert refused(f"{command} --out run --config run.toml", cause).count("run.toml: ") == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.pop("brain_b"), "brain_b is missing"),
        (lambda data: data["brain_a"].pop("w_out"), "brain_a.w_out is missing"),
        (lambda data: data["brain_a"].update(w_ress=[]), "did you mean 'w_res'?"),
        (lambda data: data["brain_b"]["w_gru"].pop(), "has shape (26, 48), not (27, 48)"),
        (lambda data: data["brain_b"]["w_gru"][0].pop(), "rows of one length"),
        (lambda data: data["brain_a"].update(b_out=[float("nan")] * 5), "not a finite"),
        (lambda data: data["brain_a"].update(b_out=[1e300] * 5), "not a finite"),
        (lambda data: data.update(type="lstm"), "unknown controller 'lstm'"),
        (lambda data: data["jaxcoevo"].update(format=99), "upgrade"),
        (lambda data: data["brain_b"]["w_out"][3].__setitem__(1, None), "w_out[3][1] is null"),
        (lambda data: data["brain_b"]["b_out"].__setitem__(2, "0.5"), 'b_out[2] is "0.5"'),
        (lambda data: data.update(brain_c=data["brain_a"]), "has 3 brains, with brain_c"),
        (lambda data: data.update(agents=3), "is for 3 agents"),
        (lambda data: data.clear(), "not a checkpoint"),
    ],
)
def test_bad_checkpoint(refused, spoil, cause):
    data = json.loads(Path("pair.json").read_text())
    spoil(data)
    Path("pair.json").write_text(json.dumps(data))
    refused("evaluate pair.json", cause)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"food_pos": [400, 100]}, "food_pos lies outside the walls"),
        ({"food_pos": [0, 0]}, "food_pos lies inside rectangles.0"),
        ({"rectangles": [{"pos": [0, 0.62], "size": [1.5, 0.02]}]}, "no path leads to the food"),
        ({"food": [0, 0]}, "did you mean 'food_pos'?"),
        ({"rectangles": [{"pos": [0, 0], "sizes": [1, 1]}]}, "did you mean 'size'?"),
        ({"rectangles": [{"pos": [0, 0], "size": [-1, 1]}]}, "rectangles.0.size.0"),
        ({"rectangles": [{"pos": [30, 0], "size": [5, 5]}]}, "rectangles.0 lies outside"),
        ({"rectangles": [{"pos": [0, 0], "size": [1.3, 1.3]}]}, "no room to start"),
    ],
)
def test_bad_arena(refused, change, cause):
    plan = {"rectangles": [{"pos": [0, 0], "size": [0.1, 0.1]}], "food_pos": [0.7, 0.7]}
    Path("arena.json").write_text(json.dumps(plan | change))
    refused("evaluate pair.json --arena arena.json", cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "column x_a is missing"),
        (HEADER.replace("yaw_b", "yaw"), "column yaw_b is missing"),
        ("xa,ya,ta,xb,yb,tb\n0,0,0,0,0,0", "line 1 has 'xa, ya, ta, xb, yb, tb'"),
        (HEADER, "no rows"),
        (HEADER + "0.6,0.6,0,0.5,0.5", "line 2: yaw_b is ''"),
        (HEADER + "0,6,0,6,0,0,5,0,5,0", "10 cells under 6"),
        (HEADER + "\n60,60,0,50,50,0", "line 3: robot A starts outside the walls"),
        (HEADER + "0.6,0.6,0,0,-0.05,0", "robot B starts inside an obstacle"),
        (HEADER + "0.6,0.6,90,0.5,0.5,0", "radians"),
    ],
)
def test_bad_starts(refused, text, cause):
    Path("starts.csv").write_text(text)
    refused("evaluate pair.json --starts starts.csv", cause)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'{"a": 1, "a": 2}', "the key 'a' appears twice"),
        (
            b"// mine\n{}",
            "not valid JSON: Expecting value in line 1, column 1: '// mine'; JSON has no",
        ),
        (b"{", "not valid JSON"),
        (b"[]", "expected a JSON object"),
        (b"\xff\xfe{", "not UTF-8"),
    ],
)
def test_unreadable_file(refused, content, cause):
    Path("pair.json").write_bytes(content)
    refused("evaluate pair.json", f"pair.json: {cause}")


def test_a_shift_beyond_the_walls_is_refused(refused):
    Path("run.toml").write_text("randomise.arena_shift = 5")
    refused("evolve --out run --config run.toml", "are the units metres?")


@pytest.mark.parametrize("name", ["notes.html", "notes.gif", "notes.mp4"])
def test_a_replay_does_not_replace_a_users_file(refused, name):
    Path(name).write_text("mine")
    refused(f"replay pair.json --out {name}", "jaxcoevo did not write it")
    assert Path(name).read_text() == "mine"
