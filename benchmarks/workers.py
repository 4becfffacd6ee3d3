"""How much sooner four workers finish one command than one worker does.

It starts real Redis and Postgres, which `make servers` installs, and a loopback model that waits.
Run from the repository's root: python -m benchmarks.workers --servers FOLDER
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from mmd3_assets.storage import Store
from tests.cluster.servers import running_servers
from tests.corpora.taboo.builders import THINGS
from tests.defs.recovery.rig import Rig, open_rig, stored_answers, tables

LATENCY_SECONDS = 0.5  # With 4 requests in flight, a worker gets 8 answers a second.
WORK = {"eight models": (8, 500), "one large file": (1, 4000)}  # Models, and rows.
TARGET = 3
VARIETIES = ("en-US", "en-IN")
Tables = dict[tuple[str, ...], str]


def timed_run(rig: Rig, programs: Path, models: int, workers: int) -> tuple[float, Tables]:
    """From an empty store through to the report, with the workers already started."""
    store, asked = rig.folder / f"store{workers}", len(rig.server.chats)
    settings = f'store = "{store}"\n[cluster]\nenabled = true\n'
    with running_servers(programs, with_s3=False) as (_, rig.environment), ExitStack() as rig.stack:
        for number in range(workers):
            project = rig.project(f"worker{number}of{workers}", settings)
            rig.start(project, "worker").wait_to_say("Taking steps")
        names = [f"--model=openai:model-{number}" for number in range(models)]
        desk, started = rig.project(f"desk{workers}", settings), time.perf_counter()
        command = rig.start(desk, "run", "--corpus", rig.folder / "rows.csv", *names)
        command.process.wait()
        seconds = time.perf_counter() - started
        command.finish()
    if (sent := len(rig.server.chats) - asked) != models * len(stored_answers(Store(store))):
        sys.exit(f"Some of the {sent} requests were sent twice.")
    return seconds, tables(Store(store))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=Path, required=True)
    parser.add_argument("--work", choices=WORK, action="append")
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the rows.")
    given, is_met = parser.parse_args(), True
    for name in given.work or WORK:
        models, rows = WORK[name][0], round(WORK[name][1] * given.scale)
        lines = (f"This is clue {n}.,{THINGS[n % 5]},{VARIETIES[n % 2]}" for n in range(rows))
        with tempfile.TemporaryDirectory() as folder, open_rig(Path(folder)) as rig:
            Path(folder, "rows.csv").write_text("\n".join(["text,label,variety", *lines]))
            rig.server.latency = LATENCY_SECONDS
            (four, shared), (one, alone) = (
                timed_run(rig, given.servers.resolve() / "bin", models, count) for count in (4, 1)
            )
        differing = sorted("/".join(key) for key in dict(shared.items() ^ alone.items()))
        print(
            f"{name}, {models * rows:,} requests: one worker {one:.0f} s, four {four:.0f} s, "
            f"{one / four:.2f} times as fast. Tables that differ: {differing or 'none'}.",
            flush=True,
        )
        is_met &= not differing and one / four >= TARGET
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
