"""The recall tools in real OpenCode, called by the mock model."""

import json

import pytest

from promptlog.recording.plugins.config import Config
from tests.support.opencode import real_opencode
from tests.support.provider import Scripts, Step, call

TOOLS = {"session_list", "session_info", "session_read", "session_search"}
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def opencode(tmp_path):
    with real_opencode(tmp_path) as agent:
        yield agent


def remember(opencode, text, **options):
    assert opencode.run("--title", "Auth plans", text, **options).returncode == 0
    return opencode.provider.received[-1].headers["x-opencode-session-id"]


def results(opencode):
    return [m["content"] for m in opencode.provider.received[-1].json["messages"] if m["role"] == "tool"]


def test_each_tool_answers_with_logging_off(opencode):
    other = opencode.box.home / "shop-2"
    other.mkdir()
    past = remember(opencode, f"We chose passkeys for auth. The token is {SECRET}")
    foreign = remember(opencode, "We chose passwords for auth.", cwd=other)
    assert not TOOLS & {tool["function"]["name"] for tool in opencode.provider.received[-1].json["tools"]}
    opencode.install("--recall", "--no-enabled")
    steps = [
        call("session_list", directory=str(other)),
        call("session_info", sessionId=past),
        call("session_read", sessionId=past),
        call("session_search", query="for auth"),
        call("session_read", sessionId=foreign),
        Step("Passkeys."),
    ]
    opencode.provider.decide = Scripts({"What did we decide": steps})
    assert "Passkeys." in opencode.run("--title", "t", "What did we decide?").stdout
    listed, info, read, found, refused = results(opencode)
    assert past in listed
    assert "Auth plans" in info
    assert "We chose passkeys" in read
    assert "We chose passkeys" in found
    assert "no such session" in refused
    assert not any(text in listed + info + read + found for text in (SECRET, foreign, "passwords"))
    assert not opencode.log.exists()


@pytest.mark.parametrize("agent", ["build", "custom"])
def test_a_tool_runs_only_with_permission(opencode, agent):
    opencode.install("--recall")
    config = Config(opencode.config)
    config.set(["agents", "custom"], {"description": "An agent of the user's own.", "mode": "primary"})

    def ask():
        config.save()
        opencode.provider.decide = Scripts({"List them": [call("session_list"), Step("Listed.")]})
        done = opencode.box.run(opencode.command("run", "--title", "Auth plans", "--agent", agent, "List them"))
        return done.stdout + done.stderr

    assert "permission requested: session_list" in ask()
    assert "Auth plans" not in json.dumps(results(opencode))
    config.set(["permissions"], [{"action": "session_*", "resource": "*", "effect": "allow"}])
    assert "Listed." in ask()
    assert "Auth plans" in results(opencode)[0]
