"""lm-eval's side of the race. It runs in lm-eval's own environment: JOB.json RESULT.json."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from race_sizes import at_best_size
from transformers.utils import logging


def generate(model: HFLM, prompts: list[list[Any]], batch_size: int) -> list[str]:
    model.batch_size_per_gpu = batch_size
    requests = [
        Instance("generate_until", {}, (text, {"until": ["\n"], "max_gen_toks": cap}), index)
        for index, (text, cap) in enumerate(prompts)
    ]
    return model.generate_until(requests, disable_tqdm=True)


def choose(model: HFLM, prompts: list[list[Any]], batch_size: int) -> list[str]:
    """The requests of a `multiple_choice` task, and its `acc` rule for the answer."""
    model.batch_size_per_gpu = batch_size
    requests = [
        Instance("loglikelihood", {}, (text, f" {choice}"), index)
        for text, choices in prompts
        for index, choice in enumerate(choices)
    ]
    scores = iter(model.loglikelihood(requests, disable_tqdm=True))
    return [max(choices, key=lambda _: next(scores)[0]) for _, choices in prompts]


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_bytes())
    logging.disable_progress_bar()
    torch.set_num_threads(job["threads"])
    model = HFLM(job["folder"], dtype="float32", device="cpu")
    generate(model, [["Warm up:", 2]], 1)
    answer = choose if job["chooses"] else generate
    best = at_best_size("lm-eval", partial(answer, model, job["prompts"]), job["batch_sizes"])
    Path(sys.argv[2]).write_text(json.dumps(best))


if __name__ == "__main__":
    main()
