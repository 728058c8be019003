"""Stdout is data; notices and progress go to stderr."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Self, TypeVar

import click

from promptlog.log import codec
from promptlog.model import Json
from promptlog.present.safe import printable, printable_json

_Item = TypeVar("_Item")


def notice(message: str) -> None:
    click.echo(f"promptlog: {printable(message)}", err=True)


def print_json(value: Json, pretty: bool = True) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(codec.to_bytes(printable_json(codec.encode(value, pretty=pretty)) + "\n"))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Iterable[str] = ()) -> None:
    """Cells must be printable lines. Columns that no row fills are left out; the last is never padded."""
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    fields = [
        f"{{{index}:{'>' if name in right else '<'}{max(width, len(name))}}}"
        for index, (name, width) in enumerate(zip(header, widths, strict=True))
        if width
    ]
    line = "  ".join(fields).format
    click.secho(line(*header).rstrip(), bold=True)
    sys.stdout.write("".join(line(*row).rstrip() + "\n" for row in rows))


class Progress:
    """A bar on a terminal's stderr, shown once the work has taken half a second."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, max(total, 1), 0
        self._due = time.monotonic() + 0.5 if sys.stderr.isatty() else float("inf")
        self._shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if time.monotonic() >= self._due:
            share = min(1.0, self._done / self._total)
            sys.stderr.write(f"\r{self._label} {'━' * round(share * 30):─<30} {share:4.0%}")
            sys.stderr.flush()
            self._due, self._shown = time.monotonic() + 0.1, True

    def clear(self) -> None:
        if self._shown:
            sys.stderr.write("\r" + " " * (len(self._label) + 36) + "\r")
            sys.stderr.flush()
            self._shown = False


def with_progress(label: str, items: Sequence[_Item]) -> Iterator[_Item]:
    with Progress(label, len(items)) as progress:
        for item in items:
            yield item
            progress.advance()
