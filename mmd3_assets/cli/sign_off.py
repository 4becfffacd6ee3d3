"""`mmd3 sign-off`."""

import sys
from datetime import date, datetime
from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.errors import InputError

_DAY = "%Y-%m-%d"


def sign_off(
    by: Annotated[
        str, typer.Option(metavar="NAME", help="The person who takes the decision.")
    ] = "",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it may ship all the same.")] = "",
    expires: Annotated[
        datetime | None,
        typer.Option(formats=[_DAY], metavar="YYYY-MM-DD", help="Its last day."),
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="A model that the gate sent to review.")
    ] = "",
    audit: Annotated[
        str,
        typer.Option(
            metavar="DIR|NAME", help="In place of a model: an audit's folder, or an [audits.NAME]."
        ),
    ] = "",
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    min_score: options.MinScore = None,
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    columns: options.Columns = None,
    encoding: options.Encoding = "",
) -> None:
    """Accept a review, for these exact results and until a date. It asks for what is left out."""
    from mmd3_assets.cli.signing import sign_audit, sign_model
    from mmd3_assets.console import say
    from mmd3_assets.gate.signoffs import Signature
    from mmd3_assets.home.opening import open_runner
    from mmd3_assets.runner.verdicts import PolicyFlags

    flags = PolicyFlags(baseline, margin, min_score)
    if bool(model) == bool(audit):
        raise InputError("Say what to sign off, with either --model NAME or --audit DIR.")
    by = by or _ask("--by", "Who takes the decision")
    reason = reason or _ask("--reason", "Why it may ship all the same")
    last_day = expires or _day(_ask("--expires", "Its last day (YYYY-MM-DD)"))
    signature = Signature(by, reason, last_day.date(), date.today())
    if audit and flags.given:
        raise InputError(f"An audit is signed as it last ran. Give {flags} to `mmd3 audit` first.")
    if audit:
        name = sign_audit(audit, signature, home)
    else:
        with open_runner(home, corpus, suite, columns, encoding=encoding) as runner:
            name = sign_model(runner, model, signature, flags)
    say(f"{name} is signed off until {signature.expires}, for these results under this policy.")


def _ask(flag: str, question: str) -> str:
    print(f"{question}: ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip()
    if not answer:
        raise InputError(f"A sign-off needs {flag}, as a flag or as an answer.")
    return answer


def _day(text: str) -> datetime:
    try:
        return datetime.strptime(text, _DAY)
    except ValueError:
        raise InputError(f"{text!r} is not a date such as {date.today()}.") from None
