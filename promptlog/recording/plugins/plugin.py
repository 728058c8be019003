"""What every agent's plugin offers to the commands."""

import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from promptlog.model import Json
from promptlog.recording.plugins.config import Config
from promptlog.recording.plugins.folder import Folder
from promptlog.recording.plugins.options import PluginSettings, plugin_settings


@dataclass(frozen=True)
class Entry:
    """The plugin as the agent's config has it."""

    config: Path
    options: Mapping[str, Json]
    obstacles: tuple[tuple[str, str], ...]
    """Each thing in the config that silences it, and what to do about it."""
    project: Path
    """Where the agent works."""


class Plugin(ABC):
    agent: ClassVar[str]
    """The agent's command."""
    title: ClassVar[str]
    options: ClassVar[tuple[str, ...]]
    """Those that `install` can set."""
    restart: ClassVar[str]
    """What makes a running agent load it."""
    permission: ClassVar[tuple[tuple[str, ...], str] | None] = None
    """A switch in the agent's config that needs the user's consent, and what it means."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.folder = Folder(self.agent)

    @abstractmethod
    def entry(self) -> Entry | None:
        """The one in force in `directory`."""

    @abstractmethod
    def added(self, options: Mapping[str, Json], project: bool) -> tuple[Config, Mapping[str, Json]]:
        """The config with the plugin in it, not yet saved, and all the options that it has there."""

    @abstractmethod
    def fill(self) -> None:
        """Write the plugin's folder."""

    @abstractmethod
    def removed(self, project: bool) -> Iterator[Config]:
        """Each config that had the plugin, without it and not yet saved."""

    def settings(self, options: Mapping[str, Json], trusted: bool = False) -> PluginSettings:
        """What the bridge will make of these options. Raises SettingsError."""
        return plugin_settings(self.agent, options, self.directory, trusted)

    def version_problem(self, version: str) -> str:
        return ""

    def version(self) -> str | None:
        """None if the agent is not on PATH."""
        if not (program := shutil.which(self.agent)):
            return None
        try:
            done = subprocess.run([program, "--version"], input=b"", capture_output=True, timeout=20, check=False)
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return done.stdout.decode(errors="replace").strip().partition("\n")[0]
