"""How long work is reported: to a person's terminal, or to no one."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol


class Progress(Protocol):
    def advance(self, amount: int = 1) -> None: ...


Meter = Callable[[str, int], AbstractContextManager[Progress]]
"""Given a label and the amount of work."""


class _Unseen:
    def advance(self, amount: int = 1) -> None:
        return


def no_meter(label: str, total: int) -> AbstractContextManager[Progress]:
    return nullcontext(_Unseen())
