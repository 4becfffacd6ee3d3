"""How much sooner four workers finish one command than one worker does.

It starts real Redis and Postgres, which `make servers` installs, and a loopback model that waits.
Run from the repository's root: python -m benchmarks.workers --servers FOLDER
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from mmd3_assets.storage import Store
from tests.cluster.servers import running_servers
from tests.corpora.taboo.builders import THINGS
from tests.defs.recovery.rig import open_rig, tables

LATENCY_SECONDS = 0.5  # With 4 requests in flight, a worker gets 8 answers a second.
WORK = {"eight models": (8, 500), "one large file": (1, 4000)}  # Models, and rows.
TARGET = 3


def timed_run(
    programs: Path, models: int, rows: int, workers: int, file: Path
) -> tuple[float, dict]:
    """From an empty store through to the report, with the workers already started."""
    lines = [f"This is clue {n}.,{THINGS[n % 5]},{('en-US', 'en-IN')[n % 2]}" for n in range(rows)]
    file.write_text("\n".join(["text,label,variety", *lines]))
    with (
        tempfile.TemporaryDirectory() as folder,
        running_servers(programs, with_s3=False) as (_, environment),
        open_rig(Path(folder)) as rig,
    ):
        rig.environment, rig.server.latency = environment, LATENCY_SECONDS
        settings = f'store = "{folder}/store"\n[cluster]\nenabled = true\n'
        for number in range(workers):
            rig.start(rig.project(f"worker{number}", settings), "worker").wait_to_say("Taking")
        names = [f"--model=openai:model-{number}" for number in range(models)]
        started = time.perf_counter()
        command = rig.start(rig.project("desk", settings), "run", "--corpus", file, *names)
        command.process.wait()
        seconds = time.perf_counter() - started
        command.finish()
        if len(rig.server.chats) != models * rows:
            sys.exit(f"{len(rig.server.chats)} requests were sent for {models * rows} questions.")
        return seconds, tables(Store(f"{folder}/store"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=Path, required=True)
    parser.add_argument("--work", choices=WORK, action="append")
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the rows.")
    given, is_met = parser.parse_args(), True
    for name in given.work or WORK:
        models, rows = WORK[name][0], round(WORK[name][1] * given.scale)
        with tempfile.TemporaryDirectory() as folder:
            programs, file = given.servers.resolve() / "bin", Path(folder, "rows.csv")
            (four, shared), (one, alone) = (
                timed_run(programs, models, rows, workers, file) for workers in (4, 1)
            )
        print(
            f"{name}, {models * rows:,} requests: one worker {one:.0f} s, four {four:.0f} s, "
            f"{one / four:.2f} times as fast. The tables are "
            f"{'the same' if shared == alone else 'DIFFERENT'}.",
            flush=True,
        )
        is_met &= shared == alone and one / four >= TARGET
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
