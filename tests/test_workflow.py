"""The workflow on the manual's CI page."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.cli.releases import CORPORA, OTHER_TEAM, right_label
from tests.report.test_no_text import MARK, unpacked
from tests.scripted_openai import ScriptedOpenAI

PAGE = (Path(__file__).parent.parent / "docs/guides/ci.md").read_text()
SETTINGS, WORKFLOW = (
    re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("toml", "yaml")
)
STEPS = yaml.safe_load(WORKFLOW)["jobs"]["gate"]["steps"]


def regressed(call):
    """Wrong on a tenth of the items. Some replies are no label."""
    if " 10 from" in call.text:
        return f"{MARK} is no team"
    return OTHER_TEAM[right_label(call)] if "0 from" in call.text else right_label(call)


def test_nothing_leaves_but_by_the_ways_that_are_searched_for_text():
    actions = {step["uses"].split("@")[0]: step.get("with") for step in STEPS if "uses" in step}
    assert set(actions) == {"actions/checkout", "actions/setup-python", "actions/upload-artifact"}
    assert "cache" not in actions["actions/setup-python"]
    assert yaml.safe_load(WORKFLOW)["permissions"] == {"contents": "read"}  # It cannot comment.


def test_it_passes_actionlint():
    servers = Path(os.environ.get("MMD3_SERVERS", ""), "bin")
    if not (actionlint := shutil.which("actionlint") or shutil.which("actionlint", path=servers)):
        pytest.skip("no actionlint; `make servers` installs it")

    def lint(text):
        return subprocess.run([actionlint, "-"], input=text, text=True, capture_output=True)

    assert (linted := lint(WORKFLOW)).returncode == 0, linted.stdout
    assert lint(WORKFLOW.replace("cancelled()", "canceled()")).returncode == 1


@pytest.mark.slow
def test_its_steps_block_a_regression_in_an_empty_home_and_let_no_text_leave(project, monkeypatch):
    tickets = CORPORA["chat"].assign(text=CORPORA["chat"]["text"] + f" {MARK}")
    tickets.to_csv(project.folder / "tickets.csv", index=False)
    project.settings(SETTINGS)
    summary = project.folder / "summary.md"
    with ScriptedOpenAI(right_label) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        project("run")
        project("gate", "--save-baseline", "baseline.json")
        shutil.rmtree(project.home)
        server.script = regressed
        ended = {
            step["name"]: subprocess.run(
                ["bash", "-e", "-c", step["run"]], cwd=project.folder, capture_output=True
            )
            for step in STEPS
            if "mmd3" in step.get("run", "")
        }
    codes = {name: step.returncode for name, step in ended.items()}
    assert codes == {"Evaluate": 0, "Judge": 3, "Summarise": 0}
    assert "Do not ship" in summary.read_text()
    artifact = [project.folder / name for name in STEPS[-1]["with"]["path"].split()]
    logged = [(step.stdout + step.stderr).decode() for step in ended.values()]
    assert all(path.stat().st_size for path in artifact)
    assert not any(MARK in text for text in [*logged, *map(unpacked, [summary, *artifact])])
    assert not any(step.stderr for step in ended.values())  # A warning can quote a row.
