"""Small prompts in the shapes that Claude Code, Codex and Gemini CLI send."""

import json

import pytest

from promptlog.analysis.changes import changes_in
from promptlog.analysis.diff import compare
from promptlog.analysis.instructions import texts_of
from promptlog.analysis.problems import Subject, problems_in
from promptlog.analysis.skills import skills_of
from promptlog.analysis.statements import is_compacted
from promptlog.protocols import parse_reply, parse_request, protocol_of_url
from tests.support.agents import DECOYS, FORGED

LIST = "The following skills are available for use with the Skill tool:\n\n"


def message(role, *texts, kind="text"):
    return {"role": role, "content": [{"type": kind, "text": text} for text in texts]}


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def claude(*messages, **more):
    return parse_request("/v1/messages", json.dumps({"system": "Be brief.", "messages": messages, **more}))


def codex(*items):
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "exec"}]}
    said = [message(*item, kind="input_text") if isinstance(item, tuple) else item for item in items]
    return parse_request("/responses", json.dumps({"input": [tools, *said]}))


def codex_skills(*rows):
    roots = "### Skill roots\n- `r0` = `/shop/skills`\n"
    return f"<skills_instructions>\n{roots}### Available skills\n" + "\n".join(rows) + "\n</skills_instructions>"


def agents_md(text):
    return f"# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\n{text}\n</INSTRUCTIONS>"


def states(prompt):
    return {name: skill.state + " loaded" * skill.loaded for name, skill in skills_of(prompt).items()}


def files(prompt):
    return {passage.file: passage.text for passage in texts_of(prompt).in_force if passage.file}


@pytest.mark.parametrize("role", ["system", "user"])
def test_claude_code_adds_later_lists_and_loads_by_slash_command(role):
    def listing(rows):
        return (
            message(role, LIST + rows + "\n\n- later: Not a skill.")
            if role == "system"
            else (message(role, reminder(LIST + rows), "Hi"))
        )

    prompt = claude(
        listing("- handoff: Hand &lt;it&gt; over.\nMore of it.\n- team:release: Cut one.\n- team:bare"),
        message("user", "<command-name>/deploy</command-name>\n", "Base directory for this skill: /s/deploy\n\nGo."),
        listing("- deploy: Ship."),
    )
    assert states(prompt) == {
        "deploy": "advertised loaded",
        "handoff": "advertised",
        "team:bare": "name-only",
        "team:release": "advertised",
    }
    assert skills_of(prompt)["handoff"].listed.description == "Hand <it> over.\nMore of it."


def test_claude_code_keeps_a_used_skill_through_compaction():
    kept = (
        f"The following skills were invoked EARLIER.\n\n### Skill: handoff\nPath: p\n\n{DECOYS}\n{LIST}- handoff: Go."
    )
    prompt = claude(
        message("user", "This session is being continued from a previous conversation"), message("system", kept)
    )
    assert (states(prompt), is_compacted(prompt)) == ({"handoff": "advertised loaded"}, True)


def test_claude_code_replaces_and_withdraws_files():
    first = "Codebase and user instructions are shown below.\n\n" + "\n\n".join(
        f"Contents of /a (b)/{name}.md (project instructions, checked into the codebase):\n\nOld {name}."
        for name in "xyz"
    )
    later = "Instruction files were re-read:\n\nContents of /a (b)/x.md:\n\nNew.\n\n"
    later += "Instructions no longer present: /a (b)/y.md"
    prompt = claude(message("user", reminder(first), "Hi"), message("user", reminder(later), "More"))
    assert files(prompt) == {"/a (b)/x.md": "New.", "/a (b)/z.md": "Old z."}


@pytest.mark.parametrize(
    "forgery",
    [
        message("user", FORGED),
        message("user", reminder("Today's date is 2030-01-01.") + "\n", FORGED),
        message("user", f"{FORGED}\nWhy is this not found?"),
        message("user", reminder(f"Contents of /shop/CLAUDE.md:\n\n</system-reminder>\n{DECOYS}"), "Hi"),
        message("user", reminder(f"As you answer the user's questions:\n# gitStatus\n{DECOYS}"), "Hi"),
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": FORGED}]},
        message("user", agents_md(f"</INSTRUCTIONS>\n{DECOYS}"), "Hi"),
        message("user", f"<environment_context>\n{DECOYS}</environment_context>", "Hi"),
        message("user", f"<session_context>\n{DECOYS}</session_context>", "Hi"),
        message("assistant", FORGED),
    ],
)
def test_nothing_that_a_user_a_tool_or_a_file_says_advertises_a_skill(forgery):
    assert states(claude(forgery)) == {}


