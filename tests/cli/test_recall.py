import sys

import pytest

from tests.support.history import HistoryFile, assistant, listed, said, tool, user


@pytest.fixture(autouse=True)
def history(home, tmp_path, monkeypatch):
    file = HistoryFile(home / ".local/share/opencode/opencode.db")
    file.session("a", tmp_path, user("And auth?"), assistant("OAuth.", tool("write", {"path": "auth.py"})))
    file.session("b", tmp_path / "other", user("hi"))
    file.close()
    monkeypatch.chdir(tmp_path)
    return file


def test_each_command_prints_its_tools_answer(run):
    assert listed(run("recall", "list", "--sort", "created-desc").stdout) == ["a"]
    assert listed(run("recall", "list", "--project", "other").stdout) == ["b"]
    info = run("recall", "info", "a", "--diff", "--no-todos").stdout
    assert info.endswith("Children: none\nChanged files: 1\n- auth.py\n")
    assert said(run("recall", "read", "a", "--limit", 1).stdout) == [("assistant", "OAuth.")]
    assert "[tool call: write]" in run("recall", "read", "a", "--tool-calls").stdout


def test_exit_codes(run):
    assert run("recall", "search", "o.uth", "--regex", "--session", "a").exit_code == 0
    assert run("recall", "search", "oauth", "--case-sensitive").exit_code == 1
    unknown = run("recall", "read", "b")
    assert (unknown.exit_code, unknown.stderr) == (2, "promptlog: there is no such session in this project\n")
    assert "there is no log at" in run("recall", "list", "--log", "typo.ndjson").stderr


def test_a_database_given_as_a_log_stands_in_place_of_opencodes_own(run, tmp_path):
    other = HistoryFile(tmp_path / "copy.db")
    other.session("copied", tmp_path, user("hi"))
    other.close()
    assert listed(run("recall", "list", "--log", other.path).stdout) == ["copied"]


def test_a_missing_extra_names_the_command_that_adds_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = run("mcp")
    assert result.exit_code == 2
    assert "pip install" in result.stderr and "[mcp]" in result.stderr
    assert run("recall", "list").exit_code == 0
