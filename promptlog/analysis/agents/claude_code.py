"""Claude Code. It adds skills and instruction files to the messages: in reminders, or in a system message."""

import html
import re
from collections.abc import Iterator

from promptlog.analysis.agents.dialect import BASE_DIRECTORY, Dialect, Listed, Section, folder_of
from promptlog.analysis.agents.tiling import with_context
from promptlog.model import Message

_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"
_SKILLS = "The following skills are available"
_LIST = re.compile(rf"^{_SKILLS}.*\n\n?((?:.+\n?)*)", re.MULTILINE)
_ENTRY = re.compile(r"^- (\S+?|[\w -]{1,64}?(?=: ))(?:: (.*(?:\n(?!- ).+)*)|:?)$", re.MULTILINE)
_FILES = (
    "Codebase and user instructions",
    "Instruction files were re-read",
    "Contents of ",
    "As you answer the user's",
)
_PATH = r"(?:/|~|[A-Za-z]:\\|\\\\)"
_FILE = re.compile(
    rf"^(?:Contents of (?P<path>{_PATH}.*?)(?: \((?:user's|project|organization)[^\n]*\))?:\n\n"
    rf"|Instructions no longer present: (?P<gone>{_PATH}.*)|# (?:currentDate|userEmail|gitStatus)\n)",
    re.MULTILINE,
)
_OTHERS = {
    "Billing header": re.compile(r"\Ax-anthropic-billing-header:.*"),
    "Environment": re.compile(r"# Environment\nYou have been invoked.*(?:\n.+)*"),
    "Subagents": re.compile(r"Available agent types for the Agent tool:(?:\n.+)*"),
    "Date": re.compile(r"Today's date is \d.*"),
}
_TOOLS = "The following deferred tools are "
_TOOL_LIST = re.compile(rf"^{_TOOLS}(?P<gone>no longer)?.*(?P<names>(?:\n[^\s<]+$)*)", re.MULTILINE)
_APPENDED = f"\n\n{_OPEN}\n"
_DISCOVERED = "New skills discovered in "
# The results of Read, whose every line is numbered, and of Write and Edit, which are Claude Code's own words.
_OWN_RESULT = re.compile(r" *\d+[\t→]|File created successfully at: |The file .{1,1024} has been updated")
_INVOKED = "The following skills were invoked"
_COMMAND = re.compile(r"<command-name>/?(.+?)</command-name>")
_MESSAGE = r"(?:<command-message>[^<]*</command-message>\s*)?"
_TYPED_COMMAND = re.compile(
    rf"{_MESSAGE}<command-name>([^<]+)</command-name>\s*{_MESSAGE}(?:<command-args>((?s:.*))</command-args>)?"
)
_KEPT = re.compile(r"^### Skill: (.+)\nPath: ", re.MULTILINE)


def _skills(start: int, end: int, listing: str) -> Section:
    found = _ENTRY.findall(listing)
    skills = tuple(Listed(name, name, html.unescape(about.strip())) for name, about in found)
    return Section("skills", "Skills", start, end, listed=skills)


def _tools(text: str) -> Iterator[Section]:
    for found in _TOOL_LIST.finditer(text) if _TOOLS in text else ():
        tools = tuple(map(Listed, found["names"].split()))
        yield Section("catalog", "Deferred tools", *found.span(), "remove" if found["gone"] else "add", listed=tools)


def _files(text: str, start: int, end: int) -> Iterator[Section]:
    headings = list(_FILE.finditer(text, start, end))
    for heading, stop in zip(headings, [*(heading.start() for heading in headings[1:]), end], strict=False):
        if heading["path"]:
            content = text[heading.end() : stop].rstrip()
            yield Section("file", heading["path"], heading.start(), stop, content=content, alone=stop < end)
        elif heading["gone"]:
            for path in re.split(rf", (?={_PATH})", heading["gone"]):
                yield Section("file", path, at := text.index(path, heading.start()), at + len(path), "remove")


