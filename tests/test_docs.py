"""What the manual names exists, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from mmd3_assets.cli.main import app
from mmd3_assets.settings_file import load_settings

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]
SOURCE_FOLDERS = ("mmd3_assets", "checks", "resources", "benchmarks", "examples", "tests")
COMMAND = get_command(app)


def blocks(page, kind):
    return re.findall(f"```{kind}\n(.*?)```", page.read_text(), re.DOTALL)


def unknown_words(text):
    """Of a command that may lack its arguments."""
    command, words = COMMAND, shlex.split(text, comments=True)[1:]
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        name = words.pop(0)
        if name not in command.commands:
            return [name]
        command = command.commands[name]
    flags = {flag for option in command.params for flag in option.opts + option.secondary_opts}
    return [word for word in words if word.startswith("--") and word not in {"--help", *flags}]


def leads_somewhere(target, anchor):
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
    return anchor in (re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings)


def links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_command_and_flag_exists():
    named = []
    for page in MANUAL:
        named += re.findall(r"`(mmd3 [^`]+)`", page.read_text())
        script = "".join(blocks(page, "sh")).replace("\\\n", " ")
        named += re.findall(r"^mmd3 .*", script, re.MULTILINE)
    assert len(named) > 100
    assert [text for text in named if unknown_words(text)] == []
    assert unknown_words("mmd3 alerts tset") == ["tset"]
    assert unknown_words("mmd3 gate --margn 0.05") == ["--margn"]


def test_every_block_of_settings_can_be_read(tmp_path):
    shown = [block for page in MANUAL for block in blocks(page, "toml")]
    assert shown
    for block in shown:
        (tmp_path / "mmd3.toml").write_text(block)
        load_settings(tmp_path / "mmd3.toml")


def test_links_lead_somewhere():
    broken = [(page, *link) for page in PAGES for link in links(page) if not leads_somewhere(*link)]
    assert broken == []
    assert not leads_somewhere(ROOT / "README.md", "no-such-heading")


def test_the_pages_that_the_source_names_exist():
    files = [ROOT / "Makefile", ROOT / "pyproject.toml"]
    for folder in SOURCE_FOLDERS:
        for suffix in ("py", "j2", "js", "md", "toml"):
            files += (ROOT / folder).rglob(f"*.{suffix}")
    named = {
        mention
        for file in files
        for mention in re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text())
    }
    assert named
    assert [path for path, anchor in named if not leads_somewhere(ROOT / path, anchor)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(ROOT.glob("docs/**/*.md")) - {target for target, _ in links(index)} == {index}


def test_the_reference_is_current():
    pages = runpy.run_path(ROOT / "docs/generate_reference.py")["pages"]()
    outdated = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert outdated == [], "Run `make reference`."


@pytest.mark.parametrize("name", ["assistant", "../checks", "nothing"])
def test_an_example_replaces_nothing_and_must_be_one_of_the_list(project, name):
    (project.folder / "assistant").mkdir()
    project("init", "--example", name, expect=2)
    assert [path.name for path in project.folder.rglob("*")] == ["assistant"]
