"""A verdict for CI: as JUnit, as JSON, and as Markdown that is short enough for a pull request."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd

from mmd3_assets.files.wording import plural, printable
from mmd3_assets.files.writing import render_table
from mmd3_assets.report.first_screen import BEST_FIRST, Advice, Overview, Score
from mmd3_assets.report.html import VERDICT_WORDS
from mmd3_assets.report.markup import markdown_table, markdown_text

_MOST_MODELS, _MOST_LINES = 5, 24


class JunitCase(NamedTuple):
    name: str
    verdict: str
    reason: str
    excuse: str = ""  # Why its review holds nothing up.


def junit(title: str, groups: Mapping[str, Sequence[JunitCase]]) -> bytes:
    """JUnit XML, in which a case fails exactly where it makes the exit code other than 0."""
    root = ElementTree.Element("testsuites", name=printable(title))
    for name, cases in groups.items():
        group = ElementTree.SubElement(root, "testsuite", name=printable(name))
        for case in cases:
            test = ElementTree.SubElement(
                group, "testcase", classname=printable(name), name=printable(case.name)
            )
            reason = printable(case.reason)
            if case.verdict == "pass":
                ElementTree.SubElement(test, "system-out").text = reason
            elif case.verdict == "review" and case.excuse:
                message = f"{printable(case.excuse)} {reason}"
                ElementTree.SubElement(test, "skipped", message=message)
            else:
                failure = ElementTree.SubElement(test, "failure", type=case.verdict, message=reason)
                failure.text = reason
    for element in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(count, str(len(element.findall(f".//{tag}"))))
        element.set("errors", "0")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def json_document(content: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(content, indent=1, allow_nan=False)}\n".encode()


def json_rows(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as JSON objects, in which what is undefined is null."""
    return list(map(json.loads, render_table(rows, "jsonl").splitlines()))


def markdown_summary(title: str, status: str, overview: Overview) -> bytes:
    """The first screen, worst models first, so that what is left out is never the bad news."""
    advice = sorted(overview.advice, key=lambda model: -BEST_FIRST.index(model.status))
    parts = [f"## {VERDICT_WORDS[status]}: {markdown_text(title)}"]
    parts += [markdown_text(line) for line in (overview.headline, *overview.warnings) if line]
    parts += map(_advice, advice[:_MOST_MODELS])
    worst_first = sorted(overview.columns.items(), key=lambda column: -BEST_FIRST.index(column[1]))
    columns = dict(worst_first[:_MOST_MODELS])
    if overview.lines:
        parts += [_table(replace(overview, columns=columns)), markdown_text(overview.legend)]
    left_out = {
        "model": max(len(advice), len(overview.columns)) - _MOST_MODELS,
        "row": len(overview.lines) - _MOST_LINES,
    }
    parts += [
        f"The report has {plural(n, f'more {what}')}." for what, n in left_out.items() if n > 0
    ]
    return ("\n\n".join(parts) + "\n").encode()


def _advice(advice: Advice) -> str:
    steps = "".join(f"\n- {markdown_text(step.words)}" for step in advice.steps)
    return f"**{markdown_text(advice.name)}** — {markdown_text(advice.sentence)}\n{steps}"


def _table(overview: Overview) -> str:
    def cell(score: Score) -> str:
        details = ", ".join(filter(None, (score.gap, score.verdict, score.note)))
        return f"{score.text} ({details})" if details else score.text

    rows = [
        [line.group, f"{line.variety} ({line.note})" if line.note else line.variety]
        + [cell(line.score(name)) for name in overview.columns]
        for line in overview.lines[:_MOST_LINES]
    ]
    frame = pd.DataFrame(rows, columns=["Corpus", "Variety", *overview.columns])
    is_one_group = len({line.group for line in overview.lines}) == 1
    return markdown_table(frame.iloc[:, 1:] if is_one_group else frame)
