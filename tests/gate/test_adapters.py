"""An adapter is judged as it would be shipped."""

from dataclasses import replace

import numpy as np
import pytest

from mmd3_assets.gate.baseline_file import baseline_of, with_baseline
from mmd3_assets.gate.result import Result
from mmd3_assets.settings.models import PRESETS
from mmd3_assets.settings.policies import GatePolicy
from tests.stats.builders import assess, evidence_of, make_answers, make_items, only, version

US, IN = (make_items(subset, 600, pairs=0, train=10) for subset in ("en-US", "en-IN"))
POOL = "en-US+en-IN"


def judged(*history, preset="parity"):
    return assess(evidence_for(*history, preset=preset), GatePolicy())


def evidence_for(*history, preset="parity"):
    """Each model with the items that it gets right untuned and, if given, with its adapter."""
    models, answers = [], []
    for day, (name, *forms) in enumerate(history, 1):
        recipe = PRESETS[preset].model_copy(update={"seed": day})
        model = version(name, day, tuning=recipe if forms[1:] else None)
        models.append(model.model_copy(update={"id": name, "revision": name.partition("-seed")[0]}))
        answers += [
            make_answers(items, right, model=name, tuned_on=tuned_on)
            for tuned_on, rights in zip(("", POOL), forms, strict=False)
            for items, right in zip((US, IN), rights, strict=True)
        ]
    return evidence_of([US, IN], answers, models=models)


def verdict(found, model):
    return found.results[model].verdict


def test_a_closed_gap_passes_though_the_untuned_model_would_not():
    history = ("tuned", (550, 400), (548, 545))
    found = judged(history)
    assert verdict(found, "tuned") == "pass" and set(found.decisions["form"]) == {POOL}
    assert verdict(judged(history, preset="quick"), "tuned") == "block"


def test_a_gap_that_is_closed_by_lowering_the_reference_blocks():
    found = judged(("tuned", (550, 400), (450, 450)))
    row = only(found.decisions, verdict="block")
    assert (row.kind, row.subset, row.reference_tuned_on) == ("regression", "en-US", "")
    assert "the untuned model" in row.reason


@pytest.mark.parametrize("train", [10, 0])
def test_the_untuned_model_never_passes_for_an_adapter_that_is_still_to_test(train):
    items = [make_items(subset, 600, pairs=0, train=train) for subset in ("en-US", "en-IN")]
    answers = [make_answers(own, 550, model="tuned") for own in items]
    models = [version("tuned", tuning=PRESETS["parity"])]
    found = assess(evidence_of(items, answers, models=models), GatePolicy())
    assert verdict(found, "tuned") == "review"


def test_an_adapter_must_match_the_approved_version_before_it():
    found = judged(("good", (580, 580)), ("tuned", (450, 300), (450, 450)))
    assert verdict(found, "tuned") == "block"


def test_a_later_version_must_match_the_adapter_that_was_approved():
    found = judged(("tuned", (450, 300), (580, 580)), ("plain", (450, 450)))
    assert (verdict(found, "tuned"), verdict(found, "plain")) == ("pass", "block")


def test_a_saved_baseline_is_the_adapter_and_not_its_base():
    tuned = evidence_for(("tuned", (300, 300), (580, 580)))
    saved = baseline_of([(tuned, GatePolicy(), Result(model="tuned"))])
    evidence = with_baseline(evidence_for(("plain", (450, 450))), saved, "saved.json")
    assert verdict(assess(evidence, GatePolicy(baseline="saved.json")), "plain") == "block"


@pytest.mark.parametrize("baseline", ["", "tuned"])
def test_a_change_of_training_data_does_not_lower_the_bar(baseline):
    whole = evidence_for(("tuned", (300, 300), (580, 580)), ("plain", (450, 450)))
    stale = replace(
        whole,
        predictions=whole.predictions.query("tuned_on == ''"),
        outdated=[key for key in whole.cells if key.tuned_on],
    )
    assert verdict(assess(stale, GatePolicy(baseline=baseline)), "plain") == "review"


def test_a_useless_base_does_not_hold_a_good_adapter_back():
    assert verdict(judged(("tuned", (30, 30), (550, 550))), "tuned") == "pass"
    assert verdict(judged(("tuned", (30, 30), (40, 40))), "tuned") == "review"


@pytest.mark.parametrize(("second", "expected"), [("a-seed2", "pass"), ("b", "block")])
def test_seeds_are_no_versions_of_each_other(second, expected):
    found = judged(("a-seed1", (300, 300), (580, 580)), (second, (300, 300), (530, 530)))
    assert verdict(found, second) == expected


def test_an_adapter_for_more_varieties_replaces_one_for_some():
    items = [US, IN, make_items("en-NG", 600, pairs=0, train=10)]
    answers = [
        make_answers(own, 550, model="tuned", tuned_on=pool)
        for pool, size in (("", 3), (POOL, 2), (f"{POOL}+en-NG", 3))
        for own in items[:size]
    ]
    models = [version("tuned", tuning=PRESETS["parity"])]
    found = assess(evidence_of(items, answers, models=models), GatePolicy())
    assert verdict(found, "tuned") == "pass"


def test_the_change_in_a_gap_has_the_interval_of_the_items_own_changes():
    row = only(judged(("tuned", (550, 400), (540, 520))).gap_changes, metric="accuracy")
    assert (row.before, row.after, row.change) == pytest.approx((-150 / 600, -20 / 600, 130 / 600))
    error = np.sqrt(sum(k / 600 * (1 - k / 600) for k in (10, 120)) / 599)
    assert row.high - row.low == pytest.approx(2 * 1.964 * error, rel=0.01)


def test_an_unchanged_gap_allows_for_one_pair_that_changes_on_both_sides():
    items = [own.assign(pair_id=own.reset_index().index.astype("str")) for own in (US, IN)]
    answers = [make_answers(own, 500, model="m", tuned_on=on) for on in ("", POOL) for own in items]
    evidence = evidence_of(items, answers, models=[version("m", tuning=PRESETS["parity"])])
    row = only(assess(evidence, GatePolicy(design="paired")).gap_changes, metric="accuracy")
    assert (row.change, row.high) == pytest.approx((0, 1.964 * 2 / 600), rel=0.01)
