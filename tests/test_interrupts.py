"""A signal can land anywhere, and the command must still end with its one line."""

import subprocess
import sys

import pytest

PROGRAM = """
import signal, sqlite3, sqlalchemy
from mmd3_assets.cli import main

def stop(*_):
    raise RuntimeError("as Dagster's handler raises an error of its own")

class Connection(sqlite3.Connection):
    def close(self):
        {fault}

class Finalised:
    def __del__(self):
        {fault}

def app(**_):
    signal.signal(signal.SIGTERM, stop)
    sqlalchemy.NullPool(lambda: Connection(":memory:")).connect().close()
    Finalised()
    raise {end}

main.app = app
main.main()
"""


@pytest.mark.parametrize(
    ("fault", "end", "code", "tracebacks"),
    [
        ("signal.raise_signal(signal.SIGTERM)", "KeyboardInterrupt", 130, 0),
        ("raise ValueError", "SystemExit", 0, 2),
    ],
)
def test_only_a_signal_in_a_library_s_clean_up_is_kept_quiet(fault, end, code, tracebacks):
    program = PROGRAM.format(fault=fault, end=end)
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("Traceback")) == (code, tracebacks), ended.stderr
