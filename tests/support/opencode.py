"""Real OpenCode, offline, in a sandbox, talking to the mock provider."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support.provider import Provider
from tests.support.sandbox import FAKE_KEY, Sandbox, program

MODELS = {
    "chat": "mockchat/chat-1",
    "responses": "mockresp/gpt-5-mock",
    "anthropic": "mockclaude/claude-sonnet-4-5",
    "gemini": "mockgemini/gemini-2.5-pro",
    "websocket": "openai/gpt-5.5",
}
_PACKAGES = {"chat": "openai-compatible", "responses": "openai", "anthropic": "anthropic", "gemini": "google"}
_SERVER = "http://127.0.0.1:4096"


def offline_config(url):
    """Nothing that would look for a server other than the one at `url`."""
    settings = {"baseURL": f"{url}/v1", "apiKey": FAKE_KEY}
    providers = {"openai": {"settings": settings}}
    model = {
        "capabilities": {"tools": True, "input": ["text", "image"], "output": ["text"]},
        "limit": {"context": 200000, "output": 8000},
    }
    for protocol, package in _PACKAGES.items():
        provider, name = MODELS[protocol].split("/")
        providers[provider] = {"package": f"@opencode/ai/providers/{package}", "settings": settings}
        providers[provider]["models"] = {name: model}
    return {
        "update": "disable",
        "share": "disabled",
        **dict.fromkeys(["automations", "snapshots", "lsp", "formatter"], False),
        "experimental": {"machine_relays": False},
        "model": MODELS["chat"],
        "plugins": [
            "-opencode.provider.*",
            "opencode.provider.openai",
            "-opencode.websearch.*",
            "-opencode.wellknown",
            "-opencode.browser",
        ],
        "providers": providers,
    }


class OpenCode:
    """`box` is its sandbox, `config` the user's opencode.json and `log` promptlog's default log in there."""

    def __init__(self, binary, box, provider):
        self.binary, self.box, self.provider = binary, box, provider
        self.config = box.home / ".config/opencode/opencode.json"
        self.log = box.home / ".local/state/opencode/prompts.ndjson"
        self._where = ["--standalone"]
        self.config.parent.mkdir(parents=True)
        self.config.write_text(json.dumps(offline_config(provider.url), indent=2))
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "FREE_MODELS", "CLAUDE_CODE"):
            box.env[f"OPENCODE_DISABLE_{feature}"] = "1"
        box.env["PATH"] += f":{binary.parent}"

    def promptlog(self, *arguments, **options):
        return self.box.run([sys.executable, "-P", "-m", "promptlog", *arguments], **options)

    def install(self, *arguments):
        done = self.promptlog("install", "opencode", *arguments)
        assert done.returncode == 0, done.stderr

    def command(self, name, *arguments):
        return [self.binary, *name.split(), *self._where, *arguments]

    def run(self, *arguments, **options):
        """`opencode run`, with every permission granted."""
        return self.box.run(self.command("run", "--auto", *arguments), **options)

    def api(self, method, path, body=None):
        done = self.box.run(self.command("api", method, path, *(["-d", json.dumps(body)] if body is not None else [])))
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout or "null")

    @contextmanager
    def server(self):
        """Commands in this block share one server, as they do with OpenCode's background service."""
        self.box.env["OPENCODE_PASSWORD"] = "fake-password"
        command = [self.binary, "serve", "--hostname", "127.0.0.1", "--port", "4096"]
        process = self.box.start(command, stdout=subprocess.PIPE, text=True)
        assert any("listening" in line for line in process.stdout)
        self._where = ["--server", _SERVER]
        try:
            yield
        finally:
            self._where = ["--standalone"]
            self.box.stop(process)
            process.stdout.close()


@contextmanager
def real_opencode(folder, scripts=None):
    """Skips the test where OpenCode is absent."""
    binary = program("PROMPTLOG_TEST_OPENCODE", "OpenCode")
    with Sandbox(folder) as box, Provider(scripts, box.listen()) as provider:
        yield OpenCode(binary, box, provider)


def eventually(condition, seconds=30):
    """Wait for what another process does."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
