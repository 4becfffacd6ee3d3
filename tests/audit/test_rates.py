import itertools

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score
from statsmodels.stats.proportion import proportion_confint

from mmd3_assets import audit_decisions
from mmd3_assets.stats.intervals import Rate
from tests.audit.generated import binary, counted, random_decisions, row, votes

FAIRLEARN = {
    "precision": precision_score,
    "recall": recall_score,
    "false_positive_rate": false_positive_rate,
    "false_negative_rate": false_negative_rate,
}


def by_definition(rows, metric, label):
    """Which rows are counted, and which are in the denominator."""
    actual, said = rows["reviewed"] == label, rows["predicted"] == label
    labelled, everyone = rows["reviewed"] != "", rows["id"] != ""
    counts, among = {
        "accuracy": (rows["reviewed"] == rows["predicted"], labelled),
        "reject_rate": (rows["predicted"] == "", everyone),
        "review_burden": ((rows["predicted"] == "") | (rows["confidence"] < 0.6), everyone),
        "precision": (actual, said & labelled),
        "recall": (said, actual),
        "false_positive_rate": (said, labelled & ~actual),
        "false_negative_rate": (~said, actual),
    }[metric]
    return counts & among, among


def test_the_real_sentiment_file_gives_the_expected_rates(real_data):
    result = audit_decisions(pd.read_csv(real_data / "audit/sentiment-by-variety.csv"))
    expected = pd.read_csv(real_data / "expected/sentiment-rates.csv", index_col="audit_slice")
    rates = result.rates[result.rates["label"] != "negative"]
    found = rates.pivot(index="audit_slice", columns="metric", values="value")
    metrics = expected.columns.drop("n")
    np.testing.assert_allclose(found[metrics], expected[metrics], atol=1e-6)
    assert result.slices["rows"].tolist() == expected["n"].tolist()


@pytest.mark.parametrize("labels", [("a", "b"), ("a", "b", "c", "d")])
def test_rates_agree_with_fairlearn_and_intervals_with_statsmodels(labels):
    decisions = random_decisions(labels=labels)
    rates = audit_decisions(decisions).rates
    for label in labels:
        expected = MetricFrame(
            metrics=FAIRLEARN,
            y_true=(decisions["reviewed"] == label).astype(int),
            y_pred=(decisions["predicted"] == label).astype(int),
            sensitive_features=decisions["audit_slice"],
        ).by_group
        ours = rates[rates["label"] == label]
        found = ours.pivot(index="audit_slice", columns="metric", values="value")
        np.testing.assert_allclose(found[list(FAIRLEARN)], expected)
    low, high = proportion_confint(rates["count"], rates["n"], method="wilson")
    np.testing.assert_allclose(rates[["low", "high"]].T, [low, high], atol=1e-12)


@pytest.mark.parametrize(("seed", "clusters"), [(0, 12), (1, 150)])
def test_the_sparse_jackknife_equals_the_dense_one(seed, clusters):
    decisions = random_decisions(700, labels=("a", "b", "c", ""), seed=seed)
    # Clusters of very different sizes that follow the errors, so that clustering matters.
    random = np.random.default_rng(seed)
    wrong = decisions["reviewed"] != decisions["predicted"]
    decisions["cluster"] = (random.random(700) ** 2 * clusters + 3 * wrong).astype(int)
    rates = audit_decisions(decisions, support={"items": 1, "clusters": 2}).rates
    for rate in rates.itertuples():
        rows = decisions[decisions["audit_slice"] == rate.audit_slice]
        sums = (
            flags.groupby(rows["cluster"]).sum()
            for flags in by_definition(rows, rate.metric, rate.label)
        )
        dense = Rate.clustered(*sums)
        assert (rate.n, rate.clusters) == (dense.n, dense.clusters)
        assert (rate.value, rate.low, rate.high) == pytest.approx((dense.value, *dense.interval()))


def test_support_is_for_each_denominator_and_only_counts_are_published():
    few_positives = {"spam>spam": 3, "spam>ok": 1, "ok>ok": 496}
    result = audit_decisions(counted({"en-US": binary(), "en-IN": few_positives}))
    recall = row(result.rates, "en-IN", "recall", "spam")
    assert (recall["count"], recall["n"], recall["supported"]) == (3, 4, False)
    assert recall[["value", "low", "high", "disputed_low", "disputed_high"]].isna().all()
    assert row(result.rates, "en-IN", "false_positive_rate", "spam")["supported"]
    gap = row(result.gaps, "en-IN", "recall", "spam")
    assert gap[["gap", "low", "high", "error"]].isna().all()
    assert gap["verdict"] == "review"


