import base64
import math
import re
from xml.etree import ElementTree

import pandas as pd
from markdown_it import MarkdownIt

from mmd3_assets.cli.export_results import results_latex, results_markdown
from mmd3_assets.files.markup import latex_table
from mmd3_assets.report.charts import forest_markdown, loss_markdown
from mmd3_assets.report.corpus.part import CorpusPart
from mmd3_assets.report.corpus.results import results_of
from tests.report.generated import answers, corpus, evidence_of, report_data

AWKWARD = r"a|b_c & <b>\input{x} 5%"


def awkward_data():
    items, edits = corpus(10)
    return report_data(evidence_of(items, edits, [answers(items, AWKWARD)], demonstration=True))


def image_in(markdown):
    encoded = re.match(r"!\[[\w ]+\]\(data:image/svg\+xml;base64,([^)]+)\)", markdown)[1]
    return ElementTree.fromstring(base64.b64decode(encoded))


def test_markdown_is_one_table_in_which_names_stay_text():
    data = awkward_data()
    markdown = results_markdown(results_of(data))
    page = MarkdownIt("commonmark").enable("table").render(markdown)
    assert page.count("<tr>") == 1 + 5 + 4
    assert page.count(r"<td>a|b_c &amp; &lt;b&gt;\input{x} 5%</td>") == 9
    assert re.search(r">70\.0† \[[\d.]+, [\d.]+\]</td>", page)
    assert "no evidence about any variety" in page


def test_latex_rows_all_span_the_table(full):
    latex = results_latex(results_of(full))
    assert latex.isascii()
    assert r"\begin{tabular}{ll" + "r" * 13 + "}" in latex
    for row in (line for line in latex.splitlines() if line.endswith(r"\\")):
        spans = [int(width) - 1 for width in re.findall(r"\\multicolumn\{(\d+)\}", row)]
        assert row.count("&") + sum(spans) == 14
    assert "50.0 & 75.0 & +25.0" in latex


def test_any_frame_as_latex():
    frame = pd.DataFrame({"model_name": [AWKWARD, "[x]"], "n": [10, 200], "gap": [-0.25, math.nan]})
    lines = latex_table(frame).splitlines()
    assert lines[1] == r"\begin{tabular}{lrr}"
    assert lines[3] == r"model\_name & n & gap \\"
    assert lines[5] == (
        r"a\textbar{}b\_c \& \textless{}b\textgreater{}\textbackslash{}input\{x\} 5\%"
        r" & 10 & $-$0.25 \\"
    )
    assert lines[6] == r"{[}x{]} & 200 &  \\"


def test_the_forest_image_names_models_gaps_and_the_sample():
    data = awkward_data()
    markdown = forest_markdown(CorpusPart(data))
    text = " ".join(image_in(markdown).itertext())
    assert f"{AWKWARD}: review" in text
    assert "−20.0†" in text
    assert "no evidence about any variety" in markdown


def test_the_loss_curve_skips_what_was_not_measured():
    losses = pd.DataFrame({"epoch": [1, 2, 3], "train_loss": [3, 2, 0.5], "valid_loss": math.nan})
    (line,) = image_in(loss_markdown(losses)).iterfind("{*}polyline")
    depths = [float(point.split(",")[1]) for point in line.get("points").split()]
    assert depths == sorted(set(depths))
    assert len(depths) == 3
    assert loss_markdown(losses.assign(train_loss=math.nan)) == ""
