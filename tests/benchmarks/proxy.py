"""The delay that the proxy adds to a 500 KB request, beside claude-tap's.

Install claude-tap in an environment of its own, and put its command in PROMPTLOG_BENCH_CLAUDE_TAP or on PATH.
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import promptlog
from tests.benchmarks.delay import PAUSES, ROUNDS, conversation, median_ms, provider, started
from tests.support.opencode import eventually


@contextmanager
def listening(command, home):
    """`command` ends in the option that takes its port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    with started(*command, port, cwd=home, env={"HOME": home, "PATH": os.defpath}, **quiet):
        eventually(is_up)
        yield port


def delay(port, body, pause):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:

        def send():
            connection.request("POST", "/v1/messages", body, {"content-type": "application/json"})
            assert b"OK." in connection.getresponse().read()

        return median_ms(send, pause)


def main():
    body = json.dumps(conversation(), ensure_ascii=False).encode()
    tap = os.environ.get("PROMPTLOG_BENCH_CLAUDE_TAP") or shutil.which("claude-tap")
    with provider() as url, tempfile.TemporaryDirectory() as home:
        log = Path(home, "prompts.ndjson")
        commands = {"ours": [sys.executable, "-m", "promptlog", "proxy", "--upstream", url, "--file", log, "--port"]}
        if tap:
            options = ["--tap-no-launch", "--tap-no-live", "--tap-no-open", "--tap-host", "127.0.0.1"]
            commands["tap"] = [tap, *options, "--tap-target", url, "--tap-port"]
        with ExitStack() as stack:
            ports = {name: stack.enter_context(listening(command, home)) for name, command in commands.items()}
            for name, pause in PAUSES.items():
                direct = delay(int(url.rpartition(":")[2]), body, pause)
                added = {who: delay(port, body, pause) - direct for who, port in ports.items()}
                peer = (
                    f"claude-tap {added['tap']:.2f} ms, ratio {added['ours'] / added['tap']:.2f}" if tap else "no peer"
                )
                print(f"proxy, {name}: adds {added['ours']:.2f} ms; {peer} (target 0.33)")
        assert sum(request.status == 200 for request in promptlog.read(log)) == ROUNDS * len(PAUSES)


if __name__ == "__main__":
    main()
