"""Writes the demo log: `python -m tests.make_demo`. Its agent, project, token counts and key are all made up."""

from datetime import timedelta

from promptlog.demo import DEMO_LOG
from promptlog.protocols import parse_reply
from tests.support.traffic import START, Agent, dump, image, instructions, skill_entries, tool

PROMPT = """You are a coding agent that works in the user's repository. Finish the task, then say briefly what you did.

# How to work
- Read a file before you change it, and keep to the style that you find there.
- Make the smallest change that solves the problem. Do not reformat code that you did not touch.
- Run the tests with `shell` after each change. If one fails, fix the cause and not the test.
- Hand a wide search to a subagent, so that its output does not fill your context.

# Skills
A skill is a page of instructions for one kind of job. When a task matches a skill's description, load it with the \
`skill` tool before you start, and follow it.

# Care
- Ask before anything that cannot be undone: deleting data, pushing, publishing.
- Never print a credential, and never write one to a file."""
RULES = """# Shop
- Money is `Decimal`, never `float`. Round half up, once, at the end.
- Prices are shown as `12,50 €` or `¥1,250`; see `src/format.py`.
- Every bug fix comes with a test that fails without it.
- Public functions have type annotations.
- The changelog gets one line for each change that a customer can see.
"""
FILES = {
    "/home/demo/.config/opencode/AGENTS.md": "# Everywhere\n- Answer briefly.\n",
    "/home/demo/shop/AGENTS.md": RULES,
}
SKILLS = {
    "handoff": "Write a note that lets the next session carry on.",
    "migrate": "Write and check a database migration.",
    "release": "Cut a release: version, changelog, tag.",
    "review": "Review a diff for bugs before it is merged.",
}
TOOLS = [
    tool("read", "Read a file, with line numbers. Long files are cut at 2,000 lines.", path="string", offset="integer"),
    tool(
        "edit",
        "Replace one exact piece of text in a file that you have read.",
        path="string",
        old="string",
        new="string",
    ),
    tool("grep", "Search the project's files with a regular expression.", pattern="string"),
    tool("shell", "Run a command in the project's folder, and return its output.", command="string"),
    tool("skill", "Load a skill by its id.", id="string"),
    tool("subagent", "Give a task to another agent, and wait for its answer.", agent="string", prompt="string"),
    tool("tracker_search", "Search tickets by text, label, owner or state, newest first.", query="string"),
    tool("tracker_comment", "Add a comment, in Markdown, to a ticket.", ticket="integer", text="string"),
    tool("tracker_close", "Close a ticket, with the reason and the commit that fixed it.", ticket="integer"),
]
CART = """from decimal import Decimal

def total(items: list[Item], vat: float = 0.19) -> float:
    net = sum(round(item.price * item.quantity, 2) for item in items)
    return round(net * (1 + vat), 2)
"""
TESTS = "\n".join(f"tests/test_cart.py::test_total[{cents} cents] PASSED" for cents in range(5, 300, 5))


def numbered(text):
    return "\n".join(f"{number}: {line}" for number, line in enumerate(text.splitlines(), 1))


