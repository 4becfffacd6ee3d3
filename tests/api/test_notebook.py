"""The example notebook, in a real kernel."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parent.parent.parent / "examples/support-routing"
FURTHER = """
import asyncio
from mmd3_assets import audit_decisions

assert asyncio.get_running_loop().is_running()

async def remote(questions):
    return route(questions)

again = evaluate(remote, tickets, column="label=intent")
assert again.metrics["value"].equals(result.metrics["value"])
audit_decisions(pd.read_csv("decisions.csv").replace("en-IN", "<script>$en-IN$"))
"""


def test_it_goes_from_a_dataframe_to_a_verdict(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    notebook = nbformat.read(tmp_path / "evaluate.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(FURTHER))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    *_, evaluated, audited = (
        "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)
        for cell in notebook.cells
        if cell.cell_type == "code"
    )
    assert '<progress value="72" max="72">' in evaluated
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    for shown in (evaluated, audited):
        assert 'class="sentence"' in shown and 'class="forest-row"' in shown
    assert "&lt;script&gt;" in audited and "<script>" not in audited
