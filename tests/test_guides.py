"""Each guide as a reader follows it: its commands, their exit codes and the output that it shows.

Where a guide needs a download, a tiny model and a sample stand in, except in the long tests.
"""

import io
import re
import shlex
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pandas as pd
import pytest

from tests.commands import NO_REWRITES, Project
from tests.corpora.labelled.speakers import filled
from tests.scripted_openai import Response, ScriptedOpenAI

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
GUIDES = sorted(path.stem for path in ROOT.glob("docs/guides/*.md"))
NEED_DOWNLOADS = ("local-models", "no-data", "stop-early", "taboo", "tuning")
SERVERS = ("ui", "worker")  # They never end, and have tests of their own.
LOGS = {"us.eval": "*_us.eval", "in.eval": "*_in.eval", "results.json": "promptfoo.json.gz"}
# These need the reader's own files. tests/tuning tries the first.
UNFINISHED_CODE = ("ADAPTER_FOLDER", "/etc/mmd3")
ANY_VERDICT = (0, 3, 4)


def comparable(text):
    """Lines wrap with the terminal."""
    return " ".join(text.split())


def without_figures(text):
    return re.sub(r"[−+]?\d+(\.\d+)?( to \d+(?= in))?", "N", text)


class Reader:
    """Follows a page from an empty folder. `stand_ins` replace words of its commands."""

    def __init__(self, folder, stand_ins=None, *, has_real_models=True):
        self.project = Project(folder)
        self.stand_ins = stand_ins or {}
        self.has_real_models = has_real_models
        self.printed = ""
        self.is_tuned = False
        self.outputs_checked = 0

    def follow(self, page, *, only_its_opening=False):
        has_output = True
        for kind, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
            if kind == "sh":
                for line in block.replace("\\\n", " ").splitlines():
                    self.type(line)
                has_output = not re.search(f"mmd3 ({'|'.join(SERVERS)})", block)
            elif kind == "python":
                self.run_python(block)
            elif kind == "csv":
                files = "".join(path.read_text() for path in self.project.folder.glob("*.csv"))
                assert block in files
            elif kind == "text" and has_output and self.has_real_models:
                self.expect(block)
                if only_its_opening:
                    return

    def type(self, line):
        program, *words = shlex.split(line, comments=True)
        if program == "cd":
            self.project = Project(self.project.folder / words[0])
            self.arrive()
        if program != "mmd3" or words[0] in SERVERS:
            return
        self.do_by_hand(words)
        code = int(line.partition("# exits with ")[2] or 0)
        if words[0] == "gate" and not self.has_real_models:
            code = ANY_VERDICT
        words = [self.stand_in(word) for word in words]
        if words[0] == "run" and not self.has_real_models and "--until-settled" not in words:
            words += ["--limit", "4"]
            if "paper" in words:  # One adapter is enough.
                words += ["--subset", "en-US", "--task", "twp"]
        ended = self.project(*words, expect=code)
        self.printed += ended.out + ended.err
        self.is_tuned |= "--tune" in words and "--dry-run" not in words

    def stand_in(self, word):
        return next((new for old, new in self.stand_ins.items() if re.fullmatch(old, word)), word)

    def arrive(self):
        """An example's settings may name a model too."""
        settings = self.project.folder / "mmd3.toml"
        if not self.has_real_models:
            text = re.sub('hf:[^"]*', lambda spec: self.stand_in(spec[0]), settings.read_text())
            settings.write_text(text + "epochs = 1\n")

    def run_python(self, code):
        if not any(mark in code for mark in UNFINISHED_CODE):
            with chdir(self.project.folder), redirect_stdout(io.StringIO()) as out:
                exec(code, {})
            self.printed = out.getvalue()

    def expect(self, block):
        printed = comparable(self.printed)
        for piece in map(comparable, re.split(r"\n|\.\.\.", block)):
            if self.is_tuned:  # A training's figures move a little with the hardware.
                assert without_figures(piece) in without_figures(printed)
            else:
                assert piece in printed
        self.outputs_checked += 1

    def do_by_hand(self, words):
        """What a page asks of its reader before a command."""
        folder = self.project.folder

        def fill_in(name, change):
            change(pd.read_excel(folder / name)).to_excel(folder / name, index=False)

        def add_to(name, **cells):
            pd.read_csv(folder / name).assign(**cells).to_csv(folder / name, index=False)

        if "--pairs" in words:
            fill_in(words[-1], filled)
        elif "--grades" in words:
            fill_in(words[1], lambda sheet: sheet.assign(grade="yes"))
        elif words[:2] == ["errors", "import"]:
            fill_in(words[2], lambda sheet: sheet.assign(label="AD", reviewer="first"))
        elif words[0] == "import":
            add_to(words[1], answer="billing")
        elif "audit/review_queue.csv" in words:
            add_to("audit/review_queue.csv", label="billing", reviewer="first")
        elif words[0] == "alerts":
            self.project.settings('corpus = "tickets.csv"\n[alerts]\nurl_envs = ["TEAM_SLACK"]\n')
        for name, pattern in LOGS.items():
            if any(word.endswith(name) for word in words):
                shutil.copy(next((ROOT / "tests/logs/fixtures").glob(pattern)), folder / name)


