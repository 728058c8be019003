"""Writes the generated end of two pages of the manual: `python -m tests.make_docs`."""

from pathlib import Path

import click

from promptlog.cli import cli
from promptlog_tui.keymap import help_sections
from promptlog_tui.screens.diff import DiffScreen

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- generated -->\n"


def helps(group, parent):
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from helps(command, context)
        else:
            title = context.command_path.removeprefix("promptlog ")
            yield f"\n## {title}\n\n```text\n{command.get_help(context)}\n```\n"


def commands():
    return "".join(helps(cli, click.Context(cli, info_name="promptlog", terminal_width=110, **cli.context_settings)))


def keys():
    return "".join(
        f"\n| {title} | |\n|---|---|\n" + "".join(f"| `{key}` | {text} |\n" for key, text in rows)
        for title, rows in help_sections(DiffScreen.BINDINGS).items()
    )


def pages():
    for name, generate in (("commands.md", commands), ("browser.md", keys)):
        yield DOCS / name, (DOCS / name).read_text("utf-8").partition(MARK)[0] + MARK + generate()


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, "utf-8")
