"""Every surface gives the same verdict, sentence and figures, for every cause."""

import html
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from mmd3_assets import audit_decisions
from mmd3_assets.automation.verdicts import Verdicts
from mmd3_assets.checks.gate import check_gate, standings_in
from mmd3_assets.console import as_text
from mmd3_assets.gate.causes import PHRASES
from mmd3_assets.gate.result import UNMEASURED, Cause, Chance, Hold, Unknowns
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.stages.headlines import verdict_facts
from mmd3_assets.report.audit import audit_json, audit_results
from mmd3_assets.report.ci import gate_junit, gate_markdown
from mmd3_assets.report.comparison import ModelComparison
from mmd3_assets.report.corpus.data import Usage
from mmd3_assets.report.corpus.part import corpora_json, results_on
from mmd3_assets.report.overview import overview_of
from mmd3_assets.report.page import notebook_fragment, render_report
from mmd3_assets.report.terminal import first_screen, gate_summary
from tests.audit.generated import RECORDED
from tests.gate.tickets import tickets
from tests.report.generated import labelled_data

REVIEWS = [cause for cause in Cause if cause]
HOLDS = [cause for cause in REVIEWS if not PHRASES[cause].why]
WITHOUT_FIGURES = (*UNMEASURED, Cause.UNSUPPORTED)
ROWS = tickets(200, wrong=range(20), lost=range(20, 50))
FIGURES = ("15.0 points", "75.0% against 90.0%", "200 pairs")


class NoAlertsYet:
    def recall(self, subject):
        return None

    def told_at(self, subject, names):
        return None


def text_of(markup):
    markup = re.sub(r"<(style|script).*?</\1>", "", markup, flags=re.DOTALL)
    return html.unescape(re.sub(r"<[^>]*>", " ", markup))


def surfaces(gate_results, document):
    (model,) = json.loads(document)["models"]
    cases = ElementTree.fromstring(gate_junit(gate_results)).iter()
    (name,) = gate_results.models
    versions = [ModelVersion(name=name, family=name, kind="import", source=name)]
    standings = standings_in(gate_results.standings, gate_results.results, versions, {})
    page = render_report(gate_results, no_text=True)
    texts = {
        "terminal": as_text(first_screen(overview_of(gate_results))).decode(),
        "slices": as_text(gate_summary(gate_results.parts[0])).decode(),
        "page": text_of(page[page.index('<section id="summary"') : page.index("<nav")]),
        "notebook": text_of(notebook_fragment(gate_results)),
        "markdown": gate_markdown(gate_results).decode().replace("\\", ""),
        "junit": " ".join(f"{case.get('type', 'pass')} {case.text}" for case in cases),
        "json": f"{model['status']} {model['reason']}",
        "summary": f"{model['verdict']} {model['summary']}",
        "ui": " ".join(verdict_facts(standings).values()),
    }
    failing = [finding for finding in check_gate(standings) if not finding.passed]
    if failing:
        texts["checks"] = f"{model['status']} {failing[0].message}"
        (alert,) = Verdicts(NoAlertsYet(), "gate", "tickets").news(standings)
        texts["alert"] = " ".join([alert.title, *alert.lines])
    return model, {name: " ".join(text.split()) for name, text in texts.items()}


def with_cause(result, cause):
    if cause in HOLDS:
        passing = tuple(row._replace(verdict="pass") for row in result.decisions)
        held = replace(result, decisions=passing, suspects=())
        return held.held(Hold(cause, f"of {cause}", "Lift it."))
    doubts = {"unknowns": Unknowns(3, 4, 5, 6), "chance": Chance(0.33, 0.9, False)}
    gap = next(row for row in result.of_kind("gap") if row.is_whole)
    return replace(result, decisions=(gap._replace(verdict="review", cause=cause, **doubts),))


@pytest.fixture(scope="module", params=["untuned", "tuned"])
def data(request, tmp_path_factory):
    return labelled_data(tmp_path_factory.mktemp("story"), ROWS, tuned=request.param == "tuned")


def test_every_cause_has_its_words():
    assert set(PHRASES) == set(REVIEWS)
    assert all(phrase.why or phrase.note for phrase in PHRASES.values())


@pytest.mark.parametrize("cause", REVIEWS, ids=lambda cause: cause.name)
def test_a_review_reads_the_same_everywhere(data, cause):
    ((name, result),) = data.results.items()
    results = {name: with_cause(replace(result, suspects=()), cause)}
    gate_results = results_on(replace(data, assessment=replace(data.assessment, results=results)))
    model, texts = surfaces(gate_results, corpora_json(gate_results))

    assert model["verdict"] == "review" and model["next"]
    sentences = re.split(r"(?<=[a-z]\.) ", model["reason"])
    for surface, text in texts.items():
        assert "review" in text.lower(), surface
        assert all(sentence in text for sentence in sentences[:2]), surface
        assert cause in WITHOUT_FIGURES or all(figure in text for figure in FIGURES), surface


def test_a_block_reads_the_same_everywhere(data):
    gate_results = results_on(data)
    model, texts = surfaces(gate_results, corpora_json(gate_results))
    for surface, text in texts.items():
        assert "block" in text.lower(), surface
        assert all(figure in text for figure in (*FIGURES, "limit is 5 points")), surface
    assert {row["value"] for row in model["slices"] if row["kind"] == "gap"} == {0.75}


@pytest.mark.parametrize(("lost", "verdict"), [(0, "pass"), (6, "review"), (30, "block")])
def test_an_audit_reads_as_a_run_does(tmp_path, lost, verdict):
    rows = tickets(200, wrong=range(20), lost=range(20, 20 + lost))
    columns = {"predicted": "answer", "reviewed": "label"}
    result = audit_decisions(rows, columns=columns, metrics=["accuracy"], **RECORDED)
    gate_results = audit_results(result, "decisions.csv")
    model, texts = surfaces(gate_results, audit_json(result, gate_results))

    run = results_on(labelled_data(tmp_path, rows))
    assert model["reason"] == result.reasons[0] == run.reason("m")
    for surface, text in texts.items():
        assert verdict in text.lower(), surface
        assert f"{90 - lost / 2:.1f}% against 90.0%" in text, surface


def test_a_tuned_model_shows_untuned_figures_only_as_its_baseline(tmp_path):
    data = labelled_data(tmp_path, ROWS, tuned=True)
    page = render_report(results_on(data))
    sections = dict(re.findall(r'<section id="(\w+)"(.*?)</section>', page, re.DOTALL))
    untuned = {name for name, body in sections.items() if re.search(r"\b55\.0\b", text_of(body))}
    assert "75.0" in sections["results"] and "−15.0" in sections["confounds"]
    assert untuned == {"verdicts", "before_after", "tuning"}
    browsed = results_on(data).parts[0].browsed().answers
    assert browsed.query("model == 'm' and subset == 'en-IN'")["correct"].mean() == 0.75


def test_a_tuned_model_is_charged_only_for_its_own_answers(tmp_path):
    usage = {"m": [("", Usage(input_tokens=70)), ("en-US+en-IN", Usage(input_tokens=100))]}
    data = replace(labelled_data(tmp_path, ROWS, tuned=True), usage=usage)
    comparison = ModelComparison(results_on(data))
    assert comparison.used(comparison.entrants[0]).input_tokens == 100
