"""How near asking a hosted model comes to the ideal rate, with every answer stored on arrival.

Run from the repository's root: python -m benchmarks.hosted_throughput
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from multiprocessing.connection import Connection

from mmd3_assets.models.asking import Message, Request, ask
from mmd3_assets.models.hosted.ledger import Ledger
from mmd3_assets.models.hosted.model import HostedModel
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import Budget, Endpoint
from mmd3_assets.storage import Store
from tests.scripted_openai import ScriptedOpenAI

LATENCY_SECONDS = 0.2
CONCURRENCY = 32
TARGET = 0.8
PROMPT = "word " * 1000  # About the size of a TWS prompt.


def serve(pipe: Connection) -> None:
    """In a process of its own, so that its CPU time is not the client's."""
    with ScriptedOpenAI(lambda call: "Kettle", latency=LATENCY_SECONDS) as server:
        pipe.send(server.url)
        pipe.recv()


def measure(url: str, count: int) -> tuple[float, float]:
    """Seconds and CPU seconds, including the SDK's import and the budget's bookkeeping."""
    requests = [Request((Message(role="user", content=f"{PROMPT}{n}"),)) for n in range(count)]
    version = ModelVersion(name="scripted", family="scripted", kind="openai", source="scripted")
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        ledger = Ledger(store, "benchmark", Budget(monthly_tokens=10**9))
        model = HostedModel(version, Endpoint(base_url=url, concurrency=CONCURRENCY), store, ledger)
        started, cpu_started = time.perf_counter(), time.process_time()
        replies = ask(model, requests, store)
        elapsed = time.perf_counter() - started, time.process_time() - cpu_started
    if any(reply.raw != "Kettle" for reply in replies):
        sys.exit("Some requests were not answered.")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    count = parser.parse_args().requests
    here, there = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(there,), daemon=True).start()
    seconds, cpu_seconds = measure(here.recv(), count)
    share = count * LATENCY_SECONDS / CONCURRENCY / seconds
    print(f"{count:,} requests, {CONCURRENCY} at once, {LATENCY_SECONDS * 1000:.0f} ms a reply")
    print(f"{seconds:.1f} s, {count / seconds:.0f} a second: {share:.0%} of the ideal")
    print(f"{1000 * cpu_seconds / count:.1f} ms of the client's CPU a request")
    if share < TARGET:
        sys.exit(f"That is below the target of {TARGET:.0%}.")


if __name__ == "__main__":
    main()
