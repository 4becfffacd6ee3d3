"""Run the mmd3 command in this process, so that its heavy imports are paid once."""

import io
import os
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from mmd3_assets.cli.main import main

NO_REWRITES = "[rewrites.en-MV]\nenabled = false\n[rewrites.en-TR]\nenabled = false\n"


@dataclass(frozen=True)
class Ended:
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()


@dataclass(frozen=True)
class Project:
    """A working folder, with its home in .mmd3."""

    folder: Path

    def __call__(self, *arguments, expect=0, typed=""):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            chdir(self.folder),
            patch.object(sys, "argv", ["mmd3", *map(str, arguments)]),
            patch.object(sys, "stdin", io.StringIO(typed)),
            patch.dict(os.environ),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            try:
                main()
            except SystemExit as stop:
                code = stop.code or 0
        ended = Ended(code, out.buffer.getvalue(), err.buffer.getvalue().decode())
        assert ended.code in (expect if isinstance(expect, tuple) else [expect]), (
            ended.err + ended.out
        )
        return ended

    @property
    def home(self):
        return self.folder / ".mmd3"

    def table(self, name, *arguments):
        return pd.read_parquet(
            io.BytesIO(self("export", name, "--format=parquet", *arguments).data)
        )

    def settings(self, text):
        (self.folder / "mmd3.toml").write_text(text)

    def answers(self, right, task="twp", name="answers.csv"):
        """A file to import, in which the first `right[subset]` test items are answered well."""
        items = self.table("items").query("split == 'test' and subset in @right")
        is_right = items.groupby("subset").cumcount() < items["subset"].map(right)
        answers = items.assign(task=task, answer=items["target"].where(is_right, ""))
        answers[["clip_id", "subset", "task", "answer"]].to_csv(self.folder / name, index=False)
        return self.folder / name


def oracle(items):
    """A script for ScriptedOpenAI that knows the target of each of these items."""
    targets = dict(zip(items["text"], items["target"], strict=True))
    return lambda call: next((word for text, word in targets.items() if text in call.text), "")
