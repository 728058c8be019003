"""A skill over the course of a conversation: since when its state holds, and whether its text was lost."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from promptlog.analysis.instructions import texts_of
from promptlog.analysis.skills import Skill, State, near_misses, skills_of
from promptlog.analysis.statements import statements_in
from promptlog.errors import CannotTell, PromptlogError
from promptlog.model import Place, Prompt, View
from promptlog.sources.request import Request
from promptlog.sources.timeline import Timeline


@dataclass(frozen=True)
class SkillStory:
    skill: Skill
    since: Request | None = None
    """The request in which its state last changed; None if the log has it so from the conversation's start."""
    was: State | None = None
    lost_at: Request | None = None
    """The first request that no longer holds its loaded text."""
    near_misses: tuple[str, ...] = ()
    mentioned: Place | None = None
    """For an absent skill: where its id stands in a text that advertises nothing."""


def stories(
    timeline: Timeline, request: Request, view: View | None = None, asked: Iterable[str] = ()
) -> list[SkillStory]:
    """Of the `asked` ids; without any, of every skill that this request or an earlier one of its conversation has."""
    prompt = request.understood(view)
    now = skills_of(prompt)
    ids = list(asked)
    if prompt.held_by_server and not (now and all(key in now for key in ids)):
        raise CannotTell(f"cannot tell: the server holds part of request {request.ref} ({prompt.held_by_server})")
    found = {key: SkillStory(now.get(key, Skill(key))) for key in ids or now}
    later = request
    for earlier, then in _history(timeline, request, prompt, view):
        if then is None:
            later = earlier
            continue
        for key in ids or {**found, **then}:
            story = found.get(key) or SkillStory(Skill(key))
            old = then.get(key) or Skill(key)
            if story.since is None and old.state != story.skill.state:
                story = replace(story, since=later, was=old.state)
            if story.lost_at is None and old.loaded and not story.skill.loaded:
                story = replace(story, skill=replace(story.skill, load=story.skill.load or "lost"), lost_at=later)
            found[key] = story
        later = earlier
    if not ids:
        return [found[key] for key in sorted(found)]
    return [_with_hints(found[key], now, prompt) for key in ids]


def _history(
    timeline: Timeline, request: Request, later: Prompt, view: View | None
) -> Iterator[tuple[Request, dict[str, Skill] | None]]:
    """Each earlier request with its skills; None where they can be no different from the next one's."""
    for earlier in timeline.ancestors(request):
        with suppress(PromptlogError):
            prompt = earlier.understood(view)
            if not prompt.held_by_server:
                yield earlier, None if _only_appends(prompt, later) else skills_of(prompt)
                later = prompt


def _only_appends(earlier: Prompt, later: Prompt) -> bool:
    known = len(earlier.messages)
    same = (earlier.system, earlier.tools, earlier.messages) == (later.system, later.tools, later.messages[:known])
    return same and not any(any(statements_in(message, 0, later)) for message in later.messages[known:])


def _with_hints(story: SkillStory, skills: dict[str, Skill], prompt: Prompt) -> SkillStory:
    if story.skill.state != "absent":
        return story
    tag = f"<id>{story.skill.id}</id>"
    mentioned = next((passage.place for passage in texts_of(prompt).in_force if tag in passage.text), None)
    listed = {key: skill for key, skill in skills.items() if skill.state != "absent"}
    return replace(story, near_misses=tuple(near_misses(story.skill.id, listed)), mentioned=mentioned)
