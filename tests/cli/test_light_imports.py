"""Work that runs no local model loads no library for one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripted_openai import ScriptedOpenAI

ROOT = Path(__file__).parents[2]
# It comes before the real library, also in a process that a command starts.
STAND_IN = """
import traceback
with open("imported.txt", "a") as file:
    traceback.print_stack(file=file)
raise ImportError(__name__)
"""
COMMANDS = """
import json, sys
from pathlib import Path
from tests.commands import Project
from tests.direct_engine import without_dagster

with_engine, others = json.loads(sys.argv[1])
for words in with_engine:
    Project(Path.cwd())(*words.split(), expect=(0, 3, 4))
with without_dagster():  # It is quicker, and the first commands have loaded all of the engine.
    for words in others:
        Project(Path.cwd())(*words.split(), expect=(0, 3, 4))
"""


@pytest.mark.model
def test_hosted_runs_functions_imports_audits_and_the_gate_need_no_torch_or_spacy(sample):
    folder = sample.folder
    (folder / "absent").mkdir()
    for library in ("torch", "spacy"):
        (folder / "absent" / f"{library}.py").write_text(STAND_IN)
    (folder / "guess.py").write_text("def reply(questions): return ['teapot'] * len(questions)")
    rows = "".join(f"{n},Text {n},{'ab'[n % 2]},a,en-{('US', 'IN')[n % 3 > 0]}\n" for n in range(9))
    (folder / "rows.csv").write_text(f"id,text,label,answer,variety\n{rows}")
    (folder / "decisions.csv").write_text(f"id,text,reviewed,predicted,audit_slice\n{rows}")
    guesses = sample.table("items").query("split == 'test'").assign(task="twp", answer="sofa")
    guesses.to_csv(folder / "guesses.csv")
    commands = [
        command
        for corpus, answers in (("rows.csv", "rows.csv"), ("sample", "guesses.csv"))
        for command in (
            f"run --corpus {corpus} --model openai:scripted --limit 3",
            f"run --corpus {corpus} --model python:guess:reply --limit 3",
            f"import {answers} --corpus {corpus} --model imported",
            f"gate --corpus {corpus} --margin 0.2",
        )
    ]
    commands.append("audit decisions.csv --output audit")
    with ScriptedOpenAI(lambda call: "kettle") as server:
        paths = os.pathsep.join(map(str, (folder / "absent", ROOT)))
        ended = subprocess.run(
            [sys.executable, "-c", COMMANDS, json.dumps([commands[:1], commands[1:]])],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": paths, "OPENAI_BASE_URL": server.url},
            capture_output=True,
            text=True,
        )
    imported = folder / "imported.txt"
    assert not imported.exists(), imported.read_text()
    assert ended.returncode == 0, ended.stderr
    scored = sample.table("predictions", "--corpus", "sample")
    is_embedded = scored["similarity"].between(0.01, 0.99)
    assert set(scored.loc[is_embedded, "answer"]) == {"kettle", "teapot", "sofa"}
