"""lm-eval's side of the race. It runs in lm-eval's own environment: JOB.json RESULT.json."""

import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from peak_memory import peak_bytes


def generate(model: HFLM, prompts: list[list[Any]], batch_size: int) -> dict[str, Any]:
    model.batch_size_per_gpu = batch_size
    requests = [
        Instance("generate_until", {}, (text, {"until": ["\n"], "max_gen_toks": cap}), index)
        for index, (text, cap) in enumerate(prompts)
    ]
    start = time.perf_counter()
    answers = model.generate_until(requests, disable_tqdm=True)
    return {"seconds": time.perf_counter() - start, "batch_size": batch_size, "answers": answers}


def at_best_batch_size(model: HFLM, prompts: list[list[Any]], sizes: list[int]) -> dict[str, Any]:
    """Go up through the sizes for as long as it gets faster."""
    best: dict[str, Any] = {"seconds": math.inf}
    for size in sizes:
        run = generate(model, prompts, size)
        print(f"  lm-eval, batch {size}: {run['seconds']:.1f} s", file=sys.stderr)
        if run["seconds"] >= best["seconds"]:
            break
        best = run
    return best


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_bytes())
    torch.set_num_threads(job["threads"])
    model = HFLM(job["folder"], dtype="float32", device="cpu")
    generate(model, [["Warm up:", 2]], 1)
    rows = [at_best_batch_size(model, prompts, job["batch_sizes"]) for prompts in job["rows"]]
    Path(sys.argv[2]).write_text(json.dumps({"rows": rows, "peak_memory": peak_bytes()}))


if __name__ == "__main__":
    main()
