"""The other side of each race. Each gives its best time for every list of requests."""

import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx2
from race_sizes import Timed, at_best_size

from mmd3_assets.errors import InputError
from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.loading import load_encoding
from mmd3_assets.models.revisions import model_folder
from mmd3_assets.models.version import ModelVersion

HERE = Path(__file__).resolve().parent
_SERVER_START_SECONDS = 120


@dataclass(frozen=True)
class Job:
    version: ModelVersion
    threads: int
    batch_sizes: Sequence[int]
    rows: list[list[Request]]
    warm_up: Request  # An invented item with the first row's instruction, for a prompt cache.

    @property
    def folder(self) -> str:
        return str(model_folder(self.version.source, self.version.revision))


def lm_eval(job: Job, *, chooses: bool = False) -> list[Timed]:
    encoding = load_encoding(job.version)
    rows = [
        [(encoding.prompt_text(r), r.choices if chooses else r.max_tokens) for r in row]
        for row in job.rows
    ]
    settings = {"folder": job.folder, "threads": job.threads, "batch_sizes": job.batch_sizes}
    with tempfile.TemporaryDirectory() as folder:
        asked, result = Path(folder, "job.json"), Path(folder, "result.json")
        asked.write_text(json.dumps(settings | {"rows": rows, "chooses": chooses}))
        subprocess.run([_lm_eval_python(), HERE / "race_lm_eval.py", asked, result], check=True)
        found = json.loads(result.read_bytes())
    print(f"  lm-eval's peak memory: {found['peak_memory'] / 1e9:.2f} GB", file=sys.stderr)
    return found["rows"]


def _lm_eval_python() -> Path:
    environment, requirements = HERE.parent / ".venv-lm-eval", HERE / "race-requirements.txt"
    python, installed = environment / "bin" / "python", environment / ".installed"
    if not installed.exists() or installed.read_bytes() != requirements.read_bytes():
        print(f"Installing lm-eval in {environment}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qq", "-r", requirements], check=True)
        installed.write_bytes(requirements.read_bytes())
    return python


def pipeline(job: Job) -> list[Timed]:
    import transformers

    classify = transformers.pipeline(
        "text-classification", job.folder, device="cpu", dtype="float32"
    )
    classify("Warm up")

    def answer(requests: list[Request], size: int) -> list[str]:
        found = classify([request.prompt for request in requests], batch_size=size)
        places = [job.version.classes.index(one["label"]) for one in found]
        return [request.choices[at] for request, at in zip(requests, places, strict=True)]

    return [at_best_size("pipeline", partial(answer, row), job.batch_sizes) for row in job.rows]


def llama_server() -> str | None:
    folders = [os.environ.get("MMD3_SERVERS"), HERE.parent / "build" / "servers"]
    path = os.pathsep.join(str(Path(folder, "bin")) for folder in folders if folder)
    return shutil.which("llama-server", path=path) or shutil.which("llama-server")


def llama_cpp(job: Job) -> list[Timed]:
    """A batch size is its number of slots. Its prompt cache is full before the clock starts."""
    encoding = load_encoding(job.version)

    def complete(client: httpx2.Client, request: Request) -> str:
        body = {"prompt": encoding.prompt(request), "n_predict": request.max_tokens}
        rules = {"temperature": 0, "stop": ["\n"], "cache_prompt": True}
        return client.post("/completion", json=body | rules).raise_for_status().json()["content"]

    def best(requests: list[Request], weights: Path) -> Timed:
        room = max(len(encoding.prompt(r)) + r.max_tokens for r in [*requests, job.warm_up]) + 1
        runs = []
        for size in sorted(job.batch_sizes):
            with _serving(weights, job.threads, size, room) as client:
                ask = partial(complete, client)
                _at_once(ask, [job.warm_up] * size, size)
                runs.append(at_best_size("llama.cpp", partial(_at_once, ask, requests), [size]))
        return min(runs, key=lambda run: run["seconds"])

    write_gguf = runpy.run_path(str(HERE.parent / "tests/models/hosted/gguf_model.py"))[
        "write_gguf"
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_gguf(job.version.source, weights := Path(folder, "model.gguf"))
        return [best(row, weights) for row in job.rows]


def _at_once(ask: "partial[str]", requests: list[Request], size: int) -> list[str]:
    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(ask, requests))


@contextmanager
def _serving(weights: Path, threads: int, slots: int, room: int) -> Iterator[httpx2.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [llama_server(), "--model", weights, "--host", "127.0.0.1", "--port", port]
    command += ["--threads", threads, "--parallel", slots, "--ctx-size", slots * room]
    command += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--log-disable"]
    command += ["--flash-attn", "off"]  # With a float32 cache it is the slower on a CPU.
    with (
        subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as server,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client,
    ):
        try:
            _wait_for(server, client)
            yield client
        finally:
            server.terminate()


def _wait_for(server: "subprocess.Popen[bytes]", client: httpx2.Client) -> None:
    deadline = time.monotonic() + _SERVER_START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if client.get("/health").is_success:
                return
        time.sleep(0.2)
    raise InputError("llama-server did not start. This race needs a SmolLM2 model from the hub.")
