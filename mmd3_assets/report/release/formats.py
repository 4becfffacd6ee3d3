"""What `mmd3 gate` writes for CI."""

from collections.abc import Iterator
from typing import Any

from mmd3_assets.frames import grouped
from mmd3_assets.gate.reasons import VIEW_WORDS, rate_name, reason, sign_off_note
from mmd3_assets.report.common.ci import Case, json_document, json_rows, junit, markdown_summary
from mmd3_assets.report.release.advice import advice_on
from mmd3_assets.report.release.data import NO_RESULTS, Release, Ruling
from mmd3_assets.report.release.overview import overview_of
from mmd3_assets.stats.rivals import Entrant

NO_MODEL = "No model has current results. Use `mmd3 run` or `mmd3 import`."


def gate_json(release: Release) -> bytes:
    rows = release.decisions()
    slices = grouped(json_rows(rows[rows["model"].isin(release.models)]), lambda row: row["model"])
    return json_document(
        {
            "verdict": release.verdict,
            "status": release.overall,
            "suite": release.suite or None,
            "corpora": [part.data.corpus.name for part in release.parts],
            "missing": [
                {"corpus": one.title, "advisory": one.advisory, "reason": one.problem}
                for one in release.missing
            ],
            "models": [
                _model(release, name) | {"slices": slices.get(name, [])} for name in release.models
            ],
        }
    )


def gate_markdown(release: Release) -> bytes:
    overview = overview_of(release)
    overview.warnings.extend([] if release.models else [NO_MODEL])
    return markdown_summary(release.title, release.overall, overview)


def gate_junit(release: Release) -> bytes:
    groups = {model: list(_cases(release, model)) for model in release.models}
    return junit(
        f"mmd3 gate: {release.title}", groups or {"mmd3": [Case("results", "review", NO_MODEL)]}
    )


def _model(release: Release, name: str) -> dict[str, Any]:
    result, advice = release.result(name), advice_on(release, name)
    has_results = name in release.results
    parts = (part.data.results[name] for part in release.parts if name in part.decisions)
    return {
        "model": name,
        "verdict": result.verdict,
        "status": result.status,
        "baseline": next((own.baseline for own in parts if own.baseline), None),
        "compared": release.said(name, "compared") if has_results else "",
        "reason": release.said(name, "reason") if has_results else NO_RESULTS,
        "summary": advice.sentence,
        "next": [step._asdict() for step in advice.steps],
        "sign_off_note": sign_off_note(result),
    }


def _cases(release: Release, model: str) -> Iterator[Case]:
    def excuse(advisory: bool) -> str:
        if release.result(model).is_signed_off:
            return sign_off_note(release.result(model))
        return "The corpus is advisory." if advisory else ""

    for one in release.rulings(model):
        data = one.part.data
        said = reason(one.row, data.words, data.results[model].holds)
        yield Case(_name(one), one.row.verdict, said, excuse(one.part.advisory))
    for part in (part for part in release.parts if model not in part.decisions):
        yield Case(f"{part.title}: results", "review", NO_RESULTS, excuse(part.advisory))
    for entry in release.missing:
        yield Case(f"{entry.title}: results", "review", entry.problem, excuse(entry.advisory))


def _name(one: Ruling) -> str:
    row, slice = one.row, one.slice
    against = {
        "gap": f"against {slice.reference} ({row.design})",
        "regression": f"against {slice.baseline_name}",
        "floor": "against the minimum score",
    }[slice.kind]
    part = rate_name(row.metric, row.label) if row.label else row.category
    details = (Entrant(slice.model, slice.form).tuning, part, VIEW_WORDS.get(row.view))
    return ", ".join(
        [f"{one.part.title}: {slice.subset} {slice.task} {against}", *filter(None, details)]
    )
