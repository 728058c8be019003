"""OpenClaw. It builds its system prompt anew for each run, with the workspace's files under "# Project Context"."""

import re
from collections.abc import Iterator
from dataclasses import astuple, replace
from html import unescape

from promptlog.analysis.agents import xml_skills
from promptlog.analysis.agents.dialect import ANY_GROUP, UNLISTED, Dialect, Listed, Section
from promptlog.model import Message
from promptlog.protocols.openclaw import COMPACTED

INTERNAL = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>"

_TOOLS = re.compile(
    r"Available deferred-schema tools:(?P<rows>(?:\n- .*)*)(?P<more>\n\nPolicy-.*\n\d+ additional tools)?"
)
_TOOL = re.compile(r"^- ([^\s:]+)", re.MULTILINE)
_SKILLS = re.compile(r"## Skills.{0,80}\n(?:[^#\n].*\n|\n){0,12}?(?=<available_skills>\n)")
_FILES = "\n# Project Context\n"
# A file has headings of its own, so only a whole path counts as the start of the next.
_FILE = re.compile(r"\n## ((?:/|~/|[A-Za-z]:[\\/]|\\\\).*\.[mM][dD])(?=\n)")
_FILES_END = re.compile(r"\n(?:<!-- (?:/openclaw:|OPENCLAW_CACHE_BOUNDARY)|## Temporal Context\nCurrent date: )")
_MISSING = "[MISSING] Expected at: "
_OTHERS = {
    "Date": re.compile(r"## Temporal Context\nCurrent date: .*(?:\n[^#<\n].*)*"),
    "Runtime": re.compile(r"## Runtime\n(?s:.*)"),
}


def _skills(text: str) -> Iterator[Section]:
    """Unlike other agents, it escapes what it lists."""
    if (opening := _SKILLS.search(text)) and (found := next(xml_skills.lists(text, opening.end()), None)):
        skills = tuple(Listed(*map(unescape, astuple(skill))) for skill in found.listed)
        yield replace(found, start=opening.start(), listed=skills)


def _files(text: str, start: int, end: int) -> Iterator[Section]:
    headings = list(_FILE.finditer(text, start, end))
    for heading, stop in zip(headings, [*(heading.start() for heading in headings[1:]), end], strict=False):
        content = text[heading.end() : stop].strip("\n")
        if content.startswith(_MISSING):
            yield Section("context", f"Missing: {heading[1]}", heading.start() + 1, stop)
        else:
            yield Section("file", heading[1], heading.start() + 1, stop, content=content)


def _sections(text: str) -> Iterator[Section]:
    if "running inside OpenClaw" not in text[:400]:
        return
    start = text.find(_FILES)
    own = text if start < 0 else text[:start]
    yield from _skills(own)
    if tools := _TOOLS.search(own):
        names = _TOOL.findall(tools["rows"]) + [ANY_GROUP + UNLISTED] * bool(tools["more"])
        yield Section("catalog", "Deferred tools", tools.start(), tools.end("rows"), listed=tuple(map(Listed, names)))
    end = 0
    if start >= 0:
        end = found.start() if (found := _FILES_END.search(text, start)) else len(text)
        yield from _files(text, start, end)
    for name, pattern in _OTHERS.items():
        if match := pattern.search(text, end):
            yield Section("context", name, *match.span())


def _as_sent(message: Message) -> Message:
    """It takes the punctuation out of call ids as it sends them, and from its history only in the next turn."""
    parts = (replace(part, call_id="".join(filter(str.isalnum, part.call_id))) for part in message.parts)
    return replace(message, parts=tuple(parts))


DIALECT = Dialect(
    _sections,
    summary_openings=(COMPACTED,),
    words=lambda text: "" if text.startswith(INTERNAL) else text,
    sent_alike=lambda a, b: _as_sent(a) == _as_sent(b),
)
