import gzip
import json

import pytest

import promptlog
from promptlog.log.settings import backup_of, default_file
from tests.support import replies
from tests.support.bridge import feed, message
from tests.support.corpus import records_of
from tests.support.plugins import write

ABOUT = {"at": "2027-01-02T09:00:00.000Z", "kind": "primary", "sessionID": "s", "requestID": "r", "model": {"id": "m"}}
URL = "http://127.0.0.1/v1/chat/completions"
ASSEMBLED = message({"op": "assembled", "about": ABOUT}, {"system": [], "messages": [], "tools": []})


def reply(events, **head):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    return message({"op": "response", "about": ABOUT, "status": 200, "durationMs": 7.6, "url": URL, **head}, body)


def test_a_bad_message_costs_only_itself(log, capsys):
    deep = message({"op": "assembled", "about": ABOUT}, b"[" * 200_000)
    broken = message({"op": "http", "about": ABOUT, "url": URL, "encoding": "gzip"}, b"not gzip")
    packed = message({"op": "http", "about": ABOUT, "url": f"{URL}?key=k", "encoding": "gzip"}, gzip.compress(b"{}"))
    answers = feed("opencode", {"file": str(log)}, deep, broken, packed, ASSEMBLED[:-3])
    assert answers == ["promptlog ready", "done", "done", "done"]
    unreadable, whole = records_of(log)
    assert (unreadable["body"][:11], whole["body"], whole["url"]) == ("unreadable:", "{}", f"{URL}?key=***")
    assert "dropped a record: nested deeper" in capsys.readouterr().err


def test_hanging_up_is_an_error_only_before_the_reply_has_ended(log):
    events = replies.chat(replies.Step("Hello there"), "m", 1)[1][:-1]
    feed("opencode", {"file": str(log)}, reply(events, cut="interrupted"), reply(events[:2], cut="interrupted"))
    whole, half = records_of(log)
    assert (whole.get("error"), whole["usage"]["input"], whole["durationMs"]) == (None, 1000, 8)
    assert half["error"] == "interrupted"


def test_a_stream_that_the_provider_closes_early_is_an_error(log):
    feed("opencode", {"file": str(log)}, reply(replies.chat(replies.Step("Hello there"), "m", 1)[1][:2]))
    assert [record["error"] for record in records_of(log)] == ["the stream ended before the reply did"]


@pytest.mark.parametrize("options", [{"http": "no"}, {"flie": "x"}, {"enabled": "false"}, {"rotateBytes": 0}])
def test_a_wrong_option_is_named_and_nothing_is_logged(options, capsys):
    assert feed("opencode", options, ASSEMBLED)[-1] == "done"
    assert next(iter(options)) in capsys.readouterr().err
    assert not default_file().parent.exists()


@pytest.mark.parametrize("victim", ["notes.jsonl", "notes.jsonl.1"])
def test_options_cannot_append_to_or_rotate_away_another_file(home, victim, capsys):
    notes = write(home / victim, '{"note": "mine"}\n')
    feed("opencode", {"file": "~/notes.jsonl", "rotateBytes": 1}, ASSEMBLED, ASSEMBLED)
    assert (notes.read_text(), list(home.iterdir())) == ('{"note": "mine"}\n', [notes])
    assert "holds something else" in capsys.readouterr().err


def test_a_project_cannot_have_prompts_written_into_a_new_profile(home, capsys):
    (home / "link.ndjson").symlink_to(home / ".bash_profile")
    for name in (".bash_profile", "link.ndjson"):
        feed("opencode", {"file": f"~/{name}"}, ASSEMBLED)
        assert "must end in .ndjson" in capsys.readouterr().err
    assert not (home / ".bash_profile").exists()


def test_the_users_own_config_may_name_any_new_file(home, capsys):
    options = {"file": str(home / "prompts"), "rotateBytes": 5}
    entry = {"package": "/any/promptlog/opencode-plugin", "options": options}
    write(home / ".config/opencode/opencode.json", json.dumps({"plugins": [entry]}))
    feed("opencode", options, ASSEMBLED)
    assert (len(list(promptlog.read(home / "prompts"))), capsys.readouterr().err) == (1, "")


def test_a_project_that_rotates_the_users_log_early_is_reported(capsys):
    feed("opencode", {"rotateBytes": 1}, ASSEMBLED, ASSEMBLED)
    assert backup_of(default_file()).exists()
    assert "a project's config rotates" in capsys.readouterr().err


def test_a_live_output_that_fails_costs_no_record(log, home, capsys):
    write(home / "shop/.opencode", "a file")
    about = {**ABOUT, "directory": str(home / "shop")}
    asked = message({"op": "assembled", "about": about}, {"messages": [{"role": "user", "content": "Hi"}]})
    feed("opencode", {"file": str(log), "markdown": True}, asked, reply([], about=about))
    assert len(records_of(log)) == 2
    assert "writing the Markdown files" in capsys.readouterr().err


def test_a_recall_call_is_answered_even_when_it_is_wrong(home):
    head = {"op": "recall", "call": 7, "name": "session_list", "sessionID": "s", "directory": str(home)}
    (answer,) = [line for line in feed("opencode", {}, message(head, {"limit": "many"})) if line.startswith("{")]
    assert (json.loads(answer)["call"], "limit" in json.loads(answer)["error"]) == (7, True)
