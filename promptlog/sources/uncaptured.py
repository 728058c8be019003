"""The sessions of OpenCode's history that the open logs do not hold."""

from collections.abc import Sequence
from pathlib import Path

from promptlog.log.records import Damage, Record
from promptlog.log.scanner import Advance
from promptlog.sources.history import open_history
from promptlog.sources.timeline import Source


class Uncaptured:
    """A Source. It must come after the logs, so that they are refreshed first."""

    def __init__(self, logs: Sequence[Source]) -> None:
        self._logs = logs
        self._seen: list[list[Record]] = []
        self._captured: set[str] = set()
        self._history = open_history(lambda session_id: session_id in self._captured)
        self.path = self._history.path
        self.damage: list[Damage] = []

    @property
    def paths(self) -> list[Path]:
        return self._history.paths

    @property
    def records(self) -> list[Record]:
        return self._history.records

    def refresh(self, advance: Advance) -> bool:
        if (records := [log.records for log in self._logs]) != self._seen:
            self._seen = records
            self._captured = {record.who.session_id for batch in records for record in batch}
        return self._history.refresh(advance)
