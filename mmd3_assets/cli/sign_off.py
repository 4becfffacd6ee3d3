"""`mmd3 sign-off`."""

from datetime import date, datetime
from typing import Annotated

import typer

from mmd3_assets.cli.common import options


def sign_off(
    model: Annotated[
        str, typer.Option(metavar="NAME", help="A model that the gate sent to review.")
    ],
    by: Annotated[str, typer.Option(metavar="NAME", help="The person who takes the decision.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it may ship all the same.")],
    expires: Annotated[
        datetime, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Its last day.")
    ],
    baseline: options.Baseline = "",
    margin: options.Margin = None,
    corpus: options.Corpus = None,
    home: options.Home = None,
    columns: options.Columns = None,
) -> None:
    """Accept a review, for these exact results and until a date."""
    from mmd3_assets.cli.common.choices import chosen_policy
    from mmd3_assets.cli.common.console import say
    from mmd3_assets.cli.common.results import assessment_under
    from mmd3_assets.cli.common.session import open_session
    from mmd3_assets.models.registry import Registry
    from mmd3_assets.pipeline.stages.results import sign_offs

    with open_session(home, corpus, columns=columns) as session:
        work, last_day = session.work, expires.date()
        name = Registry(work.store).newest(model).name
        verdicts = assessment_under(session, chosen_policy(work, baseline, margin)).verdicts
        sign_offs(work).sign(
            verdicts, name, by=by, reason=reason, expires=last_day, today=date.today()
        )
        session.score()
        say(f"{name} is signed off until {last_day}, for these results under this policy.")
