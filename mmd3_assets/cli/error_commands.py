"""`mmd3 errors`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Review a sample of wrong answers, as the paper does.")
