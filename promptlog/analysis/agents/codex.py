"""Codex. It lists skills in a developer message."""

import re
from collections.abc import Iterator

from promptlog.analysis.agents.dialect import Dialect, Listed, Section

_LIST = re.compile(r"### Available skills\n+((?:- .*\n?)*)")
_ENTRY = re.compile(r"^- (\S+?):? (?:(.*) )?\(file: (.*)\)$", re.MULTILINE)


def _sections(text: str) -> Iterator[Section]:
    for match in _LIST.finditer(text):
        skills = tuple(Listed(name, name, about, path) for name, about, path in _ENTRY.findall(match[1]))
        yield Section("skills", "Skills", *match.span(), skills=skills)


DIALECT = Dialect(_sections, summary_openings=("Another language model started to solve this problem",))
