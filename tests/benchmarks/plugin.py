"""The delay that the OpenCode plugin adds to a 500 KB request, in real OpenCode.

Two servers, one with the plugin, take turns at the same request. The time is from the start of its first hook to its
arrival at the provider, so it holds all of the plugin's work on the request's path. Needs PROMPTLOG_TEST_OPENCODE.
"""

import json
import statistics
import tempfile
import time
from contextlib import ExitStack

from promptlog.recording.plugins.config import Config
from tests.support.corpus import records_of
from tests.support.opencode import eventually, real_opencode
from tests.support.provider import Step, call

TARGET_MS = 5
STEPS, WARM_UP, ROUNDS = 25, 5, 3
# Loads before every other plugin, and tells the provider when the hooks began.
CLOCK = """export default { id: "clock", async setup(ctx) {
    let began
    await ctx.session.hook("context", () => { began = performance.timeOrigin + performance.now() })
    await ctx.session.hook("model.request", (event) => { event.headers["x-began"] = String(began) })
} }"""


def prepare(opencode, delays):
    plugins = opencode.config.parent / "plugins"
    plugins.mkdir()
    (plugins / "clock.js").write_text(CLOCK)
    rules = (f'- Rule {number}: keep "module {number}" small, tested and typed. Größe.\n' for number in range(6800))
    (opencode.box.project / "AGENTS.md").write_text("".join(rules))
    (opencode.box.project / "a.txt").write_text("a")
    config = Config(opencode.config)
    config.set(["providers", "mockchat", "models", "chat-1", "limit", "context"], 2_000_000)
    config.save()

    def decide(request):
        now, step = time.time() * 1000, len(opencode.provider.received) % STEPS
        if step > WARM_UP:
            delays.append(now - float(request.headers["x-began"]))
        time.sleep(0.1)  # A model is never faster, and the next request starts on an idle machine.
        return call("read", path="a.txt", limit=step) if step else Step("Done.")

    opencode.provider.decide = decide


def main():
    with ExitStack() as stack:
        plain, logged = (
            stack.enter_context(real_opencode(stack.enter_context(tempfile.TemporaryDirectory()))) for _ in "ab"
        )
        logged.install()
        delays = {plain: [], logged: []}
        for opencode, taken in delays.items():
            prepare(opencode, taken)
            stack.enter_context(opencode.server())
        for opencode in [plain, logged] * ROUNDS:
            assert opencode.run("--title", "t", "Go").returncode == 0
        eventually(lambda: logged.log.read_bytes().count(b"\n") == 3 * STEPS * ROUNDS)
        size = statistics.median(len(request.raw) for request in logged.provider.received)
        growth = sum(len(json.dumps(record)) for record in records_of(logged.log)) / STEPS / ROUNDS / size
    without, with_it = (statistics.median(taken) for taken in delays.values())
    print(f"A {size / 1000:.0f} KB request, median of {len(delays[plain])}: {without:.1f} ms without the plugin")
    print(f"The plugin adds {with_it - without:.1f} ms (target {TARGET_MS} ms; no peer was measured)")
    print(f"The log grows by {growth:.1f} times the size of each request")


if __name__ == "__main__":
    main()
