"""Inspect's side of hosted_throughput.py, for its own environment. As a script it saves replies."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.scorer import match


@task
def labels() -> Task:
    return Task(dataset=json_dataset("samples.jsonl"), scorer=match("exact"))


if __name__ == "__main__":
    (log,) = list_eval_logs("logs")
    replies = {sample.id: sample.output.completion for sample in read_eval_log(log).samples}
    Path("replies.json").write_text(json.dumps(replies))
