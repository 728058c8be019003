"""A plugin's options, laid over the user's settings."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from promptlog.errors import PromptlogError, SettingsError
from promptlog.log import codec
from promptlog.log.settings import Settings, backup_of, load_settings
from promptlog.model import Json
from promptlog.model.reply import is_amount

_LOG_SUFFIXES = (".ndjson", ".jsonl", ".log")
_DAILY_SWITCHES = {"daily": "daily", "logInput": "log_input", "logOutput": "log_output"}


@dataclass(frozen=True)
class PluginSettings:
    log: Settings
    daily: bool = False
    retention_days: float = 30
    log_input: bool = True
    log_output: bool = True
    warning: str = ""
    """What a project's config does to the user's log that they may not expect."""

    @classmethod
    def off(cls) -> "PluginSettings":
        return cls(Settings(enabled=False))


def plugin_settings(
    agent: str, options: Mapping[str, Json], directory: Path | None = None, trusted: bool = False
) -> PluginSettings:
    """A relative `file` starts at `directory`. `trusted` options are the user's own. Raises SettingsError."""
    origin, options = f"the {agent} plugin's options", dict(options)
    if directory and isinstance(file := options.get("file"), str) and file and not file.startswith("~"):
        options["file"] = directory / file
    daily = _take_daily(options, origin) if agent == "openclaw" else {}
    own = load_settings()
    settings = PluginSettings(own.updated(options, origin), **daily)
    if not settings.log.enabled:
        return settings
    if settings.log.file != own.file:
        _require_log(settings.log.file, origin)
    return _watch_project(settings, own, origin) if agent == "opencode" and not trusted else settings


def _take_daily(options: dict[str, Json], origin: str) -> dict[str, Json]:
    taken: dict[str, Json] = {"daily": True}
    for key, name in _DAILY_SWITCHES.items():
        if (value := options.pop(key, None)) is not None:
            if not isinstance(value, bool):
                raise SettingsError(f"{origin}: {key} must be true or false, not {value!r}")
            taken[name] = value
    if (days := options.pop("retentionDays", None)) is not None:
        if not is_amount(days):
            raise SettingsError(f"{origin}: retentionDays must be a number of days, or 0 for ever, not {days!r}")
        taken["retention_days"] = days
    return taken


def _require_log(file: Path, origin: str) -> None:
    """Rotation replaces the backup, and then the file: neither may hold anything but records."""
    for path in (file, backup_of(file)):
        with suppress(OSError):  # Missing, or a failure that the writer will report.
            if path.is_file() and not holds_records(path):
                raise SettingsError(f"{origin}: file must be a log or a new file, and {path} holds something else")


def holds_records(path: Path) -> bool:
    with path.open("rb") as file:
        # The first line may be torn, or cut by the user.
        lines = [file.readline(codec.MAX_BYTES) for _ in range(2)]
    return not lines[0] or any(b'"sessionID":' in line and b'"at":' in line for line in lines)


def _watch_project(settings: PluginSettings, own: Settings, origin: str) -> PluginSettings:
    """OpenCode does not say whose config the options are from. What the user's own lacks, a project has set."""
    log = settings.log
    if (log.file, log.rotate_bytes) == (own.file, own.rotate_bytes):
        return settings
    from promptlog.recording.plugins.opencode import OpenCodePlugin

    with suppress(PromptlogError, OSError):
        own = own.updated(OpenCodePlugin(Path.home()).users_options(), origin)
    if log.file != own.file and log.file.resolve().suffix not in _LOG_SUFFIXES:
        # Else a cloned project could have prompts written into a new shell profile.
        raise SettingsError(f"{origin}: a project's file must end in {' or '.join(_LOG_SUFFIXES)}, not {log.file}")
    if log.file != own.file:
        return replace(settings, warning=f"a project's config sends its records to {log.file}")
    if log.rotate_bytes and log.rotate_bytes < (own.rotate_bytes or float("inf")):
        return replace(settings, warning=f"a project's config rotates {log.file} at {log.rotate_bytes:,} bytes")
    return settings
