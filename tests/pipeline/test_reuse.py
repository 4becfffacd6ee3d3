"""An earlier version's stored result is reused, and never where judging it again would differ."""

import random
from collections import Counter
from contextlib import chdir
from dataclasses import replace
from unittest.mock import patch

import pytest

from mmd3_assets.corpora.catalogue import chosen_corpus
from mmd3_assets.gate import corpus as gate
from mmd3_assets.gate.corpus import Submission, judge_models
from mmd3_assets.gate.result import Cause, Hold
from mmd3_assets.gate.reuse import bases_of
from mmd3_assets.home.opening import open_home
from mmd3_assets.models import registry
from mmd3_assets.models.registry import Registry
from mmd3_assets.pipeline.holds import holds_on
from mmd3_assets.pipeline.stages import results
from mmd3_assets.pipeline.stages.report import read_assessment
from mmd3_assets.pipeline.stages.results import read_evidence, sign_offs
from mmd3_assets.pipeline.workspace import Workspace
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.stats.evidence import CellKey
from mmd3_assets.storage import Store
from mmd3_assets.storage.tables import Tables
from tests.cli.releases import CORPORA, OTHER_TEAM, SIGNED, answers, bring, set_up
from tests.stats.builders import evidence_of, make_answers, make_items, version

ANY_VERDICT = (0, 3, 4)
US, IN = (make_items(subset, 50) for subset in ("en-US", "en-IN"))


def submission():
    names = ("a", "b", "c")
    said = [make_answers(items, 40, model=name) for name in names for items in (US, IN)]
    models = [version(name, day) for day, name in enumerate(names, 1)]
    return Submission(evidence_of([US, IN], said, models=models), GatePolicy())


def with_evidence(given, **changes):
    return replace(given, evidence=replace(given.evidence, **changes))


def with_answer_of_b(given, **values):
    rows = given.evidence.predictions.copy()
    rows.loc[rows.index[rows["model"] == "b"][0], list(values)] = list(values.values())
    return with_evidence(given, predictions=rows)


def with_record_of_b(given, **changes):
    models = given.evidence.models
    return with_evidence(given, models={**models, "b": models["b"].model_copy(update=changes)})


def with_item_seen_by_b(given):
    rows = given.evidence.predictions.query("model == 'b'").head(1)
    return with_evidence(given, seen=rows.assign(learnt=False))


def unchanged(before, after):
    bases = bases_of(before, "code")
    return [name for name, basis in bases_of(after, "code").items() if basis == bases[name]]


@pytest.mark.parametrize(
    "change",
    [
        lambda given: with_answer_of_b(given, answer="another"),
        lambda given: with_answer_of_b(given, correct=False),
        lambda given: with_answer_of_b(given, similarity=0.5),
        lambda given: with_answer_of_b(given, unclear=True),
        lambda given: with_answer_of_b(given, status="failed"),
        lambda given: with_record_of_b(given, family="another"),
        lambda given: with_record_of_b(given, gave_up="c"),
        lambda given: with_evidence(given, outdated=[CellKey("b", "en-US", "en-US", "twp")]),
        lambda given: replace(given, signed_off=["b"]),
        lambda given: replace(given, holds={"b": Hold(Cause.UNCONFIRMED, "")}),
        with_item_seen_by_b,
    ],
)
def test_a_change_in_one_version_reaches_it_and_all_later_ones(change):
    assert unchanged(submission(), change(submission())) == ["a"]


def test_a_change_in_what_all_share_reaches_all():
    given = submission()
    items = given.evidence.items
    assert unchanged(given, submission()) == ["a", "b", "c"]
    assert not unchanged(given, replace(given, policy=GatePolicy(margin=0.2)))
    assert not unchanged(given, with_evidence(given, items=items.assign(method="model")))
    sample = given.evidence.corpus.model_copy(update={"demonstration": True})
    assert not unchanged(given, with_evidence(given, corpus=sample))
    assert not {*bases_of(given, "code").values()} & {*bases_of(given, "later code").values()}
    named = replace(given, policy=GatePolicy(baseline="b"))
    assert not unchanged(named, with_answer_of_b(named, correct=False))


def workspace(project):
    with chdir(project.folder):
        settings, store = open_home(None)
        return Workspace(settings, store, chosen_corpus(settings, store))


def assert_as_from_nothing(project):
    project("gate", expect=ANY_VERDICT)
    work = workspace(project)
    given = Submission(read_evidence(work), work.policy, sign_offs(work).models(), holds_on(work))
    assert repr(read_assessment(work).results) == repr(judge_models(given)[0])


