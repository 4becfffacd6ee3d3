"""A verdict for CI: as JSON, as JUnit, and as Markdown that is short enough for a pull request."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd

from mmd3_assets.files.markup import markdown_table, markdown_text
from mmd3_assets.files.wording import plural, printable
from mmd3_assets.files.writing import render_table
from mmd3_assets.gate.reasons import sign_off_note
from mmd3_assets.report.advice import Advice, advice_on
from mmd3_assets.report.gate_results import BEST_FIRST, NO_RESULTS, GateResults, SliceVerdict
from mmd3_assets.report.html import VERDICT_WORDS
from mmd3_assets.report.overview import Overview, Score, overview_of
from mmd3_assets.stats.rivals import Entrant

NO_MODEL = "No model has current results. Use `mmd3 run` or `mmd3 import`."
_MOST_MODELS, _MOST_LINES = 5, 24


class _Case(NamedTuple):
    slice: SliceVerdict
    excuse: str = ""  # Why its review holds nothing up.


def gate_json(
    gate_results: GateResults, scope: Mapping[str, Any], slices: Mapping[str, pd.DataFrame]
) -> bytes:
    """`scope` says what was judged, and `slices` has each model's rows."""
    return json_document(
        {
            "verdict": gate_results.verdict,
            "status": gate_results.overall,
            **scope,
            "models": [
                _model(gate_results, name) | {"slices": json_rows(slices[name])}
                for name in gate_results.models
            ],
        }
    )


def gate_junit(gate_results: GateResults) -> bytes:
    """JUnit XML, in which a case fails exactly where it makes the exit code other than 0."""
    groups = {model: list(_cases(gate_results, model)) for model in gate_results.models}
    groups = groups or {"mmd3": [_Case(SliceVerdict("results", "review", NO_MODEL))]}
    root = ElementTree.Element("testsuites", name=printable(f"mmd3 gate: {gate_results.title}"))
    for name, cases in groups.items():
        group = ElementTree.SubElement(root, "testsuite", name=printable(name))
        for case, excuse in cases:
            test = ElementTree.SubElement(
                group, "testcase", classname=printable(name), name=printable(case.name)
            )
            reason = printable(case.reason)
            if case.verdict == "pass":
                ElementTree.SubElement(test, "system-out").text = reason
            elif case.verdict == "review" and excuse:
                ElementTree.SubElement(test, "skipped", message=f"{printable(excuse)} {reason}")
            else:
                failure = ElementTree.SubElement(test, "failure", type=case.verdict, message=reason)
                failure.text = reason
    for element in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(count, str(len(element.findall(f".//{tag}"))))
        element.set("errors", "0")
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def gate_markdown(gate_results: GateResults) -> bytes:
    """The first screen, worst models first, so that what is left out is never the bad news."""
    overview = overview_of(gate_results)
    advice = sorted(overview.advice, key=lambda model: -BEST_FIRST.index(model.status))
    lines = [overview.headline, *overview.notices, *overview.warnings]
    is_judged = any(model in gate_results.results for model in gate_results.models)
    verdict = VERDICT_WORDS[gate_results.overall] if is_judged else "No results"
    parts = [f"## {verdict}: {markdown_text(gate_results.title)}"]
    if not gate_results.models:
        parts.append(f"{NO_MODEL} If a run failed, its log says why.")
    parts += map(markdown_text, filter(None, lines))
    parts += map(_advice, advice[:_MOST_MODELS])
    entrants = sorted(overview.columns, key=lambda e: -BEST_FIRST.index(overview.status(e)))
    if overview.lines:
        parts += [_table(overview, entrants[:_MOST_MODELS]), markdown_text(overview.legend)]
    left_out = {
        "model": max(len(advice), len(entrants)) - _MOST_MODELS,
        "row": len(overview.lines) - _MOST_LINES,
    }
    parts += [
        f"The report has {plural(n, f'more {what}')}." for what, n in left_out.items() if n > 0
    ]
    return ("\n\n".join(parts) + "\n").encode()


WRITERS = {"markdown": gate_markdown, "junit": gate_junit}


def json_document(content: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(content, indent=1, allow_nan=False)}\n".encode()


def json_rows(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as JSON objects, in which what is undefined is null."""
    return list(map(json.loads, render_table(rows, "jsonl").splitlines()))


def _model(gate_results: GateResults, name: str) -> dict[str, Any]:
    result = gate_results.result(name)
    advice = advice_on(gate_results, name)
    baselines = (part.results[name].baseline for part in gate_results.parts if name in part.results)
    return {
        "model": name,
        "title": advice.title,
        "verdict": result.verdict,
        "status": result.status,
        "baseline": next(filter(None, baselines), None),
        "compared": gate_results.compared(name),
        "reason": gate_results.reason(name),
        "summary": advice.sentence,
        "next": [step._asdict() for step in advice.steps],
        "sign_off_note": sign_off_note(result),
        "stopped_early": result.questions._asdict() if result.stopped_early else None,
    }


def _cases(gate_results: GateResults, model: str) -> Iterator[_Case]:
    def excuse(advisory: bool) -> str:
        if gate_results.result(model).is_signed_off:
            return sign_off_note(gate_results.result(model))
        return "The corpus is advisory." if advisory else ""

    for part in gate_results.parts:
        slices = [SliceVerdict(f"{part.title}: results", "review", NO_RESULTS)]
        if model in part.results:
            slices = list(part.slice_verdicts(model))
        members = (member for member in gate_results.entries if member.results is part.results)
        is_advice = part.advisory and not any(member.binds(model) for member in members)
        yield from (_Case(slice, excuse(is_advice)) for slice in slices)
    for member in gate_results.missing:
        absent = SliceVerdict(f"{member.title}: results", "review", member.problem)
        yield _Case(absent, excuse(member.advisory))


def _advice(advice: Advice) -> str:
    sentence = f"{advice.sentence} {advice.about}"
    steps = "".join(f"\n- {markdown_text(step.words)}" for step in advice.steps)
    return f"**{markdown_text(advice.title)}** — {markdown_text(sentence)}\n{steps}"


def _table(overview: Overview, entrants: list[Entrant]) -> str:
    def cell(score: Score) -> str:
        details = ", ".join(filter(None, (score.gap, score.verdict, score.note)))
        return f"{score.text} ({details})" if details else score.text

    rows = [
        [line.group, f"{line.place.variety} ({line.note})" if line.note else line.place.variety]
        + [cell(line.score(entrant)) for entrant in entrants]
        for line in overview.lines[:_MOST_LINES]
    ]
    titles = (overview.columns[entrant] for entrant in entrants)
    frame = pd.DataFrame(rows, columns=["Corpus", "Variety", *titles])
    is_one_group = len({line.group for line in overview.lines}) == 1
    return markdown_table(frame.iloc[:, 1:] if is_one_group else frame)
