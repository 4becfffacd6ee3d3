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
from tests.scripted_openai import ScriptedOpenAI

PAGE = (Path(__file__).parent.parent / "docs/ci.md").read_text()
SETTINGS, WORKFLOW = (
    re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("toml", "yaml")
)


def test_it_passes_actionlint():
    servers = Path(os.environ.get("MMD3_SERVERS", ""), "bin")
    if not (actionlint := shutil.which("actionlint") or shutil.which("actionlint", path=servers)):
        pytest.skip("no actionlint; `make servers` installs it")

    def lint(text):
        return subprocess.run([actionlint, "-"], input=text, text=True, capture_output=True)

    assert (linted := lint(WORKFLOW)).returncode == 0, linted.stdout
    assert lint(WORKFLOW.replace("cancelled()", "canceled()")).returncode == 1


@pytest.mark.slow
def test_its_steps_block_a_regression_in_an_empty_home(project, monkeypatch):
    CORPORA["chat"].to_csv(project.folder / "tickets.csv", index=False)
    project.settings(SETTINGS)
    summary = project.folder / "summary.md"
    with ScriptedOpenAI(right_label) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        project("run")
        project("gate", "--save-baseline", "baseline.json")
        shutil.rmtree(project.home)
        server.script = lambda call: (
            OTHER_TEAM[right_label(call)] if "0 from" in call.text else right_label(call)
        )
        steps = yaml.safe_load(WORKFLOW)["jobs"]["gate"]["steps"]
        codes = {
            step["name"]: subprocess.run(
                ["bash", "-e", "-c", step["run"]], cwd=project.folder
            ).returncode
            for step in steps
            if "mmd3" in step.get("run", "")
        }
    assert codes == {"Evaluate": 0, "Judge": 3, "Summarise": 0}
    assert "Do not ship: it gets 10 in 100 fewer" in summary.read_text()
    assert all((project.folder / name).stat().st_size for name in steps[-1]["with"]["path"].split())
