"""OpenCode's own history: what was said in each session, which is not what was sent to a model."""

from collections.abc import Callable
from pathlib import Path

from promptlog.sources.timeline import Source


def open_history(skip: Callable[[str], bool] = lambda session_id: False, path: Path | None = None) -> Source:
    """Each session that `skip` does not name. Without a path, those of the user's OpenCode."""
    # Every command imports this module, and few need SQLite.
    from promptlog.sources.history.database import default_database
    from promptlog.sources.history.source import History

    return History(path or default_database(), skip)


def opens(path: Path, first: bytes) -> Source | None:
    return open_history(path=path) if first.startswith(b"SQLite format 3\0") else None
