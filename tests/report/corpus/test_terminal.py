import io
import re

import pytest
from rich.console import Console

from mmd3_assets.corpora.taboo.schema import SAMPLE_NOTICE
from mmd3_assets.report.corpus.part import CorpusPart, results_on
from mmd3_assets.report.corpus.results import results_of
from mmd3_assets.report.overview import overview_of
from mmd3_assets.report.terminal import build_summary, first_screen, gate_summary, run_summary
from tests.report.generated import answers, corpus, evidence_of, report_data


def printed(renderable, width=80):
    output = io.StringIO()
    Console(file=output, width=width, color_system=None).print(renderable)
    return output.getvalue()


def words(text):
    return " ".join(text.split())


def table(data, *models, width=80):
    return printed(run_summary(results_of(data, models)), width)


def gate(data):
    return printed(gate_summary(CorpusPart(data)))


@pytest.mark.parametrize("width", [50, 80, 140])
def test_no_figure_is_cut_off(full, width):
    text = table(full, width=width)
    assert max(map(len, text.splitlines())) <= width
    assert "…" not in text
    for model in results_of(full).models:
        for figure in (figure for row in model.rows for figure in row.figures.values()):
            assert figure.text + figure.marks in text
            assert figure.interval in text


def test_both_tasks_stand_side_by_side_at_80_columns(full):
    text = table(full, "tiny-v1")
    assert re.search(r"^en-IN +120 +\S+ +50\.0 +\S+ +50\.0$", text, re.MULTILINE)
    assert re.search(r"^δ en-IN +\S+ +−20\.0 +\S+ +−20\.0$", text, re.MULTILINE)
    assert "tiny-v2" not in text
    assert "FT" not in text


def test_a_tuned_model_has_pt_ft_and_their_difference(full):
    text = words(table(full, "tuned").split("TWP accuracy")[1])
    assert re.search(r"en-IN 120 50\.0 \[.*?\] 75\.0 \[.*?\] \+25\.0 \[", text)
    assert re.search(r"δ en-IN −20\.0 \[.*?\] −5\.0 \[", text)


def test_a_task_that_a_model_cannot_do_is_not_applicable(full):
    text = words(table(full, "nearest"))
    assert "en-US 120 n/a n/a" in text
    assert "en-NG 100 missing" in text


def test_the_gate_gives_each_slice_its_reason_and_shared_gap(full):
    text = words(gate(full))
    assert "tiny-v2: signed off Signed off by Release owner" in text
    assert re.search(r"block en-IN TWP against en-US: −20\.0 .*? On shared targets: −20\.0", text)
    for reason in full.assessment.decisions["reason"]:
        assert reason in text


def test_names_stay_whole_and_are_never_markup():
    name = "[bold red]x[/]:smile:\x1b[2J" + "-long" * 25
    items, edits = corpus(10)
    data = report_data(evidence_of(items, edits, [answers(items, name)], demonstration=True))
    last = printed(first_screen(overview_of(results_on(data))))
    for text in (table(data), gate(data), last):
        assert name.replace("\x1b", "�").replace(" ", "") in "".join(text.split())
    assert SAMPLE_NOTICE in words(last)


def test_build_shows_the_funnel_and_both_tables(full):
    summary = build_summary(full.corpus.model_copy(update={"demonstration": True}), full.tables)
    text = words(printed(summary))
    assert "Won games 134 132 132" in text
    assert "Share kept, % 98.5" in text
    assert "en-US 4.00 29.00 94 38" in text
    assert "en-MV* 12 0 120" in text
    assert SAMPLE_NOTICE in text


def test_a_sample_ends_in_one_screen_with_what_the_gate_would_say():
    items, edits = corpus(40)
    names = ("hf:HuggingFaceTB/SmolLM2-360M-Instruct", "embed:sentence-transformers/all-MiniLM")
    cells = [answers(items, names[0]), answers(items, names[1], tasks=["tws"])]
    data = report_data(evidence_of(items, edits, cells, demonstration=True))
    lines = printed(first_screen(overview_of(results_on(data)))).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert words(" ".join(lines)).count("If this were not a sample, it would") == 2
    assert results_on(data).exit_code == 4


def test_a_name_cannot_pass_for_a_line_of_its_own():
    items, edits = corpus(10)
    data = report_data(evidence_of(items, edits, [answers(items, "a\nb: pass\nc")]))
    assert "b: pass" not in printed(first_screen(overview_of(results_on(data)))).splitlines()
