"""Race `mmd3 run` against `inspect eval` on a loopback server, as whole commands.

python -m benchmarks.hosted_throughput --inspect ENVIRONMENT [--requests 20000] [--concurrency 64]

ENVIRONMENT is a virtual environment with inspect-ai and openai. Without it mmd3 runs alone.
Both tools send the same prompts, keep every reply and score it. mmd3 also builds the corpus,
checks it, keeps a budget, judges the gaps and writes its report.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import socket
import sys
import tempfile
import zlib
from pathlib import Path

import pandas as pd

from benchmarks.labelled_scale import LABELS, write_files
from benchmarks.timing import MMD3, Timing, timed

DELAY_SECONDS = 0.05
TARGET = 2
HERE = Path(__file__).resolve().parent
# Inspect's documented ways to do less, short of dropping the replies.
QUICK = (
    *("--display", "none", "--no-score-display", "--no-log-realtime", "--no-log-model-api"),
    *("--log-buffer", "1000", "--ctl-server", "false", "--adaptive-connections", "false"),
)
SETTINGS = """
budget.monthly_tokens = 1_000_000_000
endpoints.default = {{ base_url = "{url}", concurrency = {concurrency} }}
"""


def response_to(body: bytes) -> bytes:
    """A label that follows from the prompt, so that equal answers show equal questions."""
    prompt = json.loads(body)["messages"][-1]["content"]
    message = {"role": "assistant", "content": f"label {zlib.crc32(prompt.encode()) % LABELS}"}
    tokens = len(prompt) // 3
    completion = {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 3, "total_tokens": tokens + 3},
    }
    content = json.dumps(completion).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(content) + content


class Connection(asyncio.Protocol):
    """Just enough of HTTP for the two clients, so that the server is not the limit."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport
        self.received = b""

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        length = head.lower().partition(b"content-length:")[2].split()
        if body and len(body) == int(length[0]):
            self.received = b""
            loop = asyncio.get_running_loop()
            loop.call_later(DELAY_SECONDS, self.transport.write, response_to(body))


def serve(listener: socket.socket) -> None:
    async def forever() -> None:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(Connection, sock=listener, backlog=1024)
        await server.serve_forever()

    asyncio.run(forever())


def run_mmd3(folder: Path, url: str, concurrency: int) -> tuple[Timing, dict[str, str]]:
    (folder / "mmd3.toml").write_text(SETTINGS.format(url=url, concurrency=concurrency))
    timing = timed([*MMD3, "run", "--corpus", "items.csv", "--model", "openai:scripted"], folder)
    timed([*MMD3, "export", "predictions", "--output", "predictions.parquet"], folder)
    replies = pd.read_parquet(folder / "predictions.parquet")
    return timing, dict(zip(replies["clip_id"], replies["raw"], strict=True))


def run_inspect(
    folder: Path, url: str, concurrency: int, environment: Path
) -> tuple[Timing, dict[str, str]]:
    timed([*MMD3, "export", "questions", "--output", "questions.parquet"], folder)
    questions = pd.read_parquet(folder / "questions.parquet")
    labels = pd.read_csv(folder / "items.csv", index_col="id")["label"].str.replace("_", " ")
    samples = {
        "id": questions["clip_id"],
        "input": questions["messages"].map(json.loads),
        "target": questions["clip_id"].map(labels),
    }
    pd.DataFrame(samples).to_json(folder / "samples.jsonl", orient="records", lines=True)
    (folder / "task.py").write_text((HERE / "inspect_task.py").read_text())
    command = [environment / "bin" / "inspect", "eval", "task.py", *QUICK, "--max-tokens", "16"]
    command += ["--model", "openai-api/loopback/scripted", "--max-connections", str(concurrency)]
    variables = {"LOOPBACK_BASE_URL": url, "LOOPBACK_API_KEY": "none", "XDG_DATA_HOME": str(folder)}
    timing = timed(command, folder, variables)
    timed([environment / "bin" / "python", "task.py"], folder)
    return timing, json.loads((folder / "replies.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect", type=Path, metavar="ENVIRONMENT")
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--concurrency", type=int, default=64)
    options = parser.parse_args()
    count, concurrency = options.requests, options.concurrency

    os.environ["NO_PROXY"] = "127.0.0.1"
    listener = socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    print(f"{count:,} requests, {concurrency} at once, {DELAY_SECONDS * 1000:.0f} ms a reply")
    print(f"the delays alone  {count * DELAY_SECONDS / concurrency:6.1f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, count)
        ours, our_replies = run_mmd3(folder, url, concurrency)
        print(f"mmd3              {ours}", flush=True)
        if len(our_replies) != count or not all(our_replies.values()):
            sys.exit("Some requests were not answered.")
        if not options.inspect:
            return
        theirs, their_replies = run_inspect(folder, url, concurrency, options.inspect.absolute())
    print(f"Inspect           {theirs}")
    if our_replies != their_replies:
        sys.exit("The replies differ.")
    ratio = theirs.seconds / ours.seconds
    print(f"The same {count:,} replies, at {ratio:.1f} times Inspect's speed")
    if ratio < TARGET:
        sys.exit(f"That is below the target of {TARGET}.")


if __name__ == "__main__":
    main()
