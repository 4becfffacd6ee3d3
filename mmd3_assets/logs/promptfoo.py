"""What promptfoo writes with --output, as JSON or JSON Lines: a result for each of its cells.

Each provider and prompt gets a name of its own, also where two share a label. Some releases of
promptfoo then give them one `promptIdx` too, and results are written as they arrive, so neither the
index nor the order tells them apart.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mmd3_assets.files.frames import grouped
from mmd3_assets.logs.samples import Log, Sample
from mmd3_assets.storage.hashing import fingerprint

_ERROR = 2  # As a failureReason. A failed assertion is 1, and fills `error` too.

_Result = dict[str, Any]
_LONGEST_NAME = 60  # A message shows this much, and the user must be able to copy all of it.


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
    item = fingerprint(_variables_of(result))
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


def _variables_of(result: _Result) -> dict[str, Any]:
    given = (result.get("testCase") or {}).get("vars") or result.get("vars") or {}
    # The others are promptfoo's own, such as the number of a repeat.
    return {name: value for name, value in given.items() if not name.startswith("_")}


def column_names(results: Sequence[_Result]) -> list[dict[str, str]]:
    """The `provider` and the `prompt` of each result."""
    names = [
        {
            "provider": result["provider"].get("label") or result["provider"]["id"],
            "prompt": result["prompt"]["label"],
        }
        for result in results
    ]
    for field, rename in (("provider", _by_id), ("prompt", _by_wording), ("provider", _by_index)):
        namesakes = grouped(range(len(results)), lambda at: tuple(names[at].values()))
        for places in namesakes.values():
            renamed = rename(names[places[0]][field], [results[at] for at in places])
            for at, name in zip(places, renamed, strict=True):
                names[at][field] = name
    return names


def _by_id(name: str, results: list[_Result]) -> list[str]:
    ids = [result["provider"].get("id") for result in results]
    return [f"{name} ({id})" for id in ids] if len(set(ids)) > 1 else [name] * len(results)


def _by_index(name: str, results: list[_Result]) -> list[str]:
    """Number the providers that differ only in their settings, which no result shows."""
    indexes = [result.get("promptIdx") or 0 for result in results]
    first = min(indexes)
    return [name if index == first else f"{name} #{index}" for index in indexes]


def _by_wording(label: str, results: list[_Result]) -> list[str]:
    """Where one test was asked in several ways, each way is named by its template.

    If the templates cannot be recovered the label stays, and the audit refuses the doubled tests.
    """
    tests = grouped(
        results, lambda result: fingerprint(result.get("testIdx"), _variables_of(result))
    )
    ways = max(len({_template(result, []) for result in asked}) for asked in tests.values())
    if ways == 1:
        return [label] * len(results)
    for variables in _likely_variables(results):
        templates = [_template(result, variables) for result in results]
        distinct = sorted(set(templates))
        if len(distinct) == ways:
            names = {
                template: " ".join(f"#{number} {label}: {template}".split())[:_LONGEST_NAME].strip()
                for number, template in enumerate(distinct, 1)
            }
            return [names[template] for template in templates]
    return [label] * len(results)


def _likely_variables(results: list[_Result]) -> Iterator[list[str]]:
    """Ever more variables, the longest first: a short value may also be a word of the template."""
    lengths = Counter[str]()
    for result in results:
        lengths.update({name: len(str(value)) for name, value in _variables_of(result).items()})
    names = [name for name, _ in lengths.most_common()]
    return (names[:count] for count in range(1, len(names) + 1))


def _template(result: _Result, variables: list[str]) -> str:
    """The prompt with these variables' names in place of their values, and its configuration."""
    text = str(result["prompt"].get("raw"))
    values = _variables_of(result)
    for name in variables:
        value = str(values.get(name, "")).strip()
        if value:
            in_json = json.dumps(value, ensure_ascii=False)[1:-1]  # As a chat has it.
            text = text.replace(value if value in text else in_json, "{{" + name + "}}")
    config = result["prompt"].get("config")
    return f"{json.dumps(config, sort_keys=True)} {text}" if config else text
