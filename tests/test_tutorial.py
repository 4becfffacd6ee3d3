"""The tutorial as it is written: its commands, their exit codes and the output that it shows."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/tutorial.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)


def comparable(text, *, is_tuned):
    """Lines wrap with the terminal, and a training's figures move a little with the hardware."""
    text = " ".join(text.split())
    return re.sub(r"[−+]?\d+(\.\d+)?( to \d+(?= in))?", "N", text) if is_tuned else text


@pytest.mark.slow
@pytest.mark.model
@pytest.mark.long
def test_it_leads_from_a_block_to_a_pass(project):
    said, codes, is_tuned = "", [], False
    for kind, block in BLOCKS:
        for line in block.splitlines():
            if kind == "csv":
                assert line in (project.folder / "reviews.csv").read_text().splitlines()
            elif kind == "text":
                assert comparable(line, is_tuned=is_tuned) in comparable(said, is_tuned=is_tuned)
            elif line.startswith("cd "):
                leftovers = shutil.ignore_patterns(".mmd3", "report.html")
                source = ROOT / line.removeprefix("cd ")
                shutil.copytree(source, project.folder, ignore=leftovers, dirs_exist_ok=True)
            else:
                program, *words = shlex.split(line, comments=True)
                assert program == "mmd3"
                codes.append(int(line.partition("# exits with ")[2] or 0))
                said += project(*words, expect=codes[-1]).out
                is_tuned |= "--tune" in words
    assert codes == [0, 3, 0, 0, 0]
    for_the_untuned = project("gate", "--model", "sentiment", expect=3).out
    assert "--tune" in said and "--tune" not in for_the_untuned
    assert "sentiment-tuned, passes" in " ".join(for_the_untuned.split())
    project("gate", "--model", "distilbert")
    report = (project.folder / "report.html").read_text()
    assert all(words in report for words in ("Why it fails", "The lead actor is sick"))
