"""Checks on a table of items: Great Expectations suites, and how one subset is split.

A finding lists the clip ids at fault.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding
from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.settings.policies import DataSettings, Support
from mmd3_assets.vocabulary import SPLITS


@dataclass(frozen=True)
class Expectation:
    fault: str  # What is wrong with an item that fails, to follow "3 with ".
    kind: str  # The name of the class in Great Expectations.
    column: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    known_defect: bool = False  # The published splits are known to fail it.


def one_of(fault: str, column: str, *values: object, known_defect: bool = False) -> Expectation:
    arguments = {"value_set": list(values)}
    return Expectation(fault, "ExpectColumnValuesToBeInSet", column, arguments, known_defect)


def run_suite(name: str, suite: Sequence[Expectation], table: pd.DataFrame) -> list[list[int]]:
    """For each expectation, the positions of the rows that fail it."""
    gx, batches = _context()
    expectations = [
        getattr(gx.expectations, rule.kind)(column=rule.column, meta={"n": n}, **rule.arguments)
        for n, rule in enumerate(suite)
    ]
    batch = batches.get_batch(batch_parameters={"dataframe": table.reset_index(drop=True)})
    validation = batch.validate(
        gx.ExpectationSuite(name=name, expectations=expectations),
        result_format={"result_format": "COMPLETE", "return_unexpected_index_query": False},
    )
    failing: list[list[int]] = [[] for _ in suite]
    for outcome in validation.results:
        if "unexpected_index_list" not in outcome.result:
            raise RuntimeError(f"An expectation could not run: {outcome.exception_info}")
        failing[outcome.expectation_config.meta["n"]] = outcome.result["unexpected_index_list"]
    return failing


def suite_finding(
    check: Check,
    items: pd.DataFrame,
    outcomes: Sequence[tuple[Expectation, list[int]]],
    published: bool = False,
) -> Finding:
    failed = [(rule, rows) for rule, rows in outcomes if rows]
    if not failed:
        return Finding(check.name, True, check.description, blocking=check.blocking)
    blocking = not (published and all(rule.known_defect for rule, _ in failed))
    faults = "; ".join(f"{len(rows):,} with {rule.fault}" for rule, rows in failed)
    kept = "" if blocking else ", kept as published so that results compare with the paper's"
    positions = sorted({position for _, rows in failed for position in rows})
    offenders = list(dict.fromkeys(items["clip_id"].fillna("").iloc[positions]))
    return Finding(
        check.name, False, f"Of {len(items):,} items, {faults}{kept}.", offenders, blocking
    )


@cache
def _context() -> tuple[Any, Any]:
    """Great Expectations, and a source of batches that writes and sends nothing.

    They are made once, because the import alone takes seconds.
    """
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types import base

    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("mmd3").add_dataframe_asset("items")
    return gx, asset.add_batch_definition_whole_dataframe("partition")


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
