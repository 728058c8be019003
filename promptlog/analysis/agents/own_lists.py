"""Skill lists that follow no known agent's layout, as the author of an agent might write one."""

import re
from collections.abc import Iterator

from promptlog.analysis.agents.dialect import Listed
from promptlog.analysis.agents.xml_skills import fields_of

_ENTRY = re.compile(r"<skill(\s[^<>]*)?>((?:[^<]++|<(?!/?skill[\s>]))*+)(</skill>)?")
_ATTRIBUTE = re.compile(r"""\s(\w++)=(["'])(.{0,2000}?)\2""")
_WRAPPED = re.compile(r"<available_skills>((?:[^<]++|<(?!/?available_skills>))*+)</available_skills>")
_HEADED = re.compile(r"^(?:#+ )?Available skills:?\s*+((?:[-*] .*\n?)+)", re.MULTILINE | re.IGNORECASE)
_BARE = re.compile(
    r"<id>([^<]+)</id>(?:\s*<name>[^<]*</name>)?(?:\s*<description>([^<]*))?|^ *[-*] (\S+?)(?:: (.*)|$)", re.MULTILINE
)


def entries(text: str) -> Iterator[tuple[int, Listed]]:
    """Each with its offset: `<skill>` elements anywhere, and ids or bullets under an "available skills" label."""
    for found in _ENTRY.finditer(text):
        fields = {name: value for name, _, value in _ATTRIBUTE.findall(found[1] or "")}
        fields |= fields_of(found[2]) if found[3] else {}
        if skill_id := fields.get("id") or fields.get("name"):
            inner = found[2].strip() if found[3] and "<" not in found[2] else ""
            about = fields.get("description", inner)
            yield found.start(), Listed(skill_id, fields.get("name", ""), about, fields.get("location", ""))
    for wrapped in (*_WRAPPED.finditer(text), *_HEADED.finditer(text)):
        for found in () if _ENTRY.search(wrapped[1]) else _BARE.finditer(wrapped[1]):
            yield (
                wrapped.start(),
                Listed((found[1] or found[3]).strip("*` \n"), description=(found[2] or found[4] or "").strip()),
            )
