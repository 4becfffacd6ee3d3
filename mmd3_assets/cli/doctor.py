"""`mmd3 doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from mmd3_assets.cli import options
from mmd3_assets.files.wording import printable


def doctor(
    corpus: options.Corpus = None,
    suite: options.Suite = "",
    home: options.Home = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Set damaged files aside, and rebuild what can be.")
    ] = False,
    audit: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An audit's output folder, in place of the home."),
    ] = None,
) -> None:
    """Check the whole store, the device, corpus, endpoints, disk and instance. Exit 1 on a fault.

    It asks no model, and contacts only the endpoints and the store that you configured.
    """
    from mmd3_assets.cli.examination import audit_folder, examine
    from mmd3_assets.home.opening import refuse_both
    from mmd3_assets.settings_file import load_settings

    is_well = True
    refuse_both(corpus, suite)
    settings = load_settings(home=home, corpus=corpus)
    signs = examine(settings.model_copy(update={"suite": suite or settings.suite}), repair=repair)
    if audit:
        signs = (("store", sign) for sign in audit_folder(audit, repair=repair))
    for area, sign in signs:
        print(f"{sign.status:<5} {area:<10} {printable(sign.text)}", flush=True)
        is_well = is_well and sign.status != "fix"
    raise typer.Exit(0 if is_well else 1)
