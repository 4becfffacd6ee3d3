"""Great Expectations suites over a table of items, reporting clip ids."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd

from mmd3_assets.checks.finding import Check, Finding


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
