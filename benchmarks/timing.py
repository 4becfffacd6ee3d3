"""The time and memory of a whole command, imports included."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

MMD3 = (sys.executable, "-m", "mmd3_assets")


class Timing(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self) -> str:
        processor = f"{self.processor_seconds:6.1f} s of processor time"
        return f"{self.seconds:6.1f} s, {processor}, {self.megabytes / 1000:.2f} GB"


def timed(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str] = {},
    exit_codes: Sequence[int] = (0,),
) -> Timing:
    """Run a command in a folder. One that fails ends the benchmark with its output."""
    log = folder / "log.txt"
    started = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, **variables}, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) not in exit_codes:
        sys.exit(log.read_text())
    unit = 1 if sys.platform == "darwin" else 1024
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)
