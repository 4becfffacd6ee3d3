"""The recipes in docs/architecture.md: a metric, a task, a stage, a corpus and a provider."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd
import pytest

from mmd3_assets import Settings, build_definitions
from mmd3_assets.corpora import catalogue
from mmd3_assets.corpora.corpus import Corpus, Terms
from mmd3_assets.corpora.taboo.corpus import TabooCorpus
from mmd3_assets.models.asking import Reply
from mmd3_assets.models.providers import PROVIDERS, spec_forms
from mmd3_assets.models.providers.provider import Provider
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.stage import Export, Items, Output, Reads, Stage
from mmd3_assets.pipeline.stages.scores import Scores
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.storage import Store
from mmd3_assets.tasks.metric import ACCURACY, Metric
from mmd3_assets.tasks.task import TASKS, Task
from mmd3_assets.tuning.recipes import obstacle
from mmd3_assets.vocabulary import FOLDER_KINDS, SPEC_FORMS
from tests.commands import NO_REWRITES
from tests.scripted_openai import ScriptedOpenAI, completion
from tests.stats.builders import only

ROOT = Path(__file__).parents[2]
TABOO_WORDS = re.compile(r"\b(twp|tws|taboo|masks?|masked|speakers? pairs?|games?)\b", re.I)


class Wordiness(Metric):
    name = "wordiness"
    meaning = "the number of words in the answer"
    worst, best = 10, 0

    def score(self, answers, store):
        return answers["answer"].str.split().str.len()


class Spell(Task):
    name = "spell"
    summary = "spell the answer out"
    metrics = (ACCURACY, Wordiness())

    def template(self, style):
        return "Spell the answer, letter by letter: {{ text }}"

    def is_correct(self, answer, target):
        return answer.replace(" ", "").casefold() == target.replace(" ", "").casefold()


SPELL = TASKS.add(Spell())


class Tickets(Items):
    """Made-up tickets."""

    def make(self, work, partition):
        rows = pd.DataFrame({"clip_id": [f"{partition[0]}-{n}" for n in range(200)]})
        rows = rows.assign(subset=partition[0], split="test", target="ab", source="", method="")
        clusters = [f"author {n % 20}" for n in range(200)]
        return Output({"rows": rows.assign(text=rows["clip_id"], cluster=clusters)})


class Refusals(Stage):
    """The answers that a model refused to give."""

    name = "refusals"
    reads = (Reads(Scores),)
    exports = (Export("refusals"),)

    def make(self, work, partition):
        return Output({"rows": work.rows(Scores).query("status == 'refused'")})


class TicketCorpus(Corpus):
    layouts = ("tickets",)
    tasks: ClassVar = (SPELL,)
    terms = Terms(item="ticket", text="message", cluster="author", reading="a support ticket")
    reference: ClassVar = "en"
    policy: ClassVar = GatePolicy(metric="wordiness", margin=0.05)

    @classmethod
    def find(cls, text):
        known = cls(name="tickets", layout="tickets", location="tickets", native=("en", "pcm"))
        return known if text == "tickets" else None

    @property
    def stages(self):
        return [Refusals(), Tickets()]


@dataclass(frozen=True)
class Parrot:
    word: str

    @property
    def identity(self):
        return {"parrot": self.word}

    def answer(self, requests):
        yield [(position, Reply(self.word)) for position in range(len(requests))]


class Parrots(Provider):
    kind = "parrot"
    forms = ("parrot:WORD",)

    def open(self, version, context):
        return Parrot(version.source)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(catalogue, "KINDS", [TicketCorpus, *catalogue.KINDS])
    with ScriptedOpenAI() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def report_of(project):
    page = Path(project("report").out.strip()).read_text()
    shown = re.sub(r"<(script|style).*?</\1>|<[^>]+>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(shown).split())


def run_tickets(project, server, en, pcm):
    """Each side replies by a function of the call and the ticket's number."""

    def script(call):
        subset, number = call.text.rpartition(" ")[2].split("-")
        return {"en": en, "pcm": pcm}[subset](call, int(number))

    server.script = script
    return project("run", "--corpus", "tickets", "--model", "openai:chat")


def brief(call, number):
    return "ab"


def refusing(call, number):
    return completion(call, None, refusal="No.") if number < 40 else "ab"


@pytest.mark.slow
def test_a_third_task_and_its_metric_reach_the_table_the_gate_and_the_report(
    project, server, monkeypatch
):
    monkeypatch.setattr(TabooCorpus, "tasks", (*TabooCorpus.tasks, SPELL))
    rows = [
        (f"{variety}{n}x", variety, "Kite", f"Describer: Clue {n} {variety}.\nGuesser: Kite")
        for variety in ("en-US", "en-KE")
        for n in range(90)
    ]
    games = pd.DataFrame(rows, columns=["id", "variety", "target", "conversation"])
    games.to_csv(project.folder / "games.csv", index=False)
    project.settings(f'{NO_REWRITES}[gate]\nmetric = "wordiness"\ntasks = ["spell"]')
    server.script = lambda call: "k i t e" if "en-KE" in call.text else "Kite"

    assert "wordiness" in project("run", "--corpus", "games.csv", "--model", "openai:chat").out
    metrics = project.table("metrics").query("subset == 'en-KE'").set_index(["task", "metric"])
    assert metrics["value"].drop("similarity", level="metric").to_dict() == pytest.approx(
        {
            ("spell", "accuracy"): 1,
            ("spell", "wordiness"): 0.4,
            ("twp", "accuracy"): 0,
            ("tws", "accuracy"): 0,
        }
    )
    assert ("spell", "similarity") not in metrics.index
    said = " ".join(project("gate", expect=3).out.split())
    assert "(en-KE) has a wordiness 30.0 points above" in said
    page = report_of(project)
    assert "SPELL: spell the answer out" in page
    assert "Wordiness is the number of words in the answer, and lower is better" in page
    assert "has a wordiness 30.0 points above" in page

    project.settings(f'{NO_REWRITES}[gate]\nmetric = "wordiness"\ntasks = ["twp"]')
    assert "TWP has no wordiness" in project("gate", expect=4).out


