"""A document of folds as rows: which folds are shut, and where a place or a text is."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from promptlog.model import Place
from promptlog.present import units
from promptlog.present.folds import Fold
from promptlog_tui.render import syntax
from promptlog_tui.render.spans import Span, found_in, marked, spread
from promptlog_tui.render.wrap import showable, wrap

TITLE = -1
_SHORTEST_EXCERPT = 3
_LONGEST_CONTEXT = 500


class Row(NamedTuple):
    fold: int
    start: int
    """In the fold's body; TITLE for its title."""
    end: int = 0
    line_start: int = 0
    line_end: int = 0
    more: bool = False
    """It stands for the rest of an excerpt's text."""


class Outline:
    def __init__(self, folds: Sequence[Fold], toggled: dict[str, bool], overview: bool = False) -> None:
        """`toggled` has the folds that the user opened or shut, by key. It outlives this document.

        In an `overview`, a fold that is open by default shows only as much as leaves the other titles in sight.
        """
        self.folds = folds
        self._toggled, self._overview = toggled, overview and len(folds) > 1
        self._texts: dict[int, str] = {}

    def text(self, index: int) -> str:
        if index not in self._texts:
            self._texts[index] = showable(self.folds[index].text)
        return self._texts[index]

    def prepare(self) -> None:
        """Work out the texts that are open, which is slow for a large one."""
        for index in self._unhidden():
            if not self.is_shut(index):
                self.text(index)

    def is_excerpt(self, index: int) -> bool:
        fold = self.folds[index]
        return self._overview and self.can_fold(index) and not fold.shut and fold.key not in self._toggled

    def can_fold(self, index: int) -> bool:
        fold = self.folds[index]
        has_children = index + 1 < len(self.folds) and self.folds[index + 1].depth > fold.depth
        return bool(fold.key and fold.title and (fold.body or has_children))

    def is_shut(self, index: int) -> bool:
        return self.can_fold(index) and self._toggled.get(self.folds[index].key, self.folds[index].shut)

    def set_shut(self, index: int, shut: bool) -> None:
        if self.can_fold(index):
            self._toggled[self.folds[index].key] = shut

    def lineage(self, index: int) -> Iterator[int]:
        """A fold, and then each one that holds it."""
        depth = self.folds[index].depth + 1
        for above in range(index, -1, -1):
            if self.folds[above].depth < depth:
                yield above
                if not (depth := self.folds[above].depth):
                    return

    def extent(self, index: int) -> range:
        """A fold and those inside it."""
        following = range(index + 1, len(self.folds))
        return range(
            index, next((i for i in following if self.folds[i].depth <= self.folds[index].depth), len(self.folds))
        )

    def rows(self, width: int, height: int) -> Iterator[Row]:
        for index in self._unhidden():
            if self.folds[index].title:
                yield Row(index, TITLE)
            if self.is_shut(index):
                continue
            body = self._body(index, width)
            if self.is_excerpt(index):
                yield from islice(body, max(_SHORTEST_EXCERPT, height - len(self.folds) - 1))
                rest = list(islice(body, 2))
                yield from [rest[0]._replace(end=rest[0].start, more=True)] if rest[1:] else rest
            else:
                yield from body

    def _unhidden(self) -> Iterator[int]:
        index = 0
        while index < len(self.folds):
            yield index
            index = self.extent(index).stop if self.is_shut(index) else index + 1

    def _body(self, index: int, width: int) -> Iterator[Row]:
        text, room, start = self.text(index), width - self._indent(self.folds[index]), 0
        while text and start <= len(text):
            end = text.find("\n", start)
            end = len(text) if end < 0 else end
            for first, last in wrap(text, start, end, room):
                yield Row(index, first, last, start, end)
            start = end + 1

    def spans(self, row: Row, width: int, pattern: re.Pattern[str] | None) -> list[Span]:
        fold = self.folds[row.fold]
        if row.start == TITLE:
            arrow = ("▸ " if self.is_shut(row.fold) else "▾ ") if self.can_fold(row.fold) else "  " * bool(fold.depth)
            indent = "  " * (fold.depth - (not fold.key and fold.depth > 0))
            spans = spread([(indent + arrow, "dim"), *fold.title], [(fold.note, "dim")], width)
            found = pattern.finditer("".join(text for text, _ in spans)) if pattern else ()
            return marked(spans, [(*match.span(), "found") for match in found])
        text = self.text(row.fold)
        if row.more:
            rest = units.plural(text.count("\n", row.start) + 1, "more line")
            return spread([(f"{' ' * self._indent(fold)}⋯ {rest}", "dim")], [("enter unfolds", "faint")], width)
        marks = syntax.marks_in(fold.syntax, text, row.line_start, row.line_end, row.start, row.end)
        marks += found_in(pattern, text, row.start, row.end)
        return [(" " * self._indent(fold), ""), *marked([(text[row.start : row.end], fold.tone)], marks)]

    def locate(self, place: Place, *patterns: re.Pattern[str] | None) -> tuple[int, int] | None:
        """The fold and offset that show `place`, or the nearest match after it of the first pattern that has one."""
        item = (place.section, place.index)
        same = [(i, f.place) for i, f in enumerate(self.folds) if f.place and (f.place.section, f.place.index) == item]
        before = [(i, at) for i, at in same if (at.part, at.offset) <= (place.part, place.offset)] or same[:1]
        if not before:
            return None
        nearest = [index for index, at in before if at == before[-1][1]]
        offset = max(0, place.offset - before[-1][1].offset)
        offset = len(showable(self.folds[nearest[0]].text[:offset]))
        for pattern, index in product(filter(None, patterns), nearest):
            text = self.text(index)
            found = pattern.finditer(text, max(0, offset - _LONGEST_CONTEXT))
            if match := next((m for m in found if m.start(pattern.groups) >= offset), None) or pattern.search(text):
                return index, match.start(pattern.groups)
        return nearest[0], offset or TITLE

    def plain(self, indexes: range) -> str:
        """The text as the log has it. One fold's is its body alone."""
        folds = [self.folds[index] for index in indexes]
        if len(folds) == 1 and folds[0].body:
            return folds[0].text
        pieces = (piece for fold in folds for piece in ("".join(text for text, _ in fold.title), fold.text))
        return "\n".join(filter(None, pieces))

    @staticmethod
    def _indent(fold: Fold) -> int:
        return 2 * (fold.depth + bool(fold.title))
