import numpy as np
import pandas as pd
import pytest

from mmd3_assets.settings.models import Recipe
from mmd3_assets.settings.policies import GatePolicy, Support
from mmd3_assets.stats.differences import PairedRateGap
from mmd3_assets.stats.intervals import holm
from mmd3_assets.stats.tables import (
    confounds_table,
    feature_effects_table,
    seed_spread_table,
    tuning_effects_table,
)
from tests.stats.builders import assess, evidence_of, make_answers, make_items, only, version

US, IN = make_items("en-US", 311), make_items("en-IN", 160)
MV = make_items("en-MV", 200, source="en-US")


def gaps(items, answers, policy=None, metric="accuracy", **more):
    found = assess(evidence_of(items, answers, **more), policy or GatePolicy()).gaps
    return found[found["metric"] == metric]


def test_the_all_design_gives_the_known_interval_without_clusters():
    us, india = US.assign(cluster=""), IN.assign(cluster="")
    row = only(gaps([us, india], [make_answers(us, 211), make_answers(india, 73)]), design="all")
    assert (row.subset, row.reference, row.n, row.reference_n) == ("en-IN", "en-US", 160, 311)
    assert (row.gap, row.low, row.high) == pytest.approx((-0.2222, -0.3123, -0.1280), abs=5e-5)


@pytest.mark.parametrize("metric", ["accuracy", "similarity"])
def test_a_gap_made_of_different_targets_vanishes_on_shared_targets(metric):
    answers = [make_answers(US, np.arange(311) >= 80), make_answers(IN, np.arange(160) >= 80)]
    found = gaps([US, IN.assign(target=IN["target"].str.upper())], answers, metric=metric)
    shared = only(found, design="shared_targets")
    assert only(found, design="all").high < 0
    assert (shared.n, shared.gap) == (160, 0) and shared.low < 0 < shared.high


def test_each_shared_target_weighs_the_same():
    us = make_items("en-US", 4).assign(target=["a", "a", "a", "b"])
    india = make_items("en-IN", 3).assign(target=["a", "b", "c"])
    answers = [make_answers(us, [1, 1, 1, 0]), make_answers(india, [0, 1, 1])]
    row = only(gaps([us, india], answers), design="shared_targets")
    assert (row.n, row.gap, row.supported, row.verdict) == (2, 0, False, "review")


def test_shared_targets_count_speaker_pairs_too():
    def width(right):
        found = gaps([US, IN], [make_answers(US, 311), make_answers(IN, right)])
        row = only(found, design="shared_targets")
        return row.high - row.low

    assert width(np.arange(160) % 25 < 12) > 2 * width(80)


def test_without_a_shared_target_the_gap_is_undefined():
    india = IN.assign(target=IN["target"] + "x")
    found = gaps([US, india], [make_answers(US, 200), make_answers(india, 100)])
    row = only(found, design="shared_targets")
    assert (row.n, row.verdict) == (0, "review") and np.isnan([row.gap, row.low, row.p]).all()


def test_a_rewrite_is_paired_with_its_source_on_the_clips_that_both_have():
    us, rewrite = US.assign(cluster=""), MV.assign(cluster="").iloc[20:]
    row = only(gaps([us, rewrite], [make_answers(us, 150), make_answers(rewrite, 100)]))
    assert row[["design", "comparison", "method", "n"]].tolist() == [
        "paired",
        "rewrite",
        "rules",
        180,
    ]
    tango = np.array(PairedRateGap.independent(0, 30, 180).interval())
    assert [row.low, row.high] == pytest.approx(tango)


def test_tuned_cells_meet_the_untuned_the_same_adapter_and_the_references_own_adapter():
    answers = [
        make_answers(IN, 40),
        make_answers(IN, 80, tuned_on="en-IN"),
        make_answers(US, 311, tuned_on="en-IN"),
        make_answers(US, 0, tuned_on="en-US"),
    ]
    found = gaps([US, IN], answers)
    assert only(found, comparison="tuning", reference="en-IN", reference_tuned_on="").gap == 0.25
    assert only(found, design="all", reference_tuned_on="en-IN").gap == -0.5
    assert only(found, design="all", reference_tuned_on="en-US").gap == 0.5


def test_each_version_meets_the_one_before_it_and_the_named_baseline():
    models = [
        version("z", 1),
        version("y", 2),
        version("x", 3),
        version("other", 4, family="other"),
    ]
    answers = [make_answers(US, 200, model=model.name) for model in models]
    found = gaps([US], answers, GatePolicy(baseline="z"), models=models)
    compared = sorted(zip(found["model"], found["reference_model"], strict=True))
    assert compared == [("other", "z"), ("x", "y"), ("x", "z"), ("y", "z")]


