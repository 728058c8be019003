"""What an agent's module says about the prompts that it writes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from promptlog.model import Message, Tool

SectionKind = Literal["agent", "skills", "file", "catalog", "context"]
UNLISTED = ".*"
"""Ends the name that stands for the tools of a group which a catalog counts but does not list."""
ANY_GROUP = "*"
BASE_DIRECTORY = "Base directory for this skill: "


@dataclass(frozen=True, slots=True)
class Listed:
    """A skill or a tool as a list gives it."""

    id: str
    name: str = ""
    description: str = ""
    location: str = ""


@dataclass(frozen=True, slots=True)
class Section:
    """A stretch of a text that the agent wrote, and what it does to the skills, tools and files in force."""

    kind: SectionKind
    name: str
    """For a file, its path."""
    start: int
    end: int
    action: Literal["add", "remove", "clear", "patch"] = "add"
    """`clear` withdraws all files, or all skills or tools of sections of this name, and then adds;
    `patch` applies `content` as a diff."""
    listed: tuple[Listed, ...] = ()
    content: str = ""
    """A file's text without its heading."""
    alone: bool = False
    """Whether `content` is known to hold that file and nothing else."""
    last: bool = False
    """Whether `content` is known to end with that file, whatever others come before it."""

    @property
    def label(self) -> str:
        """What to call it in a line; for a file, its last two path parts."""
        return "/".join(self.name.replace("\\", "/").split("/")[-2:]) if self.kind == "file" else self.name.lower()


def folder_of(skill_text: str) -> str:
    """The name of the folder that OpenCode and Claude Code state with a skill's text."""
    path = skill_text.partition(BASE_DIRECTORY)[2].partition("\n")[0]
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def _nothing(_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Dialect:
    sections: Callable[[str], Iterable[Section]]
    """Finds them in a text that the agent wrote. Where two overlap, the one that starts first stands."""
    inserted: Callable[[str], Iterable[tuple[int, int, str]]] = _nothing
    """Finds what the agent itself put in a user's message: start, end, and the text unwrapped."""
    appended: Callable[[str], Iterable[tuple[int, int, bool]]] = _nothing
    """Finds a skill list at the end of a tool's result: start, end, and whether it is surely the agent's."""
    attached: Callable[[str], Iterable[Section]] = _nothing
    """Finds instruction files in a user's message after a tool's result, where nothing marks them as the agent's."""
    summary_openings: tuple[str, ...] = ()
    """How the message begins that stands for a compacted history."""
    words: Callable[[str], str] = str
    """What a user typed for this text to be sent in their role. Empty for a notice of the agent's own."""
    typed: Callable[[Message, int], bool] = lambda message, number: False
    """Whether a part of a user's message that looks inserted stands where the user's own words do."""
    invoked: Callable[[Message], Iterable[str]] = _nothing
    """The skills whose text is in this message, though no tool loaded them."""
    nested: Callable[[Tool], Iterable[str]] = _nothing
    """The tools that this one's description declares, for a script to call."""
    sent_alike: Callable[[Message, Message], bool] = lambda a, b: False
    """Whether two messages that were assembled differently reach the provider as the same."""
