"""The manual's commands, run on the sample with small stand-ins for large models."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

from mmd3_assets.cli.init import commented_settings
from mmd3_assets.cli.main import app
from tests.corpora.labelled.builders import tickets
from tests.corpora.labelled.speakers import filled
from tests.models.local_models import save_tiny_model
from tests.scripted_openai import ScriptedOpenAI

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]
SETTINGS = '[[models]]\nspec = "openai:NAME"\nname = "NAME"\n[tuning]\nepochs = 1\n'
SETTINGS += '[suites.english]\ncorpora = ["sample-tickets"]\n'
STAND_INS = {
    "md3|published": "sample",
    "nollysenti|redial|intents|hinglish|tickets.csv": "sample-tickets",
    "(hf|embed):.*": "hf:./tiny",
    "SPEC": "openai:NAME",
    "OLD_NAME": "my-system",
}
LOGS = {
    "samples.jsonl": "samples_tickets_2*",
    "us.eval": "*_us.eval",
    "in.eval": "*_in.eval",
    "results.json": "promptfoo.json.gz",
}
ASSISTANT = ROOT / "examples/assistant"
ON_ASSISTANTS = [ROOT / "docs/assistants.md", ASSISTANT / "README.md"]
APART = [ROOT / "docs/tutorial.md", *ON_ASSISTANTS]  # These have tests of their own.
SERVERS = ("ui", "worker")  # They never end, so only their flags are tried here.
# A misspelt command exits with 2 as well, so a refusal counts only with its reason.
REFUSALS = {"sign-off": "cannot be signed off", "alerts": "No channel is set"}


def commands(pages):
    for page in pages:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
            for line in block.replace("\\\n", " ").splitlines():
                if line.startswith("mmd3 "):
                    if "parity" in line:  # The sample tickets have nothing to train on.
                        line = re.sub("nollysenti|hinglish", "md3", line)
                    yield tuple(map(stand_in, shlex.split(line, comments=True)[1:]))


def stand_in(word):
    return next((new for old, new in STAND_INS.items() if re.fullmatch(old, word)), word)


def try_command(project, words):
    """The sample is no evidence, no channel is set, and the example's router is to be blocked."""
    if reason := REFUSALS.get(words[0]):
        assert reason in project(*words, expect=2).err
    elif words[0] in SERVERS:
        project(*words, "--help")
    else:
        project(*words, expect=4 if words[0] == "gate" else 3 if "--gate" in words else 0)


def unknown_words(text):
    """Of a command that a sentence names, and that may lack its arguments."""
    command, words = get_command(app), text.split()[1:]
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if (name := words.pop(0)) not in command.commands:
            return [name]
        command = command.commands[name]
    flags = {"--help", *(flag for one in command.params for flag in one.opts + one.secondary_opts)}
    return [word for word in words if word.startswith("--") and word.split("=")[0] not in flags]


def do_by_hand(project, words):
    """What a page asks of its reader between two commands."""
    if words[:2] == ("errors", "import"):
        sheet = project.folder / words[2]
        pd.read_excel(sheet).assign(label="AD", reviewer="first").to_excel(sheet, index=False)
    if "--pairs" in words:
        sheet = project.folder / words[words.index("--pairs") + 1]
        filled(pd.read_excel(sheet)).to_excel(sheet, index=False)
    if "--encoding" in words:
        rows = tickets().assign(text=lambda rows: rows["text"] + " Café")
        rows.to_csv(project.folder / "from-excel.csv", index=False, encoding="cp1252")
    if "--adapter" in words:
        trained = next((project.home / "store/files/adapters").iterdir())
        shutil.copytree(trained, project.folder / words[words.index("--adapter") + 1])


@pytest.mark.slow
def test_every_command(sample, monkeypatch):
    shutil.copytree(ROOT / "examples/support-routing", sample.folder, dirs_exist_ok=True)
    for example in ("scam-filter/probabilities.csv", "voice-requests/transcripts.csv"):
        shutil.copy(ROOT / "examples" / example, sample.folder)
    sample.settings((sample.folder / "mmd3.toml").read_text() + SETTINGS)
    save_tiny_model(sample.folder / "tiny", max_position_embeddings=4096)
    for name, pattern in LOGS.items():
        shutil.copy(next((ROOT / "tests/logs/fixtures").glob(pattern)), sample.folder / name)
    (sample.folder / "keywords.py").write_text("route = lambda asked: ['billing'] * len(asked)")
    sample("import", sample.answers({"en-US": 9, "en-IN": 9}), "--model", "my-system")
    with ScriptedOpenAI(lambda call: "AD") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("MMD3_CORPUS", "sample")  # Whichever one the page before used.
        server.models[0]["id"] = "NAME"
        for words in dict.fromkeys(commands(page for page in PAGES if page not in APART)):
            do_by_hand(sample, words)
            task = () if "sample-tickets" in words else ("--task", "twp")
            small = ("--subset", "en-US", *task, "--limit", 2)
            is_asked = "hf:./tiny" in words and words[0] != "models"
            try_command(sample, words + small if is_asked else words)


@pytest.mark.slow
def test_the_commands_on_assistants(project, monkeypatch):
    shutil.copytree(ASSISTANT, project.folder, dirs_exist_ok=True)
    monkeypatch.setattr("sys.path", [*sys.path])
    with ScriptedOpenAI(lambda call: "Yes.") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for words in commands(ON_ASSISTANTS):
            if "--grades" in words:
                sheet = project.folder / words[1]
                pd.read_excel(sheet).assign(grade=1).to_excel(sheet, index=False)
            project(*words, expect=3 if words[0] == "gate" else 0)
    assert set(project.table("gate").query("verdict == 'block'")["metric"]) == {
        "acceptance",
        "refusal_rate",
    }


@pytest.mark.parametrize(
    ("line", "misspelt"),
    [
        ("mmd3 gaet", "gaet"),
        ("mmd3 alerts tset", "tset"),
        ("mmd3 gate --margn 0.05", "--margn"),
        ("mmd3 sign-off --modle NAME --by A --reason B --expires 2999-01-01", "--modle"),
        ("mmd3 ui --prot 3001", "--prot"),
    ],
)
def test_a_misspelt_command_or_flag_fails_both_checks(project, line, misspelt):
    with pytest.raises(AssertionError, match=f"No such (command|option).*{misspelt}"):
        try_command(project, line.split()[1:])
    assert unknown_words(line) == [misspelt]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_in_sentences_exist(page):
    named = re.findall(r"`(mmd3 [^`]+)`", page.read_text())
    assert [text for text in named if unknown_words(text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)


def test_the_settings_page_is_what_init_writes():
    assert commented_settings({}) in (ROOT / "docs/settings.md").read_text()
