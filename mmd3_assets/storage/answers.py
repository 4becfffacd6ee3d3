"""Results that cost time or money, stored as they arrive and never changed."""

import json
import time
import uuid
from collections.abc import Mapping
from typing import Any

from mmd3_assets.storage.atomic import AnyPath, children, contents, write_atomically


class AnswerLog:
    """Each write is a file of its own, so any number of hosts can write at once."""

    def __init__(self, folder: AnyPath) -> None:
        self._folder = folder

    def add(self, answers: Mapping[str, Mapping[str, Any]]) -> None:
        if answers:
            name = f"{time.time_ns():020d}-{uuid.uuid4().hex[:12]}.json"
            write_atomically(self._folder / name, json.dumps(answers).encode(), durable=False)

    def read(self) -> dict[str, dict[str, Any]]:
        """Every answer by its key. The earliest wins, so racing writers cannot change a result."""
        answers: dict[str, dict[str, Any]] = {}
        for content in contents(children(self._folder)[::-1]):
            try:
                answers.update(json.loads(content))
            except ValueError:
                continue  # A power cut can leave an empty file; its answers are asked again.
        return answers
