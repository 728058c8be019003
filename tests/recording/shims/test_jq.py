"""What users of opencode-prompt-logger do with jq, on the log that real OpenCode has our plugin write."""

import json
import subprocess

import pytest

from tests.support.corpus import records_of
from tests.support.opencode import MODELS, real_opencode
from tests.support.provider import Step, call
from tests.support.sandbox import program

ASSEMBLED = 'map(select(.type=="assembled" and .kind=="context"))'
BODIES = 'map(select(.type=="http" and .kind=="primary") | .body | fromjson)'
COUNT = "group_by(.) | map({(.[0]): length}) | add"
JOBS = {
    "types and kinds": (
        f'map(.type + " " + .kind) | {COUNT}',
        {"assembled context": 3, "http primary": 3, "response primary": 3}
        | {"assembled title": 1, "http title": 1, "response title": 1},
    ),
    "sessions": ('map(select(.type=="assembled")) | group_by(.sessionID) | map(length) | sort', [1, 3]),
    "models": (
        f'{ASSEMBLED} | map(.model | .providerID + "/" + .id) | {COUNT}',
        {MODELS["chat"]: 2, MODELS["anthropic"]: 1},
    ),
    "agents": (f'map(select(.type=="assembled") | .agent // "none") | {COUNT}', {"build": 3, "none": 1}),
    "roles": (f"{ASSEMBLED} | .[1].messages | map(.role)", ["user", "assistant", "tool"]),
    "endpoints": (
        f'map(select(.type=="http") | .url | split("?")[0] | split("/v1/")[1]) | {COUNT}',
        {"chat/completions": 3, "messages": 1},
    ),
    "protocols": (f'{BODIES} | map(if has("system") then "anthropic" else "chat" end)', ["chat", "chat", "anthropic"]),
    "reasoning settings": (f"{BODIES} | map(.reasoning_effort)", [None, None, None]),
    "the largest record": ("max_by(tojson | length) | .kind", ("context", "primary")),
    "the last system prompt": (f'{ASSEMBLED} | last | [.system[].text] | join("\\n") | contains("# Your Model")', True),
    "its diff": (f"{ASSEMBLED} | map(.system) | [.[0] == .[1], .[1] == .[2]]", [True, False]),
    "skills, assembled": (
        f'{ASSEMBLED} | last | [.system[].text | scan("<id>(.*?)</id>")[0]] | index("handoff") != null',
        True,
    ),
    "skills, in the body": (
        'map(select(.type=="http" and .kind=="primary") | .body | contains("<id>handoff</id>")) | all',
        True,
    ),
    "message counts": (f"{ASSEMBLED} | map(.messages | length)", [1, 3, 1]),
    "transcript sizes": (f"{ASSEMBLED} | map(.messages | tojson | length) | .[1] - .[0] > 2000", True),
    "tools": (f'{ASSEMBLED} | map(.tools) | [(.[0] | index("read") != null), .[0] - .[1]]', [True, []]),
    "the last body": (f"{BODIES} | last | .model", "claude-sonnet-4-5"),
    "one session": (".[-1].sessionID as $id | map(select(.sessionID==$id) | .type)", ["assembled", "http", "response"]),
    "one hour": (".[0].at[:13] as $hour | map(select(.at | startswith($hour))) | length > 0", True),
    "any string": ('map(select(tojson | contains("Second prompt")) | .type)', ["assembled", "http"]),
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    scripts = {"First prompt": [call("read", path="emoji.txt"), Step("Read it.")]}
    with real_opencode(tmp_path_factory.mktemp("jq"), scripts) as opencode:
        (opencode.box.project / "emoji.txt").write_text("a" * 1999 + "😀, cut in half\n")
        skill = opencode.box.project / ".opencode/skills/handoff"
        skill.mkdir(parents=True)
        (skill / "SKILL.md").write_text("---\nname: handoff\ndescription: Write a handoff note.\n---\nBody\n")
        opencode.install()
        opencode.run("First prompt")
        opencode.run("--title", "t", "--model", MODELS["anthropic"], "Second prompt")
    return opencode.log


def jq(*arguments, **options):
    return subprocess.run(
        [program("PROMPTLOG_TEST_JQ", "jq"), *arguments], capture_output=True, check=True, **options
    ).stdout


def test_each_job_gives_its_answer(log):
    for name, (job, answer) in JOBS.items():
        result = json.loads(jq("-s", job, log))
        assert result in answer if isinstance(answer, tuple) else result == answer, name
    last = jq("-c", 'select(.type=="assembled" and .kind=="context")', log).splitlines()[-1]
    assert b"<id>handoff</id>" in jq("-r", ".system[].text", input=last)
    assert [json.loads(line) for line in jq("-c", ".", log).splitlines()] == records_of(log)
