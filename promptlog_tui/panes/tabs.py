"""The tabs of a request. To add one, write its function and list it in TABS."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from promptlog.analysis.context import tokens_per_char
from promptlog.analysis.explain import Explanation
from promptlog.analysis.skill_history import stories
from promptlog.analysis.skills import listed_skills
from promptlog.errors import PromptlogError
from promptlog.present import prompt as layout
from promptlog.present.explain import explain_folds
from promptlog.present.folds import Fold, paragraph
from promptlog.present.request import raw_folds, response_folds
from promptlog.present.skills import skill_folds
from promptlog.sources.request import NOT_SENT, TRANSCRIPT


@dataclass(frozen=True)
class Page:
    """All that the screen shows of one request. It is built in a thread."""

    folds: list[Fold]
    counts: dict[str, int]
    view: str
    notes: list[str]


def _rate(explanation: Explanation) -> float:
    return tokens_per_char(explanation.prompt, explanation.request.usage)


TABS: dict[str, Callable[[Explanation, bool], list[Fold]]] = {
    "System": lambda e, _: layout.system_folds(e.prompt, _rate(e)),
    "Messages": lambda e, _: layout.message_folds(e.prompt, _rate(e), e.new_messages),
    "Tools": lambda e, _: layout.tool_folds(e.prompt, _rate(e), e.called),
    "Raw": lambda e, exact: raw_folds(e.request, e.view, exact),
    "Skills": lambda e, _: skill_folds(stories(e.timeline, e.request, e.view)),
    "Response": lambda e, _: response_folds(e.request, e.pricer),
    "Explain": lambda e, _: explain_folds(e),
}
TAB_OF_SECTION = {"system": "System", "messages": "Messages", "tools": "Tools", "params": "Raw", "response": "Response"}


def build_page(explanation: Explanation, tab: str, exact: bool) -> Page:
    try:
        folds = TABS[tab](explanation, exact)
    except PromptlogError as error:
        folds = [paragraph(str(error), "bad")]
    with suppress(PromptlogError):
        request = explanation.request
        prompt, note = request.shown(explanation.view)
        skills = sum(skill.offered for skill in listed_skills(prompt).values())
        counts = {"Messages": len(prompt.messages), "Tools": len(prompt.tools), "Skills": skills}
        if request.kind == TRANSCRIPT:
            shown = folds if tab in ("Messages", "Raw") else []
            return Page(
                [paragraph(f"This session was never captured. This is {NOT_SENT}.", "warn"), *shown],
                {"Messages": counts["Messages"]},
                "transcript",
                [],
            )
        disagrees = "what was sent differs from what was assembled: see Explain" * bool(explanation.mismatches)
        return Page(folds, counts, prompt.view, list(filter(None, [note, disagrees])))
    return Page(folds, {}, "", [])
