"""The browser's actions that ask something, or answer in a box. Each loads its screen on first use."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual.binding import Binding

from promptlog.analysis.skill_history import stories
from promptlog.analysis.skills import listed_skills
from promptlog.errors import PromptlogError
from promptlog.log import codec, private
from promptlog.present.listing import label
from promptlog.present.request import raw_text
from promptlog.present.skills import skill_folds, verdict_folds
from promptlog_tui import keymap
from promptlog_tui.panes.status import damage_folds
from promptlog_tui.screens.frame import Frame
from promptlog_tui.screens.report import Answer, Report
from promptlog_tui.widgets.document import literal

if TYPE_CHECKING:
    from promptlog.analysis.search import Hit
    from promptlog_tui.screens.search import Searched

_FILTER_HINTS = {
    "sessions": "words of a title, id, agent, model or folder; -word excludes",
    "timeline": "kind, agent, model, status, ref or error; -title excludes",
}


class Dialogs(Frame):
    _searched: "Searched | None" = None

    def ask(self, question: str, then: Callable[[str], None], **options: Any) -> None:
        from promptlog_tui.screens.ask import Ask

        self.app.push_screen(Ask(question, **options), lambda answer: then(answer) if answer else None)

    def report(self, title: str, answer: Answer) -> None:
        self.app.push_screen(Report(title, answer), self.go_to)

    def action_help(self) -> None:
        from promptlog_tui.screens.diff import DiffScreen

        self.report("Keys", lambda _: keymap.help_folds(b for b in DiffScreen.BINDINGS if isinstance(b, Binding)))

    def action_damage(self) -> None:
        self.report("Damaged lines", lambda _: damage_folds(self.browsing.timeline))

    def action_stats(self) -> None:
        from promptlog_tui.screens.stats import Stats

        if self.browsing.scanned:
            self.app.push_screen(Stats(self.browsing))

    def action_skill(self) -> None:
        timeline, request, view = self.browsing.timeline, self.browsing.request, self.browsing.view
        if request is None:
            return
        known: list[str] = []
        with suppress(PromptlogError):
            known = list(listed_skills(request.understood(view)))

        def answer(skill_id: str) -> None:
            title = f"Skill in request {label(request)}"
            self.report(
                title,
                lambda tell: skill_folds(stories(timeline, request, view, [skill_id], lambda _, done: tell(done))),
            )

        self.ask("Was this skill advertised?", answer, hint="a skill's id; → completes it", suggestions=known)

    def action_check(self) -> None:
        from promptlog.analysis.checks import KINDS, check

        timeline, request, view = self.browsing.timeline, self.browsing.request, self.browsing.view
        if request is None:
            return

        def answer(text: str) -> None:
            kind, _, value = text.partition(":")
            question = (kind, value.strip()) if kind in KINDS else ("text", text)
            self.report(
                f"Request {label(request)}", lambda _: verdict_folds(check(timeline, request, [question], view))
            )

        self.ask("Did this reach the model?", answer, hint="file:AGENTS.md, tool:read, skill:review, or any text")

    def action_filter(self) -> None:
        from promptlog_tui.screens.ask import Ask

        region = "sessions" if self.focused is self.sessions else "timeline"
        before = self.browsing.filters[region]

        def apply(words: str | None) -> None:
            self.browsing.filters[region] = before if words is None else words
            self.show_lists()
            listing = self.sessions if region == "sessions" else self.timeline
            listing.go(listing.cursor)

        self.app.push_screen(Ask(f"Filter the {region}", _FILTER_HINTS[region], before, typing=apply), apply)

    def action_find(self) -> None:
        def find(text: str) -> None:
            self.detail.pattern = literal(text)
            self.detail.focus()
            self.action_find_again(1)

        self.ask("Find in this pane", find, hint="folded text is searched too; n and N step through the matches")

    def action_find_again(self, step: int) -> None:
        if self.detail.pattern:
            state = self.detail.find(step)
            self.keys.show(self.key_hints, [(f"{state} ", "warn"), ("n N ", "accent strong")])

    def action_search(self) -> None:
        from promptlog_tui.screens.search import Searched, SearchScreen

        if self.browsing.scanned:
            self._searched = self._searched or Searched()
            self.app.push_screen(SearchScreen(self.browsing, self._searched), self._show_hit)

    def _show_hit(self, hit: "Hit | None") -> None:
        if hit:
            shown = hit.request.optional("sent") if hit.view == "assembled" else None
            self.browsing.view = "assembled" if shown else None
            self.browsing.filters = dict.fromkeys(self.browsing.filters, "")
            self.detail.pattern = literal(hit.match.partition("\n")[0])
            self.select(hit.request, hit.place)

    def pane_text(self) -> str:
        request = self.browsing.request
        with suppress(PromptlogError):
            if request and self.detail.tab == "Raw":  # The pretty form shows images by their size.
                return raw_text(request, self.browsing.view)
        return self.detail.everything()

    def action_save(self) -> None:
        def save(name: str) -> None:
            try:
                with open(Path(name).expanduser(), "xb", opener=private.opener) as file:
                    file.write(codec.to_bytes(self.pane_text()))
            except (OSError, RuntimeError, ValueError) as error:
                self.say(f"Not saved to {name}: {getattr(error, 'strerror', error)}", warn=True)
            else:
                self.say(f"Saved {name}. It is not redacted; X exports a redacted copy.")

        if request := self.browsing.request:
            suffix = "json" if self.detail.tab == "Raw" else "txt"
            self.ask("Save this pane as", save, value=f"{request.ref}-{self.detail.tab.lower()}.{suffix}")

    def action_export(self) -> None:
        from promptlog_tui.screens.export import ExportDialog

        if request := self.browsing.request:
            self.app.push_screen(
                ExportDialog(self.browsing, request), lambda job: self.report("Export", job) if job else None
            )
