"""The tools that a request offers: in its tool list, or in a catalog that the agent writes into the prompt."""

from dataclasses import dataclass, replace

from promptlog.analysis.agents.code_mode import dotted
from promptlog.analysis.agents.dialect import UNLISTED, Listed
from promptlog.analysis.presence import Presence
from promptlog.analysis.statements import statements
from promptlog.errors import CannotTell
from promptlog.model import Place, Prompt

Offer = dict[str, Listed | None]


@dataclass(frozen=True, slots=True)
class Catalogued:
    listed: Listed
    catalog: str
    place: Place
    """Where its state was last set."""
    offered: bool


def catalogued(prompt: Prompt) -> dict[str, Catalogued]:
    """Every tool that a catalog lists or withdraws, by name, after replaying the updates among the messages."""
    tools: dict[str, Catalogued] = {}
    since_cleared: dict[str, list[str]] = {}
    for statement in statements(prompt):
        for section in statement.sections:
            if section.kind != "catalog":
                continue
            place = replace(statement.place, offset=statement.place.offset + section.start)
            for name in since_cleared.pop(section.name, ()) if section.action == "clear" else ():
                tools[name] = replace(tools[name], place=place, offered=False) if tools[name].offered else tools[name]
            for listed in section.tools:
                since_cleared.setdefault(section.name, []).append(listed.id)
                tools[listed.id] = Catalogued(listed, section.name, place, section.action != "remove")
    return tools


def comparable(a: dict[str, Catalogued], b: dict[str, Catalogued]) -> tuple[Offer, Offer]:
    """What each offers. A group that either lists only in part is one entry: a tool that is not listed may remain."""
    in_part = {key for side in (a, b) for key, tool in side.items() if tool.offered and key.endswith(UNLISTED)}

    def entry(listed: Listed) -> tuple[str, Listed | None]:
        group = listed.id.partition(".")[0] + UNLISTED
        return (group, None) if group in in_part else (listed.id, listed)

    had, has = (dict(entry(tool.listed) for tool in side.values() if tool.offered) for side in (a, b))
    return had, has


def tool_presence(prompt: Prompt, name: str) -> Presence:
    """Raises CannotTell for a tool that may be among those which a catalog only counts."""
    for index, tool in enumerate(prompt.tools):
        if tool.name == name:
            deferred = "deferred: the model sees it only after a tool search" if tool.deferred else ""
            return Presence("present", Place("tools", index), detail=deferred)
    tools, path = catalogued(prompt), dotted(name)
    # OpenCode's permissions spell `docs.lookup` as `docs_lookup`.
    found = tools.get(path) or next((tool for key, tool in tools.items() if key.replace(".", "_") == path), None)
    if found and found.offered:
        return Presence("present", found.place, detail=f"under {found.catalog}")
    offered = [key for key, tool in tools.items() if tool.offered]
    for group in (key.removesuffix(UNLISTED) for key in offered if key.endswith(UNLISTED)):
        if path.startswith((f"{group}.", f"{group}_")):
            raise CannotTell(
                f"cannot tell about {name!r}: the model must search for those of {group}'s tools that are not listed"
            )
    if found:
        return Presence("absent", found.place, detail=f"withdrawn from {found.catalog}")
    similar = [key for key in (*(tool.name for tool in prompt.tools), *offered) if key.lower().endswith(name.lower())]
    return Presence("absent", detail=f"did you mean {', '.join(similar[:3])}?" if similar else "")
