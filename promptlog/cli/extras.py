"""Commands that need an extra, and how this installation gets it."""

import json
from importlib.util import find_spec

from promptlog.errors import PromptlogError


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise PromptlogError(f"this command needs the {extra} extra; {_how_to_add(extra)}")


def _how_to_add(extra: str) -> str:
    """Never by its name alone: that is someone else's package on PyPI."""
    from importlib.metadata import distributions

    recorded = (found.read_text("direct_url.json") for found in distributions(name="promptlog"))
    origin = json.loads(next(recorded, None) or "{}")
    if vcs := origin.get("vcs_info"):
        return f'run: pip install "promptlog[{extra}] @ {vcs["vcs"]}+{origin["url"]}@{vcs["commit_id"]}"'
    if "archive_info" in origin:
        return f'run: pip install "promptlog[{extra}] @ {origin["url"]}"'
    return f'in promptlog\'s checkout, run: pip install ".[{extra}]"'
