"""What `mmd3 gate` writes for CI."""

from collections.abc import Iterator
from typing import Any

from mmd3_assets.files.frames import grouped
from mmd3_assets.gate.reasons import part_names, reason, sign_off_note
from mmd3_assets.report.ci import JunitCase, json_document, json_rows, junit, markdown_summary
from mmd3_assets.report.verdicts.advice import advice_on
from mmd3_assets.report.verdicts.gate_results import NO_RESULTS, GateResults, Ruling
from mmd3_assets.report.verdicts.overview import overview_of
from mmd3_assets.stats.rivals import Entrant

NO_MODEL = "No model has current results. Use `mmd3 run` or `mmd3 import`."


def gate_json(gate_results: GateResults) -> bytes:
    rows = gate_results.decisions()
    slices = grouped(
        json_rows(rows[rows["model"].isin(gate_results.models)]), lambda row: row["model"]
    )
    return json_document(
        {
            "verdict": gate_results.verdict,
            "status": gate_results.overall,
            "suite": gate_results.suite or None,
            "corpora": [part.data.corpus.name for part in gate_results.parts],
            "missing": [
                {"corpus": member.title, "advisory": member.advisory, "reason": member.problem}
                for member in gate_results.missing
            ],
            "models": [
                _model(gate_results, name) | {"slices": slices.get(name, [])}
                for name in gate_results.models
            ],
        }
    )


def gate_markdown(gate_results: GateResults) -> bytes:
    overview = overview_of(gate_results)
    if not gate_results.models:
        overview.warnings.append(NO_MODEL)
    return markdown_summary(gate_results.title, gate_results.overall, overview)


def gate_junit(gate_results: GateResults) -> bytes:
    groups = {model: list(_cases(gate_results, model)) for model in gate_results.models}
    return junit(
        f"mmd3 gate: {gate_results.title}",
        groups or {"mmd3": [JunitCase("results", "review", NO_MODEL)]},
    )


def _model(gate_results: GateResults, name: str) -> dict[str, Any]:
    result = gate_results.result(name)
    advice = advice_on(gate_results, name)
    has_results = name in gate_results.results
    baselines = (
        part.data.results[name].baseline for part in gate_results.parts if name in part.decisions
    )
    return {
        "model": name,
        "verdict": result.verdict,
        "status": result.status,
        "baseline": next(filter(None, baselines), None),
        "compared": gate_results.said(name, "compared") if has_results else "",
        "reason": gate_results.said(name, "reason") if has_results else NO_RESULTS,
        "summary": advice.sentence,
        "next": [step._asdict() for step in advice.steps],
        "sign_off_note": sign_off_note(result),
    }


def _cases(gate_results: GateResults, model: str) -> Iterator[JunitCase]:
    def excuse(advisory: bool) -> str:
        if gate_results.result(model).is_signed_off:
            return sign_off_note(gate_results.result(model))
        return "The corpus is advisory." if advisory else ""

    for ruling in gate_results.rulings(model):
        data = ruling.part.data
        why = reason(ruling.row, data.words, data.results[model].holds)
        yield JunitCase(_name(ruling), ruling.row.verdict, why, excuse(ruling.part.advisory))
    for part in gate_results.parts:
        if model not in part.decisions:
            yield JunitCase(f"{part.title}: results", "review", NO_RESULTS, excuse(part.advisory))
    for member in gate_results.missing:
        yield JunitCase(
            f"{member.title}: results", "review", member.problem, excuse(member.advisory)
        )


def _name(ruling: Ruling) -> str:
    row = ruling.row
    slice = row.slice
    against = {
        "gap": f"against {slice.reference} ({row.design})",
        "regression": f"against {slice.baseline_name}",
        "floor": "against the minimum score",
    }[slice.kind]
    name = f"{ruling.part.title}: {slice.subset} {slice.task} {against}"
    tuning = Entrant(slice.model, slice.form).tuning
    return ", ".join(filter(None, [name, tuning, *part_names(row)]))