class History:
    """What a team does to its home, one random step at a time."""

    def __init__(self, project, seed):
        self.project = set_up(project)
        self.random = random.Random(seed)
        self.registry = Registry(Store(project.home / "store"))
        self.rows = CORPORA["chat"].copy()

    def any_version(self):
        return self.random.choice(list(self.registry.all().values()))

    def bring(self, *flags, name=""):
        """Answers that pass, need review or are blocked, for a gap or for a drop."""
        start = self.random.randrange(100)
        lost, gained = self.random.choice([(0, 0), (0, 0), (16, 14), (30, 0)])
        said = answers(
            "chat",
            wrong=range(start, start + self.random.choice([1, 6, 12, 30])),
            lost=range(150, 150 + lost),
            gained=range(180, 180 + gained),
        )
        bring(self.project, name or self.random.choice("mmn"), [said], "--corpus=chat", *flags)

    def replace(self):
        self.bring("--replace", name=self.random.choice("mn"))

    def remove(self):
        self.project("models", "remove", self.any_version().name)

    def rename(self):
        """The new name comes from a [[models]] table, which an import cannot have."""
        renamed = self.any_version().model_copy(update={"name": f"r{self.random.randrange(999)}"})
        self.registry.rename(renamed, keeping=())

    def sign_off(self):
        judged = read_assessment(workspace(self.project)).results
        reviews = [name for name, result in judged.items() if result.verdict == "review"]
        if reviews:
            self.project("sign-off", "--model", self.random.choice(reviews), *SIGNED)

    def edit_corpus(self):
        pairs = self.rows["pair_id"] == f"p{self.random.randrange(200)}"
        self.rows.loc[pairs, "label"] = self.rows.loc[pairs, "label"].map(OTHER_TEAM)
        self.rows.to_csv(self.project.folder / "chat.csv", index=False)

    def change_policy(self):
        baseline = f'gate.baseline = "{self.any_version().name}"'
        setting = self.random.choice(["gate.margin = 0.12", "gate.min_score = 0.9", baseline, ""])
        set_up(self.project, setting)
        self.rows.to_csv(self.project.folder / "chat.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_reused_results_are_those_of_judging_from_nothing(project, seed):
    history = History(project, seed)
    for name in "mnmm":
        history.bring(name=name)
    steps = [history.bring] * 3 + [history.replace, history.remove, history.rename]
    steps += [history.sign_off] * 2 + [history.edit_corpus] + [history.change_policy] * 2
    for _ in range(2):
        for step in history.random.sample(steps, len(steps)):
            step()
            assert_as_from_nothing(project)


def work_of_an_import(project, number):
    """Import a further version, as a new process would, and count what that does."""
    results._LAST_JUDGED.clear()
    registry._parsed.cache_clear()
    with (
        patch.object(gate, "judge", wraps=gate.judge) as judge,
        patch.object(registry, "_as_version", wraps=registry._as_version) as parse,
        patch.object(Tables, "manifest", autospec=True, side_effect=Tables.manifest) as manifest,
    ):
        bring(project, "m", [answers("chat", wrong=[number])], "--corpus=chat")
    return Counter(judged=judge.call_count, parsed=parse.call_count, read=manifest.call_count)


def test_an_earlier_version_adds_little_work_to_an_import(project):
    set_up(project)
    *_, before, after = (work_of_an_import(project, number) for number in range(5))
    # The new version, and the one that gave up its name.
    assert before["judged"] == after["judged"] == 2
    added = after - before
    # Its record is parsed for each check of the store. Freshness needs its cells' manifests.
    assert added["parsed"] <= 6 and added["read"] <= 90, added


def test_results_that_are_damaged_are_judged_again(project):
    set_up(project)
    for number in range(3):
        work_of_an_import(project, number)
    digest = workspace(project).required("gate").parts["results"]
    next(project.home.rglob(f"{digest[:24]}.parquet")).write_bytes(b"damaged")
    assert work_of_an_import(project, 3)["judged"] == 4
    assert_as_from_nothing(project)


def test_arranged_answers_are_taken_over_only_where_nothing_differs():
    def shares_cells(given):
        earlier = submission().evidence
        cells = earlier.cells
        given.evidence.take_over(earlier)
        return given.evidence.cells is cells

    evidence = submission().evidence
    assert shares_cells(submission())
    assert not shares_cells(with_answer_of_b(submission(), correct=False, status="failed"))
    assert not shares_cells(with_item_seen_by_b(submission()))
    assert not shares_cells(with_evidence(submission(), items=evidence.items.assign(cluster="one")))
    sample = evidence.corpus.model_copy(update={"demonstration": True})
    assert not shares_cells(with_evidence(submission(), corpus=sample))