@pytest.fixture(autouse=True)
def _a_hosted_model_and_a_webhook(monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    with ScriptedOpenAI(lambda call: "Yes.") as server:
        server.models[0]["id"] = "NAME"
        server.before = lambda call: Response({}) if call.path == "/alerts" else None
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        address = server.url.removeprefix("http://").partition("/")[0]
        monkeypatch.setenv("TEAM_SLACK", f"json://{address}/alerts")
        yield


@pytest.mark.parametrize("name", [name for name in GUIDES if name not in NEED_DOWNLOADS])
def test_a_guide_prints_what_it_shows(name, tmp_path):
    reader = Reader(tmp_path)
    reader.follow(ROOT / f"docs/guides/{name}.md")
    assert reader.outputs_checked or name in ("ui", "workers")


def test_other_output_than_a_page_shows_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text((ROOT / "docs/guides/filter.md").read_text().replace("38.9", "48.9"))
    with pytest.raises(AssertionError, match=r"48\.9"):
        Reader(tmp_path).follow(page)


@pytest.mark.parametrize("name", NEED_DOWNLOADS)
def test_a_guides_commands_work_on_a_tiny_model(name, project):
    from tests.models.local_models import save_tiny_model

    tiny = save_tiny_model(project.folder / "tiny", max_position_embeddings=4096)
    suite = '[suites.english]\ncorpora = ["sample-tickets"]\n'
    project.settings(f"{NO_REWRITES}{suite}[tuning]\nepochs = 1\nquantisation = 'none'\n")
    stand_ins = {
        "md3|published": "sample",
        "nollysenti|hinglish": "sample-tickets",
        "(hf|embed):.*": f"hf:{tiny}",
    }
    reader = Reader(project.folder, stand_ins, has_real_models=False)
    reader.follow(ROOT / f"docs/guides/{name}.md")
    assert len(reader.project.table("predictions")) > 0


@pytest.mark.model
@pytest.mark.long
@pytest.mark.parametrize("name", NEED_DOWNLOADS)
def test_a_guides_opening_prints_what_it_shows_with_the_real_model(name, tmp_path, real_data):
    corpora = ("md3", "nollysenti", "hinglish")
    reader = Reader(tmp_path, {corpus: str(real_data / corpus) for corpus in corpora})
    reader.follow(ROOT / f"docs/guides/{name}.md", only_its_opening=True)
    assert reader.outputs_checked


@pytest.mark.model
@pytest.mark.long
def test_the_tutorial_leads_from_a_block_to_a_pass(tmp_path):
    reader = Reader(tmp_path)
    reader.follow(ROOT / "docs/tutorial.md")
    project = reader.project
    for_the_untuned = project("gate", "--model", "sentiment", expect=3).out
    assert "--tune" in reader.printed and "--tune" not in for_the_untuned
    assert "sentiment-tuned, passes" in comparable(for_the_untuned)
    project("gate", "--model", "distilbert")
    report = (project.folder / "report.html").read_text()
    assert all(words in report for words in ("Why it fails", "The lead actor is sick"))
