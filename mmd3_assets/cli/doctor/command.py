"""`mmd3 doctor`."""

import typer

from mmd3_assets.cli.common import options
from mmd3_assets.files.wording import printable


def doctor(
    corpus: options.Corpus = None, suite: options.Suite = "", home: options.Home = None
) -> None:
    """Show the device, corpus, endpoints, disk and instance, and what to fix. Exit 1 on a fault.

    It downloads nothing, and contacts only the endpoints and the store that you configured.
    """
    from mmd3_assets.cli.doctor.examination import examine
    from mmd3_assets.settings.loading import load_settings

    is_well = True
    options.refuse_both(corpus, suite)
    settings = load_settings(home=home, corpus=corpus)
    for area, sign in examine(settings.model_copy(update={"suite": suite or settings.suite})):
        print(f"{sign.status:<5} {area:<10} {printable(sign.text)}", flush=True)
        is_well = is_well and sign.status != "fix"
    raise typer.Exit(0 if is_well else 1)
