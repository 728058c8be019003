"""Claiming the whole of a text that an agent put among a user's, so that nothing it quotes is read as a list."""

from collections.abc import Iterable, Iterator

from promptlog.analysis.agents.dialect import Section


def with_context(text: str, name: str, sections: Iterable[Section] = ()) -> Iterator[Section]:
    """`sections`, in order, and all that lies between them as context called `name`."""
    position = 0
    for section in sections:
        if text[position : section.start].strip():
            yield Section("context", name, position, section.start)
        yield section
        position = section.end
    if text[position:].strip():
        yield Section("context", name, position, len(text))
