"""Requests to an assistant: CLINC150's, and those that Injongo's writers made in English."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import pandas as pd

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.corpora.labelled.built_in import BuiltInCorpus, json_list
from mmd3_assets.corpora.upstream import DataRelease
from mmd3_assets.errors import InputError
from mmd3_assets.files.reading import read_table
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.tasks.labelled import INTENT
from mmd3_assets.tasks.task import Task

_CLINC150 = DataRelease(
    "CLINC150",
    "clinc/oos-eval",
    "828f8093932c8fe6ca7936c3d2e52903b1c523de",
    "data",
    "CLINC150 is the work of Larson and others (2019), arXiv 1909.02027, and is licensed "
    "CC BY 3.0.",
)
_INJONGO = DataRelease(
    "Injongo",
    "masakhane-io/masakhane-nlu",
    "1f8be590da6699aee3dc23de6f63e801e2352eff",
    "InjongoIntent",
    "Injongo is the work of Masakhane, and is licensed under Apache 2.0.",
)
_CLINC150_FILE = "data/data_full.json"
_INJONGO_FILE = "InjongoIntent/eng/train.jsonl"  # Its test file only repeats these requests.


class Intents(BuiltInCorpus):
    layouts = ("intents",)
    releases = (_CLINC150, _INJONGO)
    varieties: ClassVar[Mapping[str, str]] = {
        "clinc150": "Crowd workers' English",
        "injongo": "African writers' English",
    }
    title: ClassVar[str] = "Intents"
    tasks: ClassVar[tuple[Task, ...]] = (INTENT,)
    policy: ClassVar[GatePolicy] = GatePolicy(design="all", margin=0.10)
    terms = Terms(
        item="request",
        text="request",
        cluster="writer group",
        reading="a request to an assistant",
        differences="their names, currencies, topics and length",
    )
    about = (
        "The gap shows how well requests from 16 groups of African writers are understood, beside "
        "CLINC150's. The two sides are not pairs and carry no variety label. They differ in names, "
        "currencies and topics as well as in wording, so the gap does not isolate dialect.",
        f"{_CLINC150.credit} {_INJONGO.credit}",
    )

    def read_files(self, paths: Mapping[str, Path]) -> pd.DataFrame:
        required = ["text", "intent", "language"]
        written = read_table(paths[_INJONGO_FILE], required=required, encoding=self.encoding).rows
        injongo = written.assign(
            subset="injongo", cluster=written["language"], file=_INJONGO_FILE, row=written.index
        )
        clinc150 = _clinc150(paths[_CLINC150_FILE])
        rows = pd.concat([clinc150[clinc150["intent"].isin(injongo["intent"])], injongo])
        return rows.assign(
            clip_id=rows["subset"] + "-" + rows["row"].astype("str").str.zfill(4),
            split="test",
            # CLINC150's are in lower case, and case must not tell the two sides apart.
            text=rows["text"].str.lower(),
            target=rows["intent"],
        )


def _clinc150(path: Path) -> pd.DataFrame:
    entries = json_list(path, "test")
    for row, entry in enumerate(entries, 1):
        if not isinstance(entry, list) or list(map(type, entry)) != [str, str]:
            raise InputError(f"{path}, row {row} of test: it must be a text and an intent.")
    rows = pd.DataFrame(entries, columns=["text", "intent"])
    return rows.assign(subset="clinc150", cluster="", file=_CLINC150_FILE, row=rows.index + 1)
