"""A run that lacks answers is judged at its largest complete look."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.early_stopping import CORPUS, TARGETS, answers_to, paired_items, shares_of
from mmd3_assets.gate.baseline_file import baseline_of, with_baseline
from mmd3_assets.gate.result import Baseline, Cause
from mmd3_assets.gate.suites import SuiteMember, suite_result
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.order import asking_order
from tests.stats.builders import results_of, version


class Trial:
    """A corpus of pairs, and models whose errors are given by their places in its order."""

    def __init__(self, items=None, corpus=CORPUS):
        self.items = paired_items(2000) if items is None else items
        self.corpus = corpus
        order = asking_order(self.items, corpus).drop_duplicates("clip_id")
        rows = self.items.merge(order[["clip_id", "turn"]], how="left")
        self.place = rows.groupby("subset")["turn"].rank().to_numpy(int) - 1
        self.answers, self.models = [], {}

    def model(self, name, asked, *, wrong=(), lost=(), failed=(), lost_in="en-IN"):
        is_wrong = np.isin(self.place, wrong)
        is_wrong |= np.isin(self.place, lost) & (self.items["subset"] == lost_in)
        answers = answers_to(self.items, ~is_wrong, name)
        answers.loc[np.isin(self.place, failed), ["status", "correct"]] = ["failed", False]
        self.answers.append(answers[self.place < asked])
        self.models[name] = version(name, len(self.models) + 1)
        return self

    @property
    def evidence(self):
        return Evidence(self.corpus, self.items, pd.concat(self.answers), None, self.models)

    def result(self, evidence=None, **settings):
        policy = self.corpus.policy.model_copy(update=settings)
        return [*results_of(evidence or self.evidence, policy).values()][-1]


def looks(result, kind="gap"):
    return {(d.verdict, d.cause, d.look) for d in result.of_kind(kind) if d.is_whole}


AWAITED = {("review", Cause.PARTIAL, 0)}


@pytest.mark.parametrize(("asked", "look"), [(200, 200), (399, 200), (1999, 800)])
def test_a_fair_model_passes_at_its_largest_complete_look(asked, look):
    result = Trial().model("m", asked).result()
    assert looks(result) == {("pass", Cause.NONE, look)}
    assert result.stopped_early and result.questions == (2 * asked, 4000)


def test_a_limit_that_has_proven_a_block_says_so():
    result = Trial().model("m", 60, lost=range(20)).result()
    assert looks(result) == {("block", Cause.NONE, 50)} and result.stopped_early


@pytest.mark.parametrize(("lost", "whole"), [(8, "pass"), (28, "block")])
def test_a_look_needs_more_proof_than_a_whole_corpus_of_its_size(lost, whole):
    small = Trial(paired_items(400)).model("m", 400, lost=range(lost)).result()
    assert small.verdict == whole and not small.stopped_early
    result = Trial().model("m", 400, lost=range(lost)).result()
    assert looks(result) == AWAITED and not result.stopped_early


def test_nothing_before_the_first_look_and_no_other_sample_is_a_look():
    assert looks(Trial().model("m", 49, lost=range(49)).result()) == AWAITED
    trial = Trial().model("m", 2000)
    trial.answers = [trial.answers[0][trial.place > 0]]
    assert looks(trial.result()) == AWAITED


def test_no_later_answer_stands_in_for_a_failed_one():
    assert looks(Trial().model("m", 900, failed=[150]).result()) == AWAITED
    assert looks(Trial().model("m", 900, failed=[450]).result()) == {("pass", Cause.NONE, 400)}


def test_answers_beyond_the_look_can_rule_out_its_pass():
    assert looks(Trial().model("m", 799, lost=range(400, 460)).result()) == AWAITED


def test_a_model_that_does_not_read_cannot_pass_by_luck():
    is_lucky = np.arange(400) % 100 < 56
    trial = Trial().model("m", 400, wrong=np.flatnonzero(~is_lucky))
    assert looks(trial.result()) == AWAITED


@pytest.mark.parametrize("column", ["category", "target"])
def test_no_pass_comes_while_a_part_is_thin(column):
    items = paired_items(2000)
    is_rare = items["pair_id"].astype(int) % 20 == 0
    items[column] = np.where(is_rare, "negative", "positive")
    assert looks(Trial(items).model("m", 400).result()) == AWAITED
    assert Trial(items).model("m", 800).result().verdict == "pass"


def test_no_pass_comes_while_a_category_looks_bad():
    trial = Trial(paired_items(2000, has_categories=True))
    rare = np.unique(trial.place[trial.items["category"] == "rare"])
    assert looks(trial.model("m", 800, lost=rare[:3]).result()) == AWAITED


def test_no_pass_comes_before_a_cluster_that_could_turn_it():
    items = paired_items(2000)
    number = items["pair_id"].astype(int)
    trials = (
        Trial(items.assign(cluster=np.where(number // 200 == at, "one writer", "")))
        for at in range(10)
    )
    trial = next(t for t in trials if t.place[t.items["cluster"] != ""].min() >= 400)
    assert looks(trial.model("m", 400).result()) == AWAITED


def test_unpaired_varieties_have_their_own_looks():
    items = paired_items(4000).assign(pair_id="").head(4300)
    trial = Trial(items, CORPUS.model_copy(update={"has_pairs": False}))
    (gap,) = trial.model("m", 400).result().of_kind("gap")
    assert (gap.verdict, gap.n, gap.reference_n) == ("pass", 300, 400)


@pytest.mark.parametrize(("wrong", "verdict"), [(40, "pass"), (64, "review"), (120, "block")])
def test_the_floor_needs_the_same_proof(wrong, verdict):
    assert Trial().model("m", 400, wrong=range(wrong)).result(min_score=0.8).verdict == verdict


@pytest.mark.parametrize(("wrong", "verdict"), [(0, "pass"), (8, "review"), (40, "block")])
@pytest.mark.parametrize("lost", [0, 400], ids=["approved", "never approved"])
def test_a_regression_needs_the_same_proof(wrong, verdict, lost):
    trial = Trial().model("old", 2000, lost=range(2000 - lost, 2000))
    assert trial.model("new", 400, wrong=range(wrong)).result().verdict == verdict


def test_the_best_version_must_be_ruled_out_too():
    trial = Trial().model("best", 2000).model("last", 2000, wrong=range(0, 2000, 25))
    wrong = [*range(0, 2000, 25), *range(1, 2000, 100)]
    result = trial.model("new", 400, wrong=wrong).result()
    open_against = {d.slice.baseline for d in result.decisions if d.awaits_answers}
    assert open_against == {Baseline.BEST}


@pytest.mark.parametrize(("asked", "verdict"), [(400, "review"), (800, "pass"), (2000, "pass")])
def test_a_baseline_that_is_gone_has_had_its_last_look(asked, verdict):
    trial = Trial().model("old", 400).model("new", asked, wrong=range(8))
    assert trial.result().verdict == "review"
    for name, known in trial.models.items():
        trial.models[name] = known.model_copy(update={"kind": "openai", "revision": name})
    assert trial.result().verdict == verdict


@pytest.mark.parametrize("asked", [200, 2000])
@pytest.mark.parametrize(("wrong", "verdict"), [(12, "review"), (40, "block")])
def test_a_drop_from_a_baseline_that_stopped_early_needs_the_same_proof(asked, wrong, verdict):
    result = Trial().model("old", 200).model("new", asked, wrong=range(wrong)).result()
    assert result.verdict == verdict


@pytest.mark.parametrize(("each", "verdict"), [(5, "pass"), (40, "review")])
def test_a_few_speakers_who_are_all_understood_prove_nothing(each, verdict):
    items = paired_items(2000)
    items["cluster"] = (items["pair_id"].astype(int) // each).astype(str)
    assert Trial(items).model("m", 800).result().verdict == verdict


def test_an_advisory_corpus_that_may_yet_block_holds_its_suite_up():
    def member(lost, **options):
        return SuiteMember(
            "", results={"m": Trial().model("m", 200, lost=lost).result()}, **options
        )

    for lost, verdict in (((), "pass"), (range(18), "review")):
        assert suite_result("m", [member(()), member(lost, advisory=True)]).verdict == verdict


def test_a_drop_that_the_baseline_cannot_rule_out_waits_for_the_baseline():
    result = Trial().model("old", 200).model("new", 800, wrong=range(8)).result()
    assert looks(result, "regression") == AWAITED
    assert not any(decision.awaits_answers for decision in result.decisions)


def test_a_version_that_was_blocked_early_holds_no_later_one_up():
    result = Trial().model("old", 50, lost=range(25)).model("new", 200).result()
    assert result.verdict == "pass"


def test_a_saved_baseline_that_stopped_early_still_guards():
    old = Trial().model("old", 400)
    file = baseline_of([(old.evidence, CORPUS.policy, old.result())])
    for wrong, verdict in ((0, "pass"), (60, "block")):
        new = Trial().model("new", 400, wrong=range(wrong))
        result = new.result(with_baseline(new.evidence, file, "old"), baseline="old")
        assert result.verdict == verdict


def with_rewrite(items):
    rewrite = items.query("subset == 'en-US'").assign(subset="indian", source="en-US")
    items = pd.concat([items, rewrite.assign(text=rewrite["text"] + " only")], ignore_index=True)
    native = tuple(items.query("source == ''")["subset"].unique())
    return Trial(items, CORPUS.model_copy(update={"asked_rewrites": ("indian",), "native": native}))


@pytest.mark.parametrize(("lost", "verdict"), [(0, "pass"), (28, "review"), (60, "block")])
def test_a_rewrite_that_may_yet_block_is_in_the_way_of_a_pass(lost, verdict):
    trial = with_rewrite(paired_items(2000)).model("m", 400, lost=range(lost), lost_in="indian")
    assert trial.result().verdict == verdict


def test_rewrites_alone_settle_early_and_do_not_pass():
    result = with_rewrite(paired_items(2000).head(2000)).model("m", 400).result()
    assert looks(result) == {("review", Cause.SYNTHETIC, 400)} and result.stopped_early


def test_a_reference_that_nobody_named_is_turned_round_at_the_look():
    items = paired_items(2000).replace({"subset": {"en-US": "a", "en-IN": "b"}})
    corpus = CORPUS.model_copy(update={"native": ("a", "b"), "reference_subset": "a"})
    assert Trial(items, corpus).model("m", 400).result().verdict == "pass"
    result = Trial(items, corpus).model("m", 400, lost=range(28), lost_in="a").result()
    assert result.verdict == "review" and result.decisions[0].awaits_answers


@pytest.mark.slow
@pytest.mark.parametrize("target", [TARGETS[0], TARGETS[1], TARGETS[3]], ids=lambda t: t.title)
def test_simulated_runs_meet_their_targets(target):
    assert target.is_met(shares_of(target, 20))


def test_a_guessed_reference_asks_for_the_gaps_that_are_at_a_look():
    items = paired_items(1000).replace({"subset": {"en-US": "a", "en-IN": "b"}})
    third = items[1000:].assign(subset="c", text=items["text"] + " too")
    corpus = CORPUS.model_copy(update={"native": ("a", "b", "c"), "reference_subset": "a"})
    trial = Trial(pd.concat([items, third], ignore_index=True), corpus)
    trial.model("m", 1000, lost=range(0, 1000, 12), lost_in="a")
    trial.answers = [trial.answers[0][(trial.items["subset"] != "c") | (trial.place < 200)]]
    assert {d.slice.subset for d in trial.result().decisions if d.awaits_answers} == {"c"}
