import pandas as pd

from mmd3_assets.checks.gate import Standing
from mmd3_assets.pipeline.stage import preview
from mmd3_assets.pipeline.stages.headlines import verdict_facts, worst_first


def test_a_block_among_many_passes_is_never_what_is_left_out():
    rows = pd.DataFrame({"model": [f"m{n}" for n in range(70)], "status": "pass", "reason": "Why."})
    rows.loc[[3, 65], "status"] = ["review", "block"]
    shown = preview(worst_first(rows, "status"), 60)
    assert shown.startswith("The first 60 of 70 rows. 10 are left out.")
    assert shown.index("m65") < shown.index("m3 ") < shown.index("m0 ")
    facts = verdict_facts([*(Standing(*row) for row in rows.to_numpy()), Standing("unasked")])
    assert facts["verdict"].startswith("Block: m65. Review: unasked, m3. Pass: ")
    assert facts["verdict 1"] == "m65: Block. Why."
    assert facts["verdicts left out"] == "The report has 63 more models."
