"""Replays, and the pair that ships."""

import json
import re
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from jaxcoevo import forage
from jaxcoevo.cli import main
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.forage.commands.settings import EvolveConfig

SHORT = ["--world", "grid", "--rules", "default", "--steps", "20", "--episode", "2"]


def replay(path):
    assert main(["replay", "champion", "--out", str(path), *SHORT]) == 0
    return path


def test_a_gif_moves(tmp_path):
    with Image.open(replay(tmp_path / "one.GIF")) as gif:
        first = np.array(gif.convert("RGB"))
        gif.seek(gif.n_frames - 1)
        assert (
            gif.n_frames > 10 and (np.array(gif.convert("RGB")) != first).any(axis=2).sum() > 1000
        )
    assert [path.name for path in tmp_path.iterdir()] == ["one.GIF"]


def test_an_mp4_plays_at_twice_real_time(tmp_path):
    _, seconds = imageio_ffmpeg.count_frames_and_secs(replay(tmp_path / "one.mp4"))
    assert seconds == pytest.approx(20 / 16 / 2 + 0.75, abs=0.2)  # the last frame is held


def test_the_3d_page_holds_the_episodes_course(tmp_path, capsys):
    page = replay(tmp_path / "one.html").read_text()
    assert capsys.readouterr().out.startswith("Episode 2 in grid")
    assert not re.search(r"https?:|src=|href=|import ", page)  # it opens offline
    robots = json.loads(re.search('id="episode">(.*)</script>', page)[1])["robots"]
    shown = np.transpose([robot["x"] for robot in robots])
    task, key = forage.make_task("grid"), forage.episode_keys(0, 3)[2]
    trajectory = forage.record(
        task, forage.load_checkpoint("champion").pair, forage.load_arena(), key, 20
    )
    np.testing.assert_allclose(shown, trajectory.pose.x, atol=1e-5)
    traced = forage.trace("champion", world="grid", rules="default", steps=20, episodes=3)
    np.testing.assert_allclose(traced[traced.episode == 2].x[-2:], shown[-1], atol=1e-5)


def test_the_champion_has_the_published_senses_and_instincts_and_is_what_its_config_makes():
    config = EvolveConfig.read(Path(__file__).parents[1] / "scripts/champion.toml", {})
    made, published = plan_run(config).task.rules, forage.make_rules("published")
    assert forage.make_rules(forage.load_checkpoint("champion").origin.rules) == made
    assert made.replace(fitness=published.fitness, training=published.training) == published


def test_the_champion_finds_the_food():
    assert min(forage.evaluate("champion", steps=3000).success[3000]) > 0.95
