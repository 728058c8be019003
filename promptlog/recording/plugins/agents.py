"""The agents that have a plugin. To add one, write its shim, its Events and its Plugin, and list it here."""

from promptlog.recording.plugins.openclaw import OpenClawPlugin
from promptlog.recording.plugins.opencode import OpenCodePlugin
from promptlog.recording.plugins.plugin import Plugin

PLUGINS: dict[str, type[Plugin]] = {plugin.agent: plugin for plugin in (OpenCodePlugin, OpenClawPlugin)}
