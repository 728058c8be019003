"""A line to type in."""

from textual.reactive import reactive
from textual.widgets import Input


class Field(Input):
    cursor_blink = reactive(False, init=False)  # Blinking would keep an idle browser painting.
