"""Recall over MCP, on a history of 2,000 sessions and 200,000 messages that are all of one project."""

import os
import random
import statistics
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from tests.support.history import HistoryFile, assistant, tool, user

SESSIONS, MESSAGES = 2000, 200_000
# The latest sessions are long enough to fill a search's largest bounds.
LONG_SESSIONS, LONG = 100, 300
ROUNDS = 7

LARGEST = {"maxSessions": 100, "maxMessagesPerSession": 300, "maxPartChars": 12_000, "maxOutputChars": 80_000}
READ = {"limit": 500, "maxPartChars": 12_000, "maxOutputChars": 80_000, "includeToolCalls": True}
JOBS = [
    ("list, 200 sessions", 50, "session_list", {"limit": 200}),
    ("info, with changed files", 50, "session_info", {"sessionId": "ses_1999", "includeDiff": True}),
    ("read, largest bounds", 50, "session_read", {"sessionId": "ses_1999", **READ}),
    ("search, no match", 300, "session_search", {"query": "zebra crossing", **LARGEST}),
    ("search, common word", 300, "session_search", {"query": "self", **LARGEST}),
    ("search, regex", 300, "session_search", {"query": r"decided\s+(on|about)\s+auth", "regex": True, **LARGEST}),
    ("search, with tool calls", 300, "session_search", {"query": "zebra", "includeToolCalls": True, **LARGEST}),
]
# Runs the server, and on its way out notes the most memory that it held.
SERVER = """
import atexit, pathlib, resource, sys
from promptlog.cli import main
peak = pathlib.Path(sys.argv.pop())
atexit.register(lambda: peak.write_text(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)))
main()
"""


def write_history(path, project):
    """Text is cut from Python's own library, which has the keys, tokens and passwords that slow a redactor down."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = "".join(file.read_text("utf-8", "replace") for file in files)
    rng = random.Random(1)

    def text(mean):
        start = rng.randrange(len(source))
        return source[start : start + 20 + int(rng.expovariate(1 / mean))]

    def message(number):
        if number % 4 == 0:
            return user(text(200))
        calls = [tool("read", {"path": f"src/module_{number}.py"}, text(1200))] if number % 2 else []
        return assistant(text(350), *calls)

    history = HistoryFile(path)
    history.connection.execute("begin")
    short, extra = divmod(MESSAGES - LONG_SESSIONS * LONG, SESSIONS - LONG_SESSIONS)
    for number in range(SESSIONS):
        length = LONG if number >= SESSIONS - LONG_SESSIONS else short + (number < extra)
        history.session(f"ses_{number}", project, *map(message, range(length)))
    history.connection.execute("commit")
    history.connection.execute("pragma wal_checkpoint(truncate)")
    return history


async def measure(folder):
    env = {**os.environ, "XDG_DATA_HOME": str(folder), "PROMPTLOG_FILE": str(folder / "no.ndjson")}
    arguments = ["-c", SERVER, "mcp", str(folder / "peak")]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=env, cwd=folder)) as mcp:
        for label, target, name, given in JOBS:
            times = []
            for _ in range(1 + ROUNDS):
                started = time.perf_counter()
                result = await mcp.call_tool(name, given)
                times.append((time.perf_counter() - started) * 1000)
                assert not result.is_error, result.content
            report(label, statistics.median(times[1:]), target, "ms", f"first call {times[0]:.0f} ms")
    peak = int((folder / "peak").read_text()) * (1 if sys.platform == "darwin" else 1024)
    report("server's peak memory", peak / 1e6, 150, "MB")


def report(label, figure, target, unit, note=""):
    verdict = "ok" if figure <= target else "MISSED"
    print(f"{label:<26}{figure:6.0f} {unit}  target {target:>3} {unit}  {verdict:<6}  {note}")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        history = write_history(folder / "opencode" / "opencode.db", folder)
        print(f"{SESSIONS:,} sessions, {MESSAGES:,} messages, {history.path.stat().st_size / 2**20:.0f} MiB; no peer")
        anyio.run(measure, folder)
        history.close()


if __name__ == "__main__":
    main()
