from dataclasses import replace

import pandas as pd
import pytest

from mmd3_assets.corpora.taboo.feature_rates import feature_rates
from mmd3_assets.corpora.taboo.subsets import stats_table
from mmd3_assets.gate.result import SignOff
from mmd3_assets.reviews.error_analysis import ERROR_TABLE_COLUMNS, ERROR_TYPES, TOTAL
from mmd3_assets.settings.models import Recipe
from tests.report.generated import NATIVE, RATES, answers, corpus, evidence_of, report_data, version


def games_of(items):
    kept = items[items["source"] == ""][["clip_id", "subset"]].assign(status="kept", reason="")
    aside = [("x1", "en-US", "one_speaker"), ("x2", "en-US", "no_transcript")]
    aside = pd.DataFrame(aside, columns=["clip_id", "subset", "reason"]).assign(status="set_aside")
    return pd.concat([kept, aside], ignore_index=True)


def errors_of(model):
    rows = [
        (model, "", subset, task, source, by, kind, count, kind == "AD", 28, 30, 0.75, 0.61)
        for source, by in (("reviewers", ""), ("model-labelled", "suggester"))
        for subset in ("en-US", "en-IN")
        for task, count in (("twp", 9), ("tws", 4))
        for kind in (*ERROR_TYPES, TOTAL)
    ]
    return pd.DataFrame(rows, columns=ERROR_TABLE_COLUMNS).astype({"unresolved": int})


CHECKS = pd.DataFrame(
    [
        ("splits", "en-US", "one_mask", True, True, "Each conversation has one mask.", []),
        ("splits", "en-IN", "no_leak", False, False, "2 show the target.", ["IN-0003", "IN-0007"]),
    ],
    columns=["stage", "partition", "check", "passed", "blocking", "message", "offenders"],
)


def full_report():
    """Data for every section: a tuned model, two versions, a sign-off and an embedding model."""
    items, edits = corpus()
    near = dict.fromkeys(RATES, 0.6) | {"en-IN": 0.55}
    cells = [
        answers(items, "tiny-v1", seed=1),
        answers(items, "tiny-v2", near, seed=2),
        answers(items, "nearest", dict.fromkeys(NATIVE, 0.4), tasks=["tws"]).iloc[:-100],
        answers(items, "tuned", seed=3),
        answers(items, "tuned", {"en-US": 0.8, "en-IN": 0.6}, tuned_on="en-US", seed=4),
        answers(items, "tuned", {"en-US": 0.75, "en-IN": 0.75}, tuned_on="en-IN", seed=5),
    ]
    versions = [
        version("tiny-v1", family="tiny", day=1, prompt="primed"),
        version("tiny-v2", family="tiny", day=9, prompt="primed"),
        version("nearest", kind="embed", day=2),
        version("tuned", day=5, quantisation="nf4", tuning=Recipe()),
    ]
    data = report_data(
        evidence_of(items, edits, cells, versions, layout="published"),
        tables={
            "items": items,
            "games": games_of(items),
            "stats": stats_table(items),
            "feature_rates": feature_rates(items),
            "errors": errors_of("tiny-v1"),
        },
        checks=CHECKS,
        provenance={"mmd3": "0.1.0", "Similarity model": "example/embedder"},
    )
    results = data.results["tiny-v2"].fingerprint
    signed = SignOff("tiny-v2", results, "Release owner", "Pilot only.", "2030-02-01", "2030-06-01")
    return replace(data, sign_offs=[signed])


@pytest.fixture(scope="session")
def full():
    return full_report()
