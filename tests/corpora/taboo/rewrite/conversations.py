"""Small model-written conversations, and short ways to rewrite them."""

import pandas as pd

from mmd3_assets.corpora.taboo.rewriting import rewrite_by_rules, rewrite_subset
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.tasks.taboo import MASKED_LINE


def conversation(clue):
    return f"Describer: {clue}\n{MASKED_LINE}"


def items_of(*clues, target="Lantern"):
    rows = [
        {
            "clip_id": f"pair_{number}",
            "subset": "en-US",
            "split": "test",
            "target": target,
            "text": conversation(clue),
            "cluster": "pair",
            "source": "",
            "method": "",
            "match": "exact",
            "partly_visible": False,
        }
        for number, clue in enumerate(clues)
    ]
    return pd.DataFrame(rows)


def rewritten_clue(clue, **method):
    outcome = rewrite_by_rules({"clip": conversation(clue)}, Rewrite(source="en-US", **method), 0)
    assert not outcome["clip"].skipped_turns
    return outcome["clip"].text.removeprefix("Describer: ").removesuffix(f"\n{MASKED_LINE}")


def rewritten(items, *, ask=None, embed=None, **method):
    rewrite = Rewrite(source="en-US", **method)
    return rewrite_subset("en-XX", rewrite, items, seed=0, ask=ask, embed=embed)
