"""What the benchmarks share: a log to read, and timing whole processes."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.make_log import PROFILES, Agent, dump, write_log

PROMPTLOG = str(Path(sys.executable).with_name("promptlog"))


def benchmark_log(description):
    """The log that the command line asks for, written on first use; the options; and its right answers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--profile", choices=PROFILES, default="agent")
    parser.add_argument("--mib", type=float, default=256, help="size of each of the two files")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true", help="run the peers beside `sessions` only")
    args = parser.parse_args()
    folder = Path(tempfile.gettempdir(), "promptlog-benchmark", f"{args.profile}-{args.mib:g}-{args.seed}")
    if not (folder / "answers.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        answers = write_log(folder, Agent(PROFILES[args.profile], args.seed), int(args.mib * 2**20), False)
        (folder / "answers.json").write_text(dump(answers), "utf-8")
    for path in folder.glob("prompts*"):  # Into the page cache.
        with path.open("rb", buffering=0) as file:
            while file.read(2**20):
                pass
    return folder / "prompts.ndjson", args, json.loads((folder / "answers.json").read_text("utf-8"))


def timed(command, runs=3):
    """The best of a few runs, in seconds, and the output. A text is run by the shell."""
    best = float("inf")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(runs):
        started = time.perf_counter()
        done = subprocess.run(command, shell=isinstance(command, str), capture_output=True, env=environment)
        best = min(best, time.perf_counter() - started)
        if done.returncode > 1:
            raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return best, done.stdout


def verdict(met):
    return "met" if met else "MISSED"
