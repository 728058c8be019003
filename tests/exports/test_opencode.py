"""Live Markdown on real OpenCode."""

from tests.support.opencode import real_opencode
from tests.support.outputs import texts_in
from tests.support.provider import Step, call
from tests.support.secrets import GITHUB


def test_a_session_that_two_processes_write_equals_its_export(tmp_path):
    scripts = {
        "Read the settings": [call("read", path="settings.txt"), Step(f"It is {GITHUB}")],
        "Thanks": [Step("OK.")],
    }
    with real_opencode(tmp_path, scripts) as opencode:
        project = opencode.box.project
        (project / "settings.txt").write_text(f"GITHUB_TOKEN={GITHUB}\n")
        opencode.install("--markdown")
        for arguments in (["Read the settings"], ["--continue", "Thanks"]):
            done = opencode.run(*arguments)
            assert done.returncode == 0, done.stderr
        assert opencode.promptlog("export", "--format", "markdown", "-o", "later").returncode == 0
        live = texts_in(project / ".opencode/prompts")
        assert live == texts_in(project / "later")
    (page,) = (text for name, text in live.items() if name.endswith(".md"))
    assert (page.count("## Prompt"), page.count("### Step"), page.count("### Summary")) == (2, 3, 2)
    assert "- **Task**: It is [REDACTED:" in page
