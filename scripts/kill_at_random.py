"""Kill `jaxcoevo evolve` at random times, then compare its results with an unbroken run's.

    python scripts/kill_at_random.py --kills 20

The run saves after every generation here, so that most kills land in the middle of a write.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jaxcoevo.runs.storage.states import SavedStates

PROGRAM = (
    "import sys, jaxcoevo.cli, jaxcoevo.runs.driver as driver; "
    "driver.SAVE_INTERVAL = float(sys.argv.pop(1)); sys.exit(jaxcoevo.cli.main())"
)
JOB = ["evolve", "--world", "grid", "--seeds", "2", "--population", "8"]


def start(folder: Path, generations: int, interval: int) -> subprocess.Popen:
    words = [str(interval), *JOB, "--out", str(folder), "--generations", str(generations)]
    quiet = subprocess.DEVNULL
    return subprocess.Popen([sys.executable, "-c", PROGRAM, *words], stdout=quiet, stderr=quiet)


def results(folder: Path, generations: int) -> dict[str, bytes]:
    if start(folder, generations, interval=60).wait():
        sys.exit(f"{folder.name}: the run failed")
    state = folder.glob(f"checkpoints/{generations}/default/*/[0-9]*")
    files = [*folder.glob("*.csv"), *folder.glob("champions/*"), *state]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    with tempfile.TemporaryDirectory() as scratch:
        killed, unbroken = Path(scratch, "killed"), Path(scratch, "unbroken")
        saved = SavedStates(killed / "checkpoints")
        for kill in range(parser.parse_args().kills):
            before, process = saved.newest, start(killed, 1_000_000, interval=0)
            in_start_up = kill % 4 == 0
            while not in_start_up and saved.newest == before and process.poll() is None:
                time.sleep(0.01)
            time.sleep(random.uniform(0, 8 if in_start_up else 1))
            if process.poll() is not None:
                sys.exit("the run failed before it was killed")
            process.kill()
            process.wait()
            writing = ", while writing" if any(killed.rglob("*partial")) else ""
            print(f"Kill {kill + 1}: at generation {saved.newest}{writing}", flush=True)
        generations = saved.newest + 10
        if results(killed, generations) != results(unbroken, generations):
            sys.exit("The results differ.")
        print("The metrics, the champions and the whole state are bit-identical.")


if __name__ == "__main__":
    main()