@pytest.mark.slow
def test_another_corpus_brings_its_policy_its_stage_and_its_words(project, server):
    printed = run_tickets(project, server, brief, refusing)
    decision = only(project.table("gate"), reference="en", metric="wordiness", margin=0.05)
    # A refusal is the worst score. As a 0 it would be the best, and the model would pass.
    assert (decision.verdict, decision.gap) == ("block", pytest.approx(0.2 * 0.9))
    assert len(project.table("refusals")) == 40
    said = [printed.out, printed.err, project("gate", expect=3).out, report_of(project)]
    assert "from 20 authors" in said[2] and "tickets that share their author" in said[3]
    assert TABOO_WORDS.findall(" ".join([*said, project("build").out])) == []

    project.settings("[gate]\nmargin = 0.6")
    assert only(project.table("gate"), metric="wordiness", margin=0.6).verdict == "pass"


def test_another_provider_is_named_asked_judged_and_not_tuned(project, server, monkeypatch):
    monkeypatch.setitem(PROVIDERS, Parrots.kind, Parrots())
    asked = ("run", "--corpus", "tickets", "--model", "parrot:ab")
    assert "400" in project(*asked, "--dry-run").out
    project(*asked)
    assert set(project.table("predictions")["raw"]) == {"ab"}
    assert only(project.table("gate"), metric="wordiness", reference="en").gap == 0
    assert "parrot:ab" in report_of(project)
    assert "parrot:WORD" in project("run", "--model", "nothing", expect=2).err
    assert "cannot be tuned" in obstacle(Registry(Store(project.home / "store")).find("parrot:ab"))


def test_the_help_and_the_settings_know_every_kind_of_spec():
    assert spec_forms() == SPEC_FORMS
    assert {kind for kind in PROVIDERS if PROVIDERS[kind].loads_folders} == set(FOLDER_KINDS)


def test_only_providers_and_the_migration_name_a_kind_of_model():
    kinds = "|".join(PROVIDERS)
    tested = re.compile(rf"""kind (==|!=|in|not in) \(?["']({kinds})["']""")
    files = (path for path in (ROOT / "mmd3_assets").rglob("*.*") if path.suffix in (".py", ".j2"))
    assert {path.parent.name for path in files if tested.search(path.read_text())} == {"migration"}


def test_the_manuals_recipes_are_the_code_that_is_tested_here():
    manual = (ROOT / "docs" / "architecture.md").read_text()
    recipes = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    tested = set(Path(__file__).read_text().splitlines())
    assert len(recipes) == 5
    assert [line for recipe in recipes for line in recipe.splitlines() if line not in tested] == []


def test_the_references_refusals_cannot_hide_a_shortfall(project, server):
    run_tickets(project, server, refusing, lambda call, number: "a b" if number % 9 else "ab")
    assert "could hide a shortfall" in " ".join(project("gate", expect=4).out.split())


def test_a_stage_takes_its_place_in_the_graph_from_what_it_reads(server, tmp_path):
    graph = build_definitions(Settings(home=tmp_path, corpus="tickets")).resolve_asset_graph()
    parents = {n.key.path[-1]: {key.path[-1] for key in n.parent_keys} for n in graph.asset_nodes}
    assert parents["refusals"] == {"scores"} and "refusals" in parents["report"]
    assert parents["splits"] == set() and parents["gaps"] == {"scores", "splits"}


@pytest.mark.dagster
@pytest.mark.slow
def test_a_stage_cannot_read_what_it_has_not_declared(project, server, monkeypatch):
    monkeypatch.setattr(Refusals, "make", lambda self, work, _: Output({"rows": work.items()}))
    project("build", "--corpus", "tickets")
    assert "reads splits without declaring it" in project("report", expect=1).err


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ('[gate]\nmetric = "wordyness"', (), "line 2: gate.metric: there is no metric 'wordyness'"),
        ('[gate]\nmetric = "similarity"', (), "There is no metric 'similarity'"),
        ('[gate]\ntasks = ["spel"]', (), "line 2: gate.tasks: there is no task 'spel'"),
        ('[[watch]]\nspec = "openai:a"\ntasks = ["x"]', (), "watch.tasks: there is no task 'x'"),
        ("", ("--task", "twp"), "There is no task 'twp'. Choose from spell."),
    ],
)
def test_an_unknown_name_is_refused_before_any_model_is_asked(
    project, server, settings, flags, message
):
    project.settings(settings)
    refused = project("run", "--corpus", "tickets", "--model", "openai:chat", *flags, expect=2)
    assert message in refused.err and server.chats == []


@pytest.mark.parametrize(
    "package", ["pipeline", "stats", "gate", "report", "tuning", "automation", "defs", "../checks"]
)
def test_from_the_items_on_nothing_names_taboo(package):
    folder = ROOT / "mmd3_assets" / package
    texts = {path: path.read_text() for path in folder.rglob("*.*") if path.suffix != ".pyc"}
    # pandas has a method called mask.
    found = {p.name: TABOO_WORDS.findall(t.replace(".mask(", "")) for p, t in texts.items()}
    assert texts and {name: words for name, words in found.items() if words} == {}
