"""Each command that reads a log, beside jq and DuckDB in one run: `python -m tests.benchmarks.commands`."""

import json
import os
import shlex
import sys

from tests.benchmarks.measure import PROMPTLOG, benchmark_log, timed, verdict

JQ = os.environ.get("PROMPTLOG_TEST_JQ", "jq")
CONTEXT = 'select(.type=="assembled" and .kind=="context")'
HTTP = 'select(.type=="http")'
COUNT = " | sort | uniq -c"
# The command, the jq filter for the same job, what follows jq in its pipeline, and how many times faster to be.
JOBS = [
    ("sessions --json", 'select(.type=="assembled") | .sessionID', COUNT, 10),
    ("skill handoff", CONTEXT, f" | tail -1 | {JQ} -r '.system[].text' | grep -qF '<id>handoff</id>'", 20),
    ("search NEEDLE", "select(tojson | contains($needle | tojson | .[1:-1])) | .sessionID", " | uniq", 20),
    ("search return", 'select(tojson | contains("return")) | .sessionID', " | uniq", 20),
    ("search NEEDLE --json", "select(any(.. | strings; contains($needle))) | .sessionID", " | uniq", 20),
    ("search return --json", 'select(any(.. | strings; contains("return"))) | .sessionID', " | uniq", 20),
    ("stats --by type", '.type + " " + .kind', COUNT, 5),
    ("stats --by session", ".sessionID", COUNT, 5),
    ("stats --by model", ".model.id", COUNT, 5),
    ("stats --by agent", ".agent", COUNT, 5),
    ("stats --by endpoint", f"{HTTP} | .url", COUNT, 5),
    ("stats --by protocol", f'{HTTP} | .url | split("/") | last', COUNT, 5),
    ("stats --by role", f"{CONTEXT} | .messages[].role", COUNT, 5),
    ("stats --by reasoning", f"{HTTP} | .body | fromjson | .thinking", COUNT, 5),
    ("stats --by tools", f"{CONTEXT} | .tools", " | uniq -c", 5),
    ("requests --largest 10", "[(tojson | length), .at]", " | sort -t[ -k2 -rn | head", 5),
    ("requests --sizes", f"{CONTEXT} | [.at, (.messages | length), (.messages | tojson | length)]", "", 5),
    ("requests --session SESSION", "select(.sessionID == $session) | [.at, .type, .kind]", "", 5),
    ("requests --since 2026-09-25T09Z --until 2026-09-25T10Z", 'select(.at[11:13] == "09") | [.at, .kind]', "", 5),
    ("show --part system", f"{CONTEXT} | .system", " | tail -1", 5),
    ("diff --part system --session SESSION", f"{CONTEXT} | .system", " | tail -2 | uniq", 5),
    ("skill --assembled", f"{CONTEXT} | .system", " | tail -1 | grep -o '<id>[^<]*'", 5),
    ("show --part body", f"{HTTP} | .body", f" | tail -1 | {JQ} fromjson", 5),
]
WITHOUT_A_PEER = [
    "show",
    "explain",
    "check --skill review --text import",
    "requests",
    "requests --changes",
    "search --regex ledge[r]",
]
DUCKDB = """import duckdb, sys
duckdb.execute('''SELECT sessionID, count(*) FROM read_ndjson(?, columns={type: 'VARCHAR', sessionID: 'VARCHAR'},
    maximum_object_size=%d) WHERE type = 'assembled' GROUP BY 1''', [sys.argv[1:]]).fetchall()"""


def check(command, output, answers):
    if command.startswith("sessions"):
        assert {session["id"]: session["requests"] for session in json.loads(output)} == answers["requests"]
    elif command == "search NEEDLE --json":
        assert [hit["sessionID"] for hit in json.loads(output)] == list(filter(None, [answers["needleSession"]]))
    elif command == "skill handoff":
        assert b"advertised" in output


def main():
    log, options, answers = benchmark_log(__doc__)
    files = [f"{log}.1", str(log)]
    values = {"NEEDLE": answers["needle"], "SESSION": answers["needleSession"] or next(iter(answers["requests"]))}
    jq = shlex.join([JQ, "-c", "--arg", "needle", values["NEEDLE"], "--arg", "session", values["SESSION"]])

    def ours(command, runs=1 if options.no_peers else 3):
        seconds, output = timed([PROMPTLOG, *(values.get(word, word) for word in command.split()), "--log", log], runs)
        check(command, output, answers)
        return seconds

    def report(command, seconds, peer, theirs, target):
        ratio = theirs / seconds
        print(
            f"{command[:34]:<35}{seconds:6.2f} s  {peer:<6}{theirs:6.2f} s  {ratio:5.1f}×"
            f"  target {target}×: {verdict(ratio >= target)}"
        )

    for command, program, rest, target in JOBS[:1] if options.no_peers else JOBS:
        seconds = ours(command, 3)
        theirs = timed(f"{jq} {shlex.join([program, *files])}{rest}", runs=1)[0]
        report(
            command,
            seconds,
            "jq",
            theirs,
            2 if options.profile == "small" and command.startswith("sessions") else target,
        )
        if command.startswith("sessions") and options.profile == "small":  # Its only target is against jq.
            print(f"{'':<45}DuckDB{timed([sys.executable, '-c', DUCKDB % 2**24, *files])[0]:6.2f} s")
        elif command.startswith("sessions"):
            largest = 2**26 if options.profile == "image" else 2**24
            report(command, seconds, "DuckDB", timed([sys.executable, "-c", DUCKDB % largest, *files])[0], 2)
    for command in [job[0] for job in JOBS[1:] if options.no_peers] + WITHOUT_A_PEER:
        print(f"{command[:34]:<35}{ours(command):6.2f} s")
    seconds = timed([PROMPTLOG, "--help"])[0]
    print(f"{'--help':<35}{seconds:6.2f} s  target 0.1 s: {verdict(seconds <= 0.1)}")


if __name__ == "__main__":
    main()