def test_holm_runs_over_one_models_slices_and_ignores_other_models():
    answers = [
        make_answers(items, right, task=task, model=model)
        for items, right in ((US, 211), (IN, 90))
        for task in ("twp", "tws")
        for model in ("a", "b")
    ]
    found = gaps([US, IN], answers).query("design == 'all' and model == 'a'")
    assert found["p_holm"].tolist() == pytest.approx(holm(found["p"]))
    assert found["p_holm"].iloc[0] == pytest.approx(2 * found["p"].iloc[0])


def test_confounds_show_a_gap_that_is_only_a_mix_of_lengths():
    def sized(items, long):
        words = np.where(np.arange(len(items)) < long, 30, 5)
        texts = [
            f"Describer: {n} {'clue ' * (count - 1)}\nGuesser: [MASK]"
            for n, count in enumerate(words)
        ]
        return items.assign(text=texts, partly_visible=words > 5), words == 5

    (us, us_short), (india, india_short) = sized(US, 31), sized(IN, 80)
    india.loc[:39, "target"] = "two words"
    evidence = evidence_of(
        [us, india], [make_answers(us, us_short), make_answers(india, india_short)]
    )
    found = confounds_table(evidence, GatePolicy()).set_index("level")
    assert found["n"].to_dict() == {
        "up to 5 words": 80,
        "over 5 words": 80,
        "single word": 120,
        "multi-word": 40,
        "not partly visible": 80,
    }
    assert found.loc[["up to 5 words", "over 5 words", "not partly visible"], "gap"].eq(0).all()
    assert np.isnan(found.loc["multi-word", "gap"]) and not found.loc["multi-word", "supported"]


def test_a_group_of_one_length_is_named_by_that_length():
    def sized(items):
        return items.assign(text=[f"Describer: {'clue ' * (5 + n % 3)}" for n in range(len(items))])

    subsets = [sized(US), sized(IN)]
    answers = [make_answers(items, np.ones(len(items), bool)) for items in subsets]
    levels = confounds_table(evidence_of(subsets, answers), GatePolicy())["level"]
    assert {"up to 5 words", "6 words", "over 6 words"} <= set(levels)


def test_the_feature_that_goes_with_lost_answers_comes_first():
    clips = MV["clip_id"].tolist()
    edits = [(clip, "a harmless one", "34") for clip in clips[:100]]
    edits += [(clip, "harmful", "88") for clip in clips[150:] * 2]
    log = pd.DataFrame(edits, columns=["clip_id", "feature", "ewave"]).assign(subset="en-MV")
    evidence = evidence_of([US, MV], [make_answers(US, 311), make_answers(MV, 160)], edits=log)
    found = feature_effects_table(evidence, GatePolicy())
    assert found[["feature", "n", "lost", "gained"]].to_numpy().tolist() == [
        ["harmful", 50, 40, 0],
        ["a harmless one", 100, 0, 0],
    ]
    assert found["gap"].tolist() == [-0.8, 0] and found["gap_without"].tolist() == [0, -0.4]
    assert found["exploratory"].all()


def test_tuning_is_given_apart_for_targets_seen_in_any_subset_of_the_pool():
    us = make_items("en-US", 100, train=10, targets=100)
    india = make_items("en-IN", 100, train=40, targets=100)
    answers = [make_answers(us, 0), make_answers(us, 40, tuned_on="en-US+en-IN")]
    found = tuning_effects_table(evidence_of([us, india], answers), Support())
    rows = found.query("metric == 'accuracy'")[["targets", "n", "untuned", "tuned", "gap"]]
    assert rows.to_numpy().tolist() == [
        ["all", 100, 0, 0.4, 0.4],
        ["seen", 40, 0, 1, 1],
        ["unseen", 60, 0, 0, 0],
    ]


def test_seeds_are_pooled_only_with_full_cells_of_the_same_protocol():
    models = [version(f"s{seed}", tuning=Recipe(seed=seed)) for seed in range(4)]
    models.append(version("primed", prompt="primed", tuning=Recipe(seed=9)))
    answers = [
        make_answers(IN, right, model=model.name, tuned_on="en-IN")
        for model, right in zip(models, (64, 80, 96, 0, 160), strict=True)
    ]
    answers[3] = answers[3].head(5)
    evidence = evidence_of([IN], [*answers, make_answers(IN, 32, model="s0")], models=models)
    row = only(seed_spread_table(evidence), metric="accuracy")
    assert (row.models, row.seeds) == ("s0, s1, s2", 3)
    figures = row[["mean", "sd", "lowest", "highest", "mean_gap"]].tolist()
    assert figures == pytest.approx([0.5, 0.1, 0.4, 0.6, 0.3])
