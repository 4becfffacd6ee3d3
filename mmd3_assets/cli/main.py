"""The mmd3 command. Heavy imports wait until a command runs, so that --help is quick."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from types import GeneratorType
from typing import Annotated

import typer

from mmd3_assets.cli import alerts, audit, build, errors, import_, init, models, report, worker
from mmd3_assets.cli.compare import compare
from mmd3_assets.cli.doctor import doctor
from mmd3_assets.cli.export import export
from mmd3_assets.cli.gate import gate
from mmd3_assets.cli.run import run
from mmd3_assets.cli.sign_off import sign_off
from mmd3_assets.cli.ui import ui
from mmd3_assets.errors import Mmd3Error, storage_error
from mmd3_assets.files.wording import printable_lines
from mmd3_assets.process import interrupts
from mmd3_assets.process.environment import quieten_libraries

_INTERRUPTED = 130

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # Its tracebacks would show local variables, and so keys.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(init.init)
app.command()(build.build)
app.command()(run)
app.command("import")(import_.import_)
app.command()(export)
app.command()(report.report)
app.command()(gate)
app.command()(compare)
app.command()(sign_off)
app.command()(audit.audit)
app.command()(ui)
app.command()(worker.worker)
app.command()(doctor)
app.add_typer(models.app, name="models")
app.add_typer(errors.app, name="errors")
app.add_typer(alerts.app, name="alerts")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mmd3 {version('mmd3')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    home: Annotated[Path | None, typer.Option(metavar="DIR", help="Holds all state.")] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="In place of ./mmd3.toml.")
    ] = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Does a model understand other English varieties as well as it understands US English?

    Start with `mmd3 run`. Exit codes: 0 done or pass, 1 the work failed, 2 bad input, 3 the gate
    blocks, 4 the gate needs review, 130 stopped by Ctrl-C.
    """
    for variable, value in (("MMD3_HOME", home), ("MMD3_SETTINGS", settings)):
        if value:
            os.environ[variable] = str(value)


def main() -> None:
    quieten_libraries()
    # Imports make many objects that last, and searching them for garbage slows start and exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Tables hold signs that ASCII locales lack.
    sys.unraisablehook = _report_unraisable
    try:
        _run_until_interrupted()
    except Mmd3Error as error:
        _stop(error)
    except OSError as error:
        _stop(storage_error(error))
    except Exception as error:
        if not type(error).__module__.startswith("botocore."):  # S3's network errors.
            raise
        _stop(storage_error(OSError(str(error))))


def _run_until_interrupted() -> None:
    """A library that is interrupted may raise any error, so the signal itself decides."""
    try:
        with interrupts.listening():
            app(prog_name="mmd3")
    except BaseException as error:
        is_done = isinstance(error, SystemExit) and error.code != _INTERRUPTED
        if is_done or not interrupts.was_interrupted():
            raise
        print("Stopped. What had finished is kept: the same command resumes.", file=sys.stderr)
        sys.exit(_INTERRUPTED)


def _report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C or a full disk also breaks the clean-up of the generators that it cuts short."""
    was_cut_short = isinstance(unraisable.object, GeneratorType)
    if not was_cut_short and not interrupts.was_interrupted():
        sys.__unraisablehook__(unraisable)


def _stop(error: Mmd3Error) -> None:
    print(f"Error: {printable_lines(str(error))}", file=sys.stderr)
    sys.exit(error.exit_code)
