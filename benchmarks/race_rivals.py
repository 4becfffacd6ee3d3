"""The other side of each race. Each gives its best time over the batch sizes."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from race_sizes import Timed, at_best_size

from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.loading import load_encoding
from mmd3_assets.models.revisions import model_folder
from mmd3_assets.models.version import ModelVersion

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Job:
    version: ModelVersion
    threads: int
    batch_sizes: Sequence[int]
    requests: list[Request]

    @property
    def folder(self) -> str:
        return str(model_folder(self.version.source, self.version.revision))


def lm_eval(job: Job, *, chooses: bool = False) -> Timed:
    encoding = load_encoding(job.version)
    prompts = [
        (encoding.prompt_text(r), r.choices if chooses else r.max_tokens) for r in job.requests
    ]
    settings = {"folder": job.folder, "threads": job.threads, "batch_sizes": job.batch_sizes}
    with tempfile.TemporaryDirectory() as folder:
        asked, result = Path(folder, "job.json"), Path(folder, "result.json")
        asked.write_text(json.dumps(settings | {"prompts": prompts, "chooses": chooses}))
        subprocess.run([_lm_eval_python(), HERE / "race_lm_eval.py", asked, result], check=True)
        return json.loads(result.read_bytes())


def _lm_eval_python() -> Path:
    environment, requirements = HERE.parent / ".venv-lm-eval", HERE / "race-requirements.txt"
    python, installed = environment / "bin" / "python", environment / ".installed"
    if not installed.exists() or installed.read_bytes() != requirements.read_bytes():
        print(f"Installing lm-eval in {environment}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qq", "-r", requirements], check=True)
        installed.write_bytes(requirements.read_bytes())
    return python


def pipeline(job: Job) -> Timed:
    """It reads the texts in the order that they are given, as it does for its users."""
    import transformers

    classify = transformers.pipeline(
        "text-classification", job.folder, device="cpu", dtype="float32"
    )
    classify("Warm up")

    def answer(size: int) -> list[str]:
        results = classify([request.prompt for request in job.requests], batch_size=size)
        places = [job.version.classes.index(result["label"]) for result in results]
        return [request.choices[at] for request, at in zip(job.requests, places, strict=True)]

    return at_best_size("pipeline", answer, job.batch_sizes)
