"""What the machine may do to a job: limits, missing locks, torn files and narrow terminals."""

import errno
import fcntl
import io
import os
import sys
from pathlib import Path

import jax
import pytest
from jax._src.compilation_cache import compress_executable

from jaxcoevo import InputError, forage
from jaxcoevo.cli import main
from jaxcoevo.forage.commands.evaluation import plan_evaluation
from jaxcoevo.forage.commands.plan import plan_run
from jaxcoevo.forage.commands.settings import EvolveConfig
from jaxcoevo.runs.hardware import limits
from jaxcoevo.runs.hardware.cache import drop_torn_entries
from jaxcoevo.runs.storage import locks


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "50000 100000",
                "job/memory.max": "1000000",
                "job/step/memory.max": "max",
            },
        ),
        (
            "4:cpu,cpuacct:/job\n3:memory:/job/step",
            {
                "cpu/job/cpu.cfs_quota_us": "100000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "1000000",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_control_groups_limits_are_seen_on_any_ancestor(membership, files, tmp_path, monkeypatch):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert (limits.core_count(), limits.memory_limit()) == (1, 1_000_000)


def test_slurms_memory_is_seen(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert limits.memory_limit() == 300 * 2**20


def test_on_an_accelerator_memory_is_judged_by_its_own_tile(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "500")
    checks = lambda: plan_run({"seeds": 1000}), lambda: plan_evaluation("champion", episodes=10**6)
    for check in checks:
        check()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for check in checks:
        with pytest.raises(InputError, match="lower tile"):
            check()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_living_writer_keeps_the_folder_and_a_dead_one_loses_it(
    code, tmp_path, monkeypatch
):
    def unsupported(*args):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)
    with locks.only_writer(tmp_path):
        left = (tmp_path / ".lease").read_bytes()
        with pytest.raises(InputError, match="another process"), locks.only_writer(tmp_path):
            pass
    (tmp_path / ".lease").write_bytes(left.replace(os.uname().nodename.encode(), b"elsewhere"))
    with locks.only_writer(tmp_path):
        assert (tmp_path / ".lease").read_bytes() != left


def test_torn_entries_leave_the_compilation_cache(tmp_path):
    whole = compress_executable(os.urandom(5000))
    for name, content in {"whole": whole, "torn": whole[:2000], "empty": b""}.items():
        (tmp_path / f"{name}-cache").write_bytes(content)
    drop_torn_entries(tmp_path)
    assert [path.name for path in tmp_path.glob("*-cache")] == ["whole-cache"]
    (tmp_path / "later-cache").write_bytes(whole[:-1])
    os.utime(tmp_path / "later-cache", (2**32, 2**32))
    drop_torn_entries(tmp_path)
    assert not (tmp_path / "later-cache").exists()


def test_a_terminal_without_a_character_gets_a_stand_in(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw := io.BytesIO(), "ascii"))
    assert main(["evaluate", "champion", "--world", "grid", "--episodes", "64"]) == 0
    sys.stdout.flush()
    assert b"on 2 x cpu" in raw.getvalue() and b"500  100.0%" in raw.getvalue()


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    assert main(["export", "champion", "--out=~/pair.json"]) == 0
    (home / "open.json").write_text('{"rectangles": [], "food_pos": [0, 0]}')
    (home / "run.toml").write_text('from = "~/pair.json"\narenas = ["~/open.json"]')
    plan = plan_run(EvolveConfig.read("~/run.toml", {}))
    assert plan.start_pairs and not len(plan.scorer.env.arena.obstacles.x)
    assert forage.load_checkpoint("~/pair.json").origin.seed == 0
    assert [*Path().iterdir()] == [Path("home")]
