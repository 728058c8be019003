"""The sessions of one project, from OpenCode's history and from the log. One that is in both comes from the history."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from promptlog.errors import NoSuchRequest, PromptlogError, Unreadable
from promptlog.present.units import plural
from promptlog.recall.logged import LoggedSession
from promptlog.recall.past import PastSession
from promptlog.recall.progress import Meter
from promptlog.recall.scope import Project
from promptlog.recall.stored import StoredSession
from promptlog.sources import open_timeline
from promptlog.sources.history.database import default_database, open_database
from promptlog.sources.history.source import History
from promptlog.sources.timeline import Timeline


@dataclass(frozen=True)
class Shelf:
    """What one call can see."""

    directory: Path
    sessions: dict[str, PastSession]
    warnings: list[str]
    """Why there may be more."""

    def find(self, session_id: str) -> PastSession:
        if session_id not in self.sessions:
            # Without the id, the answer is the same to the letter for another project's session.
            raise NoSuchRequest("; ".join(["there is no such session in this project", *self.warnings]))
        return self.sessions[session_id]

    def newest(self, by: str = "updated") -> list[PastSession]:
        return sorted(self.sessions.values(), key=lambda session: getattr(session, by), reverse=True)


class Library:
    def __init__(self, directory: Path, logs: Sequence[Path], meter: Meter) -> None:
        self._project = Project(directory)
        self._logs = logs
        self._meter = meter
        self._databases = [default_database()]
        self._timeline: Timeline | None = None
        self._logged: dict[str, tuple[object, LoggedSession | None]] = {}

    @contextmanager
    def open(self) -> Iterator[Shelf]:
        failures: list[str] = []
        sessions: dict[str, PastSession] = {}
        try:
            damaged = self._refresh_log()
            sessions.update((key, session) for key, (_, session) in self._logged.items() if session)
        except PromptlogError as error:
            damaged = 0
            failures.append(str(error))
        with ExitStack() as stack:
            for path in filter(Path.exists, self._databases):
                try:
                    self._add_history(path, sessions, stack)
                except Unreadable as error:
                    failures.append(str(error))
            if failures and not sessions:
                raise Unreadable("; ".join(failures))
            skipped = [f"{plural(damaged, 'damaged line')} of the log could not be read"] if damaged else []
            yield Shelf(self._project.directory, sessions, failures + skipped)

    def _add_history(self, path: Path, sessions: dict[str, PastSession], stack: ExitStack) -> None:
        with ExitStack() as trial:
            database = trial.enter_context(open_database(path))
            rows = database.sessions()
            stack.push(trial.pop_all())
        for row in rows:
            if self._project.holds(row.directory, row.subpath):
                sessions[row.id] = StoredSession(row, database)
            else:  # It may have moved since it was logged.
                sessions.pop(row.id, None)

    def _refresh_log(self) -> int:
        """Returns how many lines are damaged."""
        if self._timeline is None:
            sources = open_timeline(self._logs).sources
            self._databases = [source.path for source in sources if isinstance(source, History)] or self._databases
            self._timeline = Timeline([source for source in sources if not isinstance(source, History)])
        timeline = self._timeline
        with self._meter("Reading", timeline.size) as progress:
            changed = timeline.refresh(progress.advance)
        if changed:
            known, self._logged = self._logged, {}
            for key, session in timeline.sessions.items():
                state = (session, sum(len(request.records) for request in session.requests))
                same = key in known and known[key][0] == state
                self._logged[key] = known[key] if same else (state, LoggedSession.within(self._project, session))
        return len(timeline.damage)
