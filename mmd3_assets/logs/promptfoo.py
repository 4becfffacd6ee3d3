"""What promptfoo writes with --output, as JSON or JSON Lines: a result for each of its cells."""

from collections.abc import Iterable
from typing import Any

from mmd3_assets.hashing import fingerprint
from mmd3_assets.logs.promptfoo_columns import column_names, variables_of
from mmd3_assets.logs.samples import Log, Sample

_ERROR = 2  # As a failureReason. A failed assertion is 1, and fills `error` too.


def is_promptfoo_result(value: Any) -> bool:
    return isinstance(value, dict) and {"provider", "prompt", "success", "score"} <= value.keys()


def promptfoo_results(document: dict[str, Any]) -> list[Any] | None:
    results = document.get("results")
    results = results.get("results") if isinstance(results, dict) else results
    is_there = isinstance(results, list) and results and is_promptfoo_result(results[0])
    return results if is_there else None


def promptfoo_log(numbered: Iterable[tuple[int, Any]]) -> Log:
    rows, results = zip(*numbered, strict=True)
    return Log(
        "promptfoo",
        "",
        map(_sample, rows, results, column_names(results)),
        "vars",
        standard_scores=r"success|(gradingResult\.)?score",
        errors_fail=True,
        if_doubled="Give each provider and each prompt a label of its own, and run promptfoo again",
    )


def _sample(row: int, result: dict[str, Any], run: dict[str, str]) -> Sample:
    case = result.get("testCase") or {}
    item = fingerprint(variables_of(result))
    checks = case.get("assert") or []
    if not checks and not result.get("error"):  # It then always succeeds, which says nothing.
        result = result | {"success": None, "score": None}
    reason = result.get("failureReason")
    is_ungraded = result.get("error") and not result.get("gradingResult")
    return Sample(
        row=row,
        name=item[:10],  # Its own ids are new in every run, and its numbers count repeats too.
        item=item,
        fields={
            **result,
            "metadata": (result.get("metadata") or {}) | (case.get("metadata") or {}),
        },
        scores={"success": result["success"]},
        run=run,
        turn=f"{result['testIdx']} {item}" if "testIdx" in result else "",  # Repeats count on.
        text=result["prompt"].get("raw"),
        prompt=[result["prompt"].get("raw")],
        expected=checks[0].get("value") if len(checks) == 1 else "",
        answer=(result.get("response") or {}).get("output"),
        errored=bool(is_ungraded if reason is None else reason == _ERROR),
    )
