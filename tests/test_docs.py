import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from promptlog.demo import DEMO_LOG
from promptlog.log.settings import Settings, config_file, load_settings
from tests.make_docs import DOCS, pages

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    )
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example(language, code, log, tmp_path):
    if language == "toml":
        config_file().parent.mkdir(parents=True)
        config_file().write_text(code)
        assert load_settings() != Settings()
        return
    for program in ("bash", *(["jq"] * ("jq " in code))):
        if language == "sh" and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    shutil.copyfile(DEMO_LOG, log)
    (tmp_path / "work").mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-e", "-o", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
    environment = {**os.environ, "PATH": path, "PROMPTLOG_FILE": str(log)}
    done = subprocess.run(command, cwd=tmp_path / "work", env=environment, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stderr


def test_generated_pages_are_current():
    assert [path.name for path, text in pages() if path.read_text("utf-8") != text] == [], (
        "run: python -m tests.make_docs"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
