"""One job in two real processes, which meet on this machine's loopback address."""

import os
import socket
import subprocess
import sys
import time

import jax
import pandas as pd
import psutil
import pytest
from helpers import results

from jaxcoevo.cli import main

# Three seeds make three tiles, which neither two processes nor their three devices share evenly.
JOB = ["--world", "grid", "--seeds", "3", "--population", "8"]
COMMAND = (
    "import sys, jaxcoevo.cli, jaxcoevo.runs.driver as driver; driver.SAVE_INTERVAL = 0; "
    "sys.exit(jaxcoevo.cli.main())"
)


@pytest.fixture
def launch(tmp_path):
    started = []

    def both(*arguments, commands=(COMMAND, COMMAND)):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        for index, words in enumerate(arguments):
            environment = {
                "JAX_COORDINATOR_ADDRESS": address,
                "JAXCOEVO_PROCESSES": "2",
                "JAXCOEVO_PROCESS_ID": str(index),
                "JAX_NUM_CPU_DEVICES": str(2 - index),
                "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
            }
            command = [
                sys.executable,
                "-c",
                commands[index],
                "evolve",
                "--distributed",
                *map(str, words),
            ]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            started.append(subprocess.Popen(command, env=os.environ | environment, **pipes))
        return started[-2:]

    yield both
    for process in started:
        process.kill()


@pytest.mark.slow
def test_a_job_survives_a_dying_process_and_equals_a_single_one(launch, tmp_path):
    shared, alone = tmp_path / "shared", tmp_path / "alone"
    leader, follower = launch(*[[*JOB, "--out", shared, "--generations", 100_000]] * 2)
    while not any(path.name.isdecimal() for path in shared.glob("checkpoints/*")):
        assert leader.poll() is None, leader.stderr.read()
        time.sleep(0.05)
    port = int(psutil.Process(leader.pid).environ()["JAX_COORDINATOR_ADDRESS"].split(":")[1])
    sockets = psutil.Process(leader.pid).net_connections()
    (bound,) = {each.laddr.ip for each in sockets if each.laddr.port == port}
    assert bound.endswith("127.0.0.1")
    follower.kill()
    assert "another process of this job has stopped" in leader.communicate(timeout=120)[1]
    assert leader.returncode == 1

    job = [*JOB, "--generations", str(pd.read_csv(shared / "metrics.csv").generation.max() + 4)]
    # Only the leader needs the folder.
    last = job[-2:]  # the others come from the leader's folder
    leader, follower = launch([*last, "--out", shared], [*last, "--out", tmp_path / "unused"])
    assert "3 × cpu in 2 processes" in leader.communicate(timeout=300)[0]
    assert "Seed" not in follower.communicate(timeout=60)[0]
    assert leader.returncode == follower.returncode == 0 and not (tmp_path / "unused").exists()
    assert main(["evolve", *job, "--out", str(alone)]) == 0
    assert results(shared) == results(alone)


def test_processes_with_different_settings_are_refused(launch, tmp_path):
    job = [*JOB, "--out", tmp_path / "run"]
    leader, follower = launch(job, [*job, "--first-seed", 1])
    assert "different settings" in leader.communicate(timeout=120)[1]
    assert leader.returncode and follower.wait(timeout=120) and not (tmp_path / "run").exists()


@pytest.mark.slow
def test_mjx_runs_in_two_processes(launch, tmp_path):
    (tmp_path / "run.toml").write_text("rules.training = { episodes = 3, decisions = 2 }")
    job = ["--world", "mjx", "--config", tmp_path / "run.toml", "--out", tmp_path / "run"]
    processes = launch(*[[*job, "--population", 8, "--generations", 1]] * 2)
    assert [(p.communicate(timeout=600), p.returncode)[1] for p in processes] == [0, 0]
    assert pd.read_csv(tmp_path / "run/champions.csv").fitness.notna().all()


@pytest.mark.slow
def test_a_follower_that_crashes_does_not_hang_the_leader(launch, tmp_path):
    crashing = COMMAND.replace("driver.SAVE_INTERVAL = 0", "driver._follow = None")
    leader, follower = launch(*[[*JOB, "--out", tmp_path]] * 2, commands=(COMMAND, crashing))
    assert "TypeError" in follower.communicate(timeout=120)[1]
    assert "another process of this job has stopped" in leader.communicate(timeout=60)[1]
