from pathlib import Path

import click

from promptlog.analysis.explain import Explanation
from promptlog.cli.options import assembled_option, json_option, log_options, pick, pricer, read_logs, session_option
from promptlog.cli.output import print_folds, print_json
from promptlog.model import View
from promptlog.present.explain import chart_folds, explain_folds, explain_json
from promptlog.present.folds import line, paragraph
from promptlog.present.listing import describe


@click.command()
@click.argument("ref", default="last")
@assembled_option
@session_option
@log_options
@json_option
def explain(ref: str, view: View | None, session: str | None, logs: list[Path], as_json: bool) -> None:
    """Say what is wrong with a request, what changed, where the cache broke and what fills the context.

    REF is `last` unless given. Estimates are marked ~.
    """
    timeline = read_logs(logs)
    request = pick(timeline, ref, session, view)
    if request.understood(view).view != request.shown(view)[0].view:
        view = "assembled"
    explanation = Explanation(timeline, request, pricer(), view)
    if as_json:
        print_json(explain_json(explanation))
    else:
        print_folds([paragraph(describe(request)), line(), *explain_folds(explanation), *chart_folds(explanation)])
