"""Draws screenshots/ from the demo log: `python -m tests.make_screenshots`."""

import os
import re
import time
from pathlib import Path

from promptlog.demo import DEMO_LOG
from tests.support.browser import WIDE, drive, press

FOLDER = Path(__file__).parents[1] / "screenshots"
SCENES = {
    "system": [],
    "messages": ["[", "[", "2", "tab", "G"],
    "tools": ["3", "tab", "j", "enter"],
    "raw": ["4"],
    "skills": ["5"],
    "response": ["6"],
    "explain": ["7"],
    "diff": ["d"],
    "search": ["/", list("round"), "enter"],
    "problem": ["shift+tab", "G", "tab", "7"],
    "light": ["T", "2"],
}


def draw(keys, size=WIDE):
    async def script(pilot):
        await press(pilot, *keys)
        return pilot.app.export_screenshot(title="promptlog tui --demo", simplify=True)

    # A picture must not make its viewer fetch a font.
    return re.sub(r"@font-face \{.*?\}", "", drive([DEMO_LOG], script, size), flags=re.DOTALL)


if __name__ == "__main__":
    os.environ["TZ"] = "UTC"
    time.tzset()
    for name, keys in SCENES.items():
        (FOLDER / f"{name}.svg").write_text(draw(keys), "utf-8")
