"""A small run of an agent with a subagent, and ways to look at what was made of it."""

import json

from markdown_it import MarkdownIt

from tests.support.secrets import GITHUB
from tests.support.traffic import Agent


def said(text="", *tools, reasoning=""):
    """A whole Chat Completions reply."""
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in tools]
    return json.dumps({"choices": [{"message": {"content": text, "reasoning": reasoning, "tool_calls": calls}}]})


def usage(given=1200, output=50, read=900, written=100):
    return {"input": given, "output": output, "cacheRead": read, "cacheWrite": written}


def shop_run(log, project):
    """Two prompts in `ses_main`. The first hands a search to `ses_sub`, and reads a secret."""
    main = Agent(log, "chat", directory=project).user("Fix the rounding")
    main.send("title", reply=said("Rounding"), usage=usage())
    main.send(reply=said("I will delegate.\nNow.", "subagent", reasoning="Floats, surely."), usage=usage())
    sub = Agent(log, "chat", "ses_sub", agent="explore", parent_id="ses_main", directory=project, at=main.clock)
    sub.user("You are a subagent spawned by another session.\nFind total").send(
        after=2, reply=said("Two."), usage=usage()
    )
    main.call("read", f"GITHUB_TOKEN={GITHUB}").send(reply=said(f"Your token is {GITHUB}"), usage=usage())
    main.add("assistant", "Done.").user("Thanks").send(reply=said("", "read"), usage=usage())
    return main


def texts_in(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in folder.rglob("*") if file.is_file()
    }


def structure(markdown):
    """What a Markdown parser finds besides text."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    text = {"paragraph_open", "paragraph_close", "inline", "code_block", "text", "softbreak"}
    return [(token.type, token.tag) for token in (*tokens, *inline) if token.type not in text]
