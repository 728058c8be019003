"""Claude Code. It lists skills and instruction files in reminders among the messages."""

import re
from collections.abc import Iterator

from promptlog.analysis.agents.dialect import Dialect, Listed, Section

_LIST = re.compile(r"The following skills are available for use with the Skill tool:\s*((?:.+\n?)*)")
_ENTRY = re.compile(r"^- (\S+?)(?:: (.*)|:?)$", re.MULTILINE)
_REMINDER = re.compile(r"^<system-reminder>\s*(.*?)\s*</system-reminder>", re.DOTALL | re.MULTILINE)


def _sections(text: str) -> Iterator[Section]:
    for match in _LIST.finditer(text):
        skills = tuple(Listed(name, name, description) for name, description in _ENTRY.findall(match[1]))
        yield Section("skills", "Skills", *match.span(), skills=skills)


def _reminders(text: str) -> Iterator[tuple[int, int, str]]:
    for match in _REMINDER.finditer(text) if text.startswith("<system-reminder>") else ():
        yield *match.span(), match[1]


DIALECT = Dialect(_sections, _reminders, ("This session is being continued from a previous conversation",))
