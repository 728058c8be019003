"""Real logs and provider traffic. They are other people's text, so they live outside the project."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3] / "shared" / "corpus"

# The OpenCode logs, and how many requests each has.
REQUESTS = {"decoys": 5, "removals": 6, "unicode": 20, "autocompact": 5, "retry": 6, "baseurl": 6}
WITH_A_SUBAGENT = ["chat", "responses", "anthropic", "gemini", "websocket"]
REQUESTS |= dict.fromkeys([*WITH_A_SUBAGENT, "midsession_chat", "midsession_responses"], 9)


def corpus(name):
    """The path of a file of the corpus. Skips the test where there is none."""
    if not (ROOT / name).exists():
        pytest.skip(f"the corpus of real logs is not here ({name})")
    return ROOT / name


def opencode_log(name):
    return corpus(f"opencode/{name}.ndjson")


def records_of(path):
    return [json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line.strip()]