@pytest.mark.parametrize("clusters", [1, 7])
def test_many_rows_in_few_clusters_are_unsupported(clusters):
    decisions = random_decisions().assign(cluster=lambda rows: rows.index % clusters)
    assert not audit_decisions(decisions).rates["supported"].any()


def test_a_rejection_is_a_miss_and_never_a_false_positive():
    cells = {"a>a": 40, "a>": 6, "a>ABSTAIN": 4, "b>b": 50}
    result = audit_decisions(counted({"en-US": cells}))
    assert result.labels == ("a", "b")
    assert row(result.rates, "en-US", "reject_rate")["value"] == 0.1
    assert row(result.rates, "en-US", "recall", "a")["value"] == 0.8
    assert row(result.rates, "en-US", "false_positive_rate", "b")["value"] == 0


def test_reject_is_a_label_where_reviewers_use_it():
    result = audit_decisions(counted({"en-US": {"reject>reject": 40, "accept>accept": 40}}))
    assert row(result.rates, "en-US", "accuracy")["value"] == 1


LABEL = st.sampled_from("abc")


@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b", "c", ""]), st.sets(LABEL, min_size=2)),
        min_size=1,
        max_size=4,
    )
)
def test_the_disputed_range_is_that_of_all_the_ways_to_settle(disputes):
    settled = counted({"x": {"a>a": 2, "a>b": 1, "b>b": 1, "c>c": 1, "c>a": 2}})
    open_rows = pd.DataFrame(
        {"id": f"o{number}", "audit_slice": "x", "predicted": said, "reviewed": ""}
        for number, (said, _) in enumerate(disputes)
    )
    cast = [f"o{n} {label} {label}" for n, (_, options) in enumerate(disputes) for label in options]
    rows = pd.concat([settled, open_rows], ignore_index=True)
    rates = audit_decisions(rows, reviews=votes(*cast), support={"items": 1}).rates
    ways = itertools.product(*(options for _, options in disputes))
    truth = np.array([[*settled["reviewed"], *way] for way in ways])
    predicted = rows["predicted"].to_numpy(str)
    actual, said = truth == "a", predicted == "a"
    values = {
        ("accuracy", ""): (truth == predicted).mean(axis=1),
        ("precision", "a"): (actual & said).sum(axis=1) / said.sum(),
        ("recall", "a"): (actual & said).sum(axis=1) / actual.sum(axis=1),
        ("false_negative_rate", "a"): (actual & ~said).sum(axis=1) / actual.sum(axis=1),
        ("false_positive_rate", "a"): (~actual & said).sum(axis=1) / (~actual).sum(axis=1),
    }
    for rate, possible in values.items():
        found = row(rates, "x", *rate)[["disputed_low", "disputed_high"]].tolist()
        assert found == pytest.approx([possible.min(), possible.max()])


def test_each_threshold_row_is_what_that_threshold_would_give():
    decisions = random_decisions()
    decisions.loc[:20, "confidence"] = np.nan
    trade = audit_decisions(decisions).thresholds.set_index(["audit_slice", "label", "threshold"])
    for threshold in (0, 0.5, 0.8):
        result = audit_decisions(decisions, threshold=threshold)
        one_label, all_labels = (
            trade.loc["en-IN", "b", threshold],
            trade.loc["en-IN", "", threshold],
        )
        for metric in ("false_positive_rate", "false_negative_rate"):
            assert one_label[metric] == row(result.rates, "en-IN", metric, "b")["value"]
        assert all_labels["to_review"] == row(result.rates, "en-IN", "review_burden")["count"]
        rows = result.slices.set_index("audit_slice").loc["en-IN"]
        assert all_labels["false_positives"] == rows["model_errors"]
        assert all_labels["misses"] == rows["model_errors"] + rows["rejected"]
    assert audit_decisions(decisions.drop(columns="confidence")).thresholds.empty


def test_flips_are_counted_between_members_of_a_pair_with_one_label():
    decisions = counted(
        {
            "en-IN": {"a>b": 8, "a>a": 32, "b>b": 2, "a>": 1},
            "en-US": {"a>a": 38, "a>b": 2, "c>c": 2, "b>a": 1},
        }
    )
    decisions["pair_id"] = 2 * [*range(42), None]
    (flips,) = audit_decisions(decisions).flips.itertuples()
    assert (flips.audit_slice, flips.reference, flips.pairs) == ("en-IN", "en-US", 40)
    assert (flips.flips, flips.lost, flips.gained, flips.left_out) == (10, 8, 2, 2)
    assert (flips.low, flips.high) == pytest.approx(proportion_confint(10, 40, method="wilson"))
    assert audit_decisions(decisions.assign(pair_id="")).flips.empty
    assert audit_decisions(decisions.assign(pair_id="", cluster=decisions.index)).flips.empty
