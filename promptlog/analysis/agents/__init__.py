"""How each agent lays out its prompts. To add an agent, write its module and list it in DIALECTS."""

from promptlog.analysis.agents import claude_code, codex, gemini_cli, openclaw, opencode, xml_skills

DIALECTS = (
    opencode.DIALECT,
    claude_code.DIALECT,
    codex.DIALECT,
    gemini_cli.DIALECT,
    openclaw.DIALECT,
    xml_skills.DIALECT,
)
SUMMARY_OPENINGS = tuple(opening for dialect in DIALECTS for opening in dialect.summary_openings)
