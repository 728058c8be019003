"""The styles behind the tones of a document, in the current theme."""

from collections.abc import Mapping
from functools import lru_cache

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

Palette = Mapping[str, Style]


def palette_of(theme: Theme) -> Palette:
    roles = (theme.primary, theme.secondary, theme.accent, theme.success, theme.warning, theme.error)
    background = theme.background or ("#121212" if theme.dark else "#efefef")
    foreground = theme.foreground or ("#e0e0e0" if theme.dark else "#202020")
    return _palette(background, foreground, *(role or theme.primary for role in roles))


@lru_cache(maxsize=4)
def _palette(*colours: str) -> Palette:
    paper, ink, primary, secondary, accent, good, warn, bad = map(Color.parse, colours)
    # A terminal's own colours have no known values to mix.
    ansi = paper.ansi is not None or primary.ansi is not None

    def text(colour: Color, bold: bool = False) -> Style:
        return Style(color=(colour if ansi else colour.blend(ink, 0.15)).rich_color, bold=bold or None)

    def wash(colour: Color, strength: float, plain: Style) -> Style:
        return plain if ansi else Style(bgcolor=paper.blend(colour, strength).rich_color)

    dim = Style(dim=True) if ansi else Style(color=paper.blend(ink, 0.62).rich_color)
    return {
        "": Style(),
        "strong": Style(bold=True),
        "dim": dim,
        "faint": dim if ansi else Style(color=paper.blend(ink, 0.35).rich_color),
        "accent": text(accent),
        "good": text(good),
        "warn": text(warn),
        "bad": text(bad),
        "user": text(secondary, bold=True),
        "assistant": text(primary, bold=True),
        "tool": text(accent),
        "system": dim + Style(bold=True),
        "key": text(secondary),
        "tag": text(primary),
        "cursor": wash(primary, 0.28, Style(reverse=True)),
        "cursor-blurred": wash(ink, 0.10, Style(bold=True)),
        "selection": wash(secondary, 0.45, Style(reverse=True)),
        "found": text(warn, bold=True) + Style(reverse=True),
        "tab": text(primary, bold=True) + Style(reverse=True),
        "band": wash(ink, 0.07, Style()),
        "removed": wash(bad, 0.14, text(bad)),
        "added": wash(good, 0.14, text(good)),
        # Underlined too, so that the words stand out without colour.
        "removed-word": wash(bad, 0.42, Style(reverse=True)) + Style(bold=True, underline=True),
        "added-word": wash(good, 0.38, Style(reverse=True)) + Style(bold=True, underline=True),
    }