class Demo(Agent):
    """Replies in its protocol, with a cache that behaves like a real one."""

    cached = 0

    def step(self, text="", call=None, *, kind="context", kept=1.0, after=6, took=2400, **result):
        size = len(dump(self.body()).replace("A" * 64, "")) * 10 // 36
        read = int(min(self.cached, size) * kept)
        self.cached = size if kind == "context" else self.cached
        name, arguments = call or (None, {})
        call_id = f"call_{self.calls + 1}"
        output = 12 + len(text + dump(arguments)) // 4
        if self.protocol == "anthropic":
            content = [{"type": "text", "text": text}] * bool(text)
            content += [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}] * bool(call)
            counts = {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": size - read}
            reply = {"content": content, "stop_reason": "tool_use" if call else "end_turn"}
            reply["usage"] = {**counts, "output_tokens": output}
        else:
            calls = [{"id": call_id, "function": {"name": name, "arguments": dump(arguments)}}] * bool(call)
            choice = {
                "message": {"content": text, "tool_calls": calls},
                "finish_reason": "tool_calls" if call else "stop",
            }
            usage = {
                "prompt_tokens": size,
                "completion_tokens": output,
                "prompt_tokens_details": {"cached_tokens": read},
            }
            reply = {"choices": [choice], "usage": usage}
        self.send(
            kind,
            after=after,
            reply=dump(reply),
            usage=parse_reply(dump(reply)).usage,
            duration_ms=took,
            first_byte_ms=took // 4,
        )
        if call:
            self.call(name, result.get("result"), error=result.get("error", False), say=text, **arguments)
        elif kind == "context":
            self.add("assistant", text)


def start(log, protocol, session, title, **about):
    system = [PROMPT, instructions(SKILLS, FILES)]
    return Demo(log, protocol, session, system=system, tools=list(TOOLS), title=title, **about)


def release(log):
    agent = start(log, "chat", "ses_demo_release", "Cut the 2.4 release", at=START - timedelta(hours=4, minutes=50))
    agent.user("Cut the 2.4 release.")
    agent.step(
        "", ("skill", {"id": "release"}), result='<skill_content name="release">\n1. Test. 2. Tag.\n</skill_content>'
    )
    agent.step("", ("shell", {"command": "pytest -v"}), result=TESTS, took=1300)
    agent.user("Write a summary of the work so far.").step("Tests pass. Next: migrate, then tag.", kind="compaction")
    agent.compact("Cutting 2.4. Tests pass. Next: migrate, then tag.")
    failure = "Unable to load skill migrate: SKILL.md has no closing ---"
    agent.step("", ("skill", {"id": "migrate"}), result=failure, error=True, kept=0.5)
    key = "ghp_" + "x7Kq2mVd9RbT4nLw8ZcF" + "3hJy6PsG1uEa5XoN"
    agent.step("", ("read", {"path": ".env"}), result=f"1: GITHUB_TOKEN={key}", took=1100)
    agent.step("Tagging.", ("shell", {"command": "git tag v2.4"}))
    error = {"error": {"message": "An assistant message with 'tool_calls' must be followed by tool messages."}}
    for text in ("Stop, wait for CI first.", "Hello?"):
        agent.user(text).send(status=400, reply=dump(error), duration_ms=180, after=20)


def cart(log):
    agent = start(log, "anthropic", "ses_demo_cart", "Fix cart rounding")
    agent.user("The cart total is a cent off; see the screenshot. Fix it.", image("iVBORw0KGgo" + "A" * 2037))
    system, tools, messages = agent.system, agent.tools, agent.messages
    agent.system, agent.tools, agent.messages = ["Write a short title for this conversation."], [], []
    agent.user("The cart total is a cent off.").step("Fix cart rounding", kind="title", took=600)
    agent.system, agent.tools, agent.messages = system, tools, messages

    agent.step("I'll read the cart first.", ("read", {"path": "src/cart.py"}), result=numbered(CART), after=1)
    found = "Two callers: checkout.py and refund.py."
    answer = f'<subagent sessionID="ses_demo_explore" state="completed">\n{found}\n</subagent>'
    agent.step(
        "It rounds each line, as a float.", ("subagent", {"agent": "explore", "prompt": "Find callers"}), result=answer
    )
    agent.clock = explore(log, agent.clock, found)

    change = {"path": "src/cart.py", "old": "round(item.price * item.quantity, 2)", "new": "item.price * item.quantity"}
    agent.step("Rounding once, at the end.", ("edit", change), result="Edited src/cart.py", took=3900)
    agent.tools = [*TOOLS[6:], *TOOLS[:6]]
    agent.step("", ("shell", {"command": "pytest -v"}), result=TESTS, kept=0, took=5200)
    agent.step(
        "", ("skill", {"id": "review"}), result='<skill_content name="review">\nCheck each caller.\n</skill_content>'
    )
    agent.step("Fixed: `total()` now rounds once, in `Decimal`. All 59 tests pass.")

    agent.update(
        "New skills are available in addition to those previously listed:\n"
        + skill_entries(deploy="Deploy the shop to staging.")
        + "\nThe following skill IDs are no longer available and must not be used: handoff."
    )
    agent.user("Thanks. Now write the handoff note.").step(
        "I have no handoff skill. Shall I write a plain note?", after=40
    )
    agent.user("Yes, a plain one.").step("Done: see NOTES.md.", kept=0, after=740, took=4100)
    rules = RULES.replace("Round half up, once, at the end.", "Round half to even, once, at the end. ")
    agent.system = [PROMPT, instructions(SKILLS, {**FILES, "/home/demo/shop/AGENTS.md": rules})]
    agent.user("Does the fix follow our rounding rule?").step(
        "No: it rounds half up. I'll change it.", kept=0.2, after=30
    )


def explore(log, clock, found):
    system = ["You find things in a repository, and change nothing.", instructions(files=FILES)]
    about = {"agent": "explore", "parent_id": "ses_demo_cart", "title": "Find callers of total()", "at": clock}
    agent = Demo(log, "anthropic", "ses_demo_explore", system=system, tools=[TOOLS[0], TOOLS[2]], **about)
    agent.user("You are a subagent spawned by another session.\nFind every caller of total().")
    agent.step("", ("grep", {"pattern": r"total\("}), result="src/checkout.py:31\nsrc/refund.py:12", after=3, took=900)
    agent.step(found, after=2, took=800)
    return agent.clock


def write_demo(log):
    release(log)
    cart(log)
    log.with_name(f".{log.name}.lock").unlink(missing_ok=True)


if __name__ == "__main__":
    DEMO_LOG.unlink(missing_ok=True)
    write_demo(DEMO_LOG)
    DEMO_LOG.chmod(0o644)