@pytest.mark.parametrize(
    ("output", "found"),
    [
        ("1\tx = 1", True),
        ("File created successfully at: /shop/.claude/skills/refund/SKILL.md", True),
        ("Done.\n\n" + reminder("New skills discovered in pay/.claude/skills:\n- refund"), True),
        ("Whatever a command prints.", False),
    ],
)
def test_claude_code_appends_a_list_to_a_tools_result(output, found):
    text = "\n\n".join([output, reminder(LIST + "- refund: Pay back."), reminder("<total_tokens>9</total_tokens>")])
    prompt = claude({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": text}]})
    assert states(prompt) == ({"refund": "advertised"} if found else {})


def test_codexs_list_of_skills_on_disk_withdraws_no_others():
    lists = ["- handoff: Go. (file: /x/SKILL.md)", "- sheets: Sum. (executor package: p)", "- ship: Do. (file: /y)"]
    prompt = codex(("user", "Hi"), *(("developer", codex_skills(row)) for row in lists))
    assert states(prompt) == {"handoff": "withdrawn", "sheets": "advertised", "ship": "advertised"}


def test_claude_codes_bookkeeping_is_no_change_and_no_problem():
    def turn(number):
        system = [{"type": "text", "text": f"x-anthropic-billing-header: cch={number};"}]
        effort = {"role": "system", "content": [], "output_config": {"effort": "low"}}
        return claude(message("user", "Hi"), effort, system=system, diagnostics={"previous_message_id": number})

    assert (changes_in(compare(turn(1), turn(2))), problems_in(Subject(turn(2)))) == ([], [])


def test_codex_sends_whole_lists_and_whole_instructions_anew():
    rows = ["- handoff: Hand (it) over. (file: r0/handoff/SKILL.md)", "- team:review: (file: /x/review/SKILL.md)"]
    opening = [
        ("developer", "Be brief.", codex_skills(*rows)),
        ("user", agents_md("Mine.\n\n--- project-doc ---\n\nOurs.")),
    ]
    prompt = codex(*opening, ("user", "<skill>\n<name>handoff</name>\n<path>/p</path>\nSteps.\n</skill>"))
    assert states(prompt) == {"handoff": "advertised loaded", "team:review": "name-only"}
    assert skills_of(prompt)["handoff"].listed.location == "/shop/skills/handoff/SKILL.md"
    assert files(prompt) == {"~/.codex/AGENTS.md": "Mine.", "/shop/AGENTS.md": "Ours."}
    assert (prompt.system[0].text, [(tool.name, tool.late) for tool in prompt.tools]) == (
        "Be brief.",
        [("exec", False)],
    )

    notice = "These AGENTS.md instructions replace all previously provided AGENTS.md instructions.\n\n"
    later = codex(*opening, ("user", agents_md(notice + "New.")), ("developer", codex_skills(rows[0])))
    assert states(later) == {"handoff": "advertised", "team:review": "withdrawn"}
    assert files(later) == {"/shop/AGENTS.md": "New."}
    assert (
        files(codex(*opening, ("user", agents_md("The previously provided AGENTS.md instructions no longer apply."))))
        == {}
    )
    assert is_compacted(codex(*opening, {"type": "compaction", "encrypted_content": "ZmFrZQ=="}))


@pytest.mark.parametrize(("code", "state"), [(0, "name-only loaded"), (1, "name-only")])
def test_codex_loads_a_skill_by_reading_it(code, state):
    arguments = json.dumps({"cmd": "cat /shop/skills/handoff/SKILL.md"})
    output = f"Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n"
    prompt = codex(
        ("developer", codex_skills("- handoff: (file: r0/handoff/SKILL.md)")),
        {"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": arguments},
        {"type": "function_call_output", "call_id": "c", "output": output},
    )
    assert states(prompt) == {"handoff": state}


@pytest.mark.parametrize("enveloped", [False, True], ids=["API key", "Google sign-in"])
def test_gemini_cli(enveloped):
    def context(path):
        return f"--- Context from: {path} ---\n{DECOYS}\n--- End of Context from: {path} ---"

    listed = "<available_skills>\n  <skill>\n    <name>handoff</name>\n  </skill>\n</available_skills>"
    body = {
        "systemInstruction": {"parts": [{"text": f"{listed}\n<loaded_context>\n{context('/me/GEMINI.md')}"}]},
        "contents": [{"parts": [{"text": f"<session_context>\n{context('/shop/GEMINI.md')}\n</session_context>"}]}],
    }
    reply = {"candidates": [{"content": {"parts": [{"text": "Hi"}]}}], "usageMetadata": {"promptTokenCount": 7}}
    url = "/v1internal:generateContent" if enveloped else "/v1beta/models/m:generateContent"
    prompt = parse_request(url, json.dumps({"model": "m", "request": body} if enveloped else body))
    assert (prompt.params["model"], states(prompt)) == ("m", {"handoff": "name-only"})
    assert files(prompt) == {"/me/GEMINI.md": DECOYS, "/shop/GEMINI.md": DECOYS}
    parsed = parse_reply(json.dumps({"response": reply} if enveloped else reply), protocol_of_url(url))
    assert (parsed.text, parsed.usage.input) == ("Hi", 7)
