"""The whole of `mmd3 run --until-settled`, in a new home, on 10,000 pairs with two labels.

The pairs are Hinglish-TOP's requests in English and in Hindi-English, from all its splits. One
whose intent starts with GET asks for "information", and any other for an "action". Without the
unsupported requests and the repeats, 9,360 are left. Each of the other 640 joins two of those that
have the same label. The corpus is for timing, and its gap is no finding.

lm-eval's time for all 20,000 texts is taken from its rate on a sample, without its loading.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from race_work import Row, corpus_in

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import stored_replies
from mmd3_assets.models.local.model import LocalModel
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware
from mmd3_assets.storage import Store
from mmd3_assets.tasks.labelled import CLASSIFY

_PAIRS = 10_000
_LABELS = ("action", "information")
_VARIETIES = ["en", "hi-en"]
_INSTRUCTION = "Does this request ask for information or for an action?"
_VERDICTS = {0: "pass", 3: "block", 4: "review"}  # By the gate's exit code.
_MMD3 = (sys.executable, "-m", "mmd3_assets")
_SETTINGS = """
[hardware]
device = "cpu"
dtype = "float32"
threads = {threads}

[corpora.pairs]
file = "pairs.csv"
instruction = {instruction}
"""


def time_verdict(
    version: ModelVersion, hardware: Hardware, folder: Path | None, limit: int | None
) -> Row:
    """The row keeps the requests that the command asked, which are a seeded draw from all."""
    rows = _pairs(folder).melt(["pair_id", "label"], _VARIETIES, "variety", "text")
    requests = [CLASSIFY.request(version, text, _LABELS, _INSTRUCTION) for text in rows["text"]]
    row = Row(requests, size=len(requests))
    stopping = ["--limit", str(limit)] if limit else ["--until-settled"]
    run = [*_MMD3, "run", "--corpus", "pairs", "--model", f"hf:{version.source}", *stopping]
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        home = ["--home", str(project / "home")]
        rows.to_csv(project / "pairs.csv", index=False)
        settings = _SETTINGS.format(threads=hardware.threads, instruction=json.dumps(_INSTRUCTION))
        (project / "mmd3.toml").write_text(settings)
        start = time.perf_counter()
        finished = subprocess.run([*run, *home], cwd=project, stdout=sys.stderr, check=False)
        row.seconds = time.perf_counter() - start
        gate = subprocess.run(
            [*_MMD3, "gate", *home], cwd=project, stdout=subprocess.DEVNULL, check=False
        )
        if finished.returncode or gate.returncode not in _VERDICTS:
            raise WorkError("mmd3 reached no verdict. Its messages are above.")
        row.keep(stored_replies(LocalModel(version, hardware), Store(project / "home" / "store")))
    row.outcome = f" ({_VERDICTS[gate.returncode]})"
    return row


def _pairs(folder: Path | None) -> pd.DataFrame:
    rows = corpus_in(folder, "hinglish").read()
    pairs = rows.pivot(index=["pair_id", "target"], columns="subset", values="text").reset_index()
    pairs = _distinct(pairs[~pairs["target"].str.startswith("unsupported")])
    pairs["label"] = np.where(pairs["target"].str.startswith("get"), "information", "action")
    drawn = pairs.sample(frac=1, random_state=0)
    before = drawn.groupby("label").shift().dropna()
    joined = drawn.loc[before.index].assign(
        **{variety: before[variety] + " " + drawn[variety] for variety in _VARIETIES}
    )
    chosen = _distinct(pd.concat([pairs, joined])).head(_PAIRS)
    print(f"  {len(pairs):,} of the {len(chosen):,} pairs are as published", file=sys.stderr)
    return chosen.assign(pair_id=range(len(chosen)))


def _distinct(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs in which no text has stood before, on either side."""
    texts = pairs[_VARIETIES].reset_index(drop=True).stack()
    is_repeat = texts.duplicated().groupby(level=0).any()
    return pairs[~is_repeat.to_numpy()].copy()
