"""Not written yet: opens nothing."""

from pathlib import Path

from promptlog.sources.timeline import Source


def opens(path: Path, first: bytes) -> Source | None:
    return None
