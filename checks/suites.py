"""Great Expectations suites over a table of items, reporting clip ids."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Expectation:
    fault: str  # What is wrong with an item that fails, to follow "3 with ".
    kind: str  # The name of the class in Great Expectations.
    column: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    known_defect: bool = False  # The published splits are known to fail it.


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


@cache
def _context() -> tuple[Any, Any]:
    """Made once, because the import alone takes seconds. It writes and sends nothing."""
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
