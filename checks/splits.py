"""Checks on how one subset's items are split."""

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.checks.suites import one_of, run_suite, suite_finding
from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.settings.data import DataSettings, Support
from mmd3_assets.vocabulary import SPLITS


def split_checks(terms: Terms) -> tuple[Check, Check]:
    return (
        Check("splits_disjoint", f"No {terms.item} is in two splits.", blocking=True),
        Check("slice_support", f"The test split has enough items and {terms.cluster}s."),
    )


def check_splits(
    items: pd.DataFrame,
    settings: DataSettings,
    support: Support,
    terms: Terms,
    *,
    source: pd.DataFrame | None = None,
) -> list[Finding]:
    """One finding for each of `split_checks`. `source` is what these items were rewritten from."""
    splits = items["split"].fillna("")
    clusters = splits.groupby(items["cluster"]).transform("nunique")
    expected = {} if source is None else dict(zip(source["clip_id"], source["split"], strict=True))
    facts = pd.DataFrame(
        {
            "split": splits,
            "splits_of_clip": splits.groupby(items["clip_id"]).transform("nunique"),
            "splits_of_cluster": clusters if settings.split_by == "pair" else 0,
            "follows_source": [
                expected.get(clip_id, split) == split
                for clip_id, split in zip(items["clip_id"], splits, strict=True)
            ],
        }
    )
    suite = [
        one_of("an unknown split", "split", *SPLITS),
        one_of("a place in two splits", "splits_of_clip", 1),
        one_of(f"a {terms.cluster} that is in two splits", "splits_of_cluster", 0, 1),
        one_of("another split than the source's", "follows_source", True),
    ]
    outcomes = list(zip(suite, run_suite("splits", suite, facts), strict=True))
    tested = items.loc[items["split"] == "test", "cluster"]
    return [
        suite_finding(split_checks(terms)[0], items, outcomes),
        check_support(len(tested), tested[tested != ""].nunique(), support, terms),
    ]


def check_support(items: int, clusters: int, support: Support, terms: Terms) -> Finding:
    """Whether a test split is large enough. `clusters` is 0 where it names none."""
    passed = items >= support.items and not 0 < clusters < support.clusters
    has = f"{items:,} items"
    needs = f"{support.items:,} items"
    if clusters:
        has += f" from {clusters:,} {terms.cluster}s"
        needs += f" from {support.clusters:,}"
    verdict = "" if passed else f", and is unsupported: it needs {needs}"
    return Finding(split_checks(terms)[1].name, passed, f"The test split has {has}{verdict}.")