def _reminder(text: str) -> Iterator[Section]:
    """Nothing in one is escaped. So it is what its first line says, to its very end, whatever it quotes."""
    end = text.rindex(_CLOSE)
    start = end - len(text[len(_OPEN) : end].lstrip())
    if text.startswith(_SKILLS, start):
        return iter([_skills(0, len(text), text[start:end])])
    if text.startswith(_TOOLS, start):
        return with_context(text, "Deferred tools", _tools(text))
    name = next((name for name, pattern in _OTHERS.items() if pattern.match(text, start)), "Reminder")
    return with_context(text, name, _files(text, start, end) if text.startswith(_FILES, start) else ())


def _is_reminder(text: str) -> bool:
    return text.startswith(_OPEN) and text.rstrip().endswith(_CLOSE)


def _sections(text: str) -> Iterator[Section]:
    if _is_reminder(text):
        yield from _reminder(text)
        return
    lists = [m for m in _LIST.finditer(text) if "Skill" in m[0].partition("\n")[0]] if _SKILLS in text else []
    if (start := text.find(_INVOKED)) >= 0:
        # Their text has no end mark, and may quote a list. The real one follows it.
        end = lists[-1].start() if lists and lists[-1].start() > start else len(text)
        yield Section("context", "Skills in use", start, end)
    yield from (_skills(*match.span(), match[1]) for match in lists)
    yield from _tools(text)
    for name, pattern in _OTHERS.items():
        if (found := pattern.search(text)) and text[: found.start()][-1:] in ("", "\n"):
            yield Section("context", name, *found.span())


def _reminders(text: str) -> Iterator[tuple[int, int, str]]:
    if _is_reminder(text):
        yield 0, len(text), text


def _appended(text: str) -> Iterator[tuple[int, int, bool]]:
    """A model that takes no later system message gets its reminders there. Most tools could print the same."""
    end, is_own = len(text), bool(_OWN_RESULT.match(text))
    while text.endswith(_CLOSE, 0, end) and (start := text.rfind(_APPENDED, 0, end)) >= 0:
        inside = start + len(_APPENDED)
        # After a compaction, Claude Code states everything anew, and ends with the environment.
        is_own = is_own or bool(_OTHERS["Environment"].match(text, inside))
        if text.startswith((_SKILLS, _TOOLS, _INVOKED), inside):
            announced = text.startswith(_APPENDED + _DISCOVERED, text.rfind(_APPENDED, 0, start))
            yield start + 2, end, announced or is_own
        end = start


def typed(message: Message, number: int) -> bool:
    """A user's words end their message, and Claude Code adds a line break to the reminder before them."""
    if number < len(message.parts) - 1 or not _is_reminder(message.parts[number].text):
        return False
    return number == 0 or (message.parts[number - 1].text.endswith(f"{_CLOSE}\n") and not _has_result(message))


def _has_result(message: Message) -> bool:
    return any(part.kind == "result" for part in message.parts)


def _words(text: str) -> str:
    if text.startswith("<command-") and (command := _TYPED_COMMAND.fullmatch(text)):
        return f"{command[1]} {command[2] or ''}".rstrip()
    return (
        ""
        if text == "Tool loaded." or text.startswith((BASE_DIRECTORY, "<local-command-")) or _is_reminder(text)
        else text
    )


def invoked(message: Message) -> Iterator[str]:
    """A slash command is followed by its skill's text, and compaction keeps the text of those that were used."""
    has_result = _has_result(message)
    for number, part in enumerate(message.parts):
        if part.kind == "result":
            kept = (part.text[start:end] for start, end, sure in _appended(part.text) if sure)
            yield from (name for text in kept if _INVOKED in text[:80] for name in _KEPT.findall(text))
        elif part.text.startswith(BASE_DIRECTORY) and not has_result:
            # A skill that runs in a subagent of its own is that one's prompt, and only its folder is named.
            command = _COMMAND.search(message.parts[number - 1].text) if number else None
            yield command[1] if command else folder_of(part.text)
        elif _INVOKED in part.text[: None if message.role == "system" else 80]:
            yield from _KEPT.findall(part.text)


DIALECT = Dialect(
    _sections,
    _reminders,
    _appended,
    summary_openings=("This session is being continued from a previous conversation",),
    words=_words,
    typed=typed,
    invoked=invoked,
)
