"""ReDial: reasoning questions in Standard English, rewritten by speakers of AAVE."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.corpora.labelled.built_in import BuiltInCorpus, json_list
from mmd3_assets.corpora.labelled.corpus import USUAL_MARGIN
from mmd3_assets.corpora.upstream import DataRelease
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import cell_text
from mmd3_assets.files.wording import shown
from mmd3_assets.settings.policies import GatePolicy
from mmd3_assets.tasks.labelled import REASONING
from mmd3_assets.tasks.quantities import duration_text
from mmd3_assets.tasks.task import Task

_RELEASE = DataRelease(
    "redial",
    "fangru-lin/redial_dialect_robustness_fairness",
    "0613717d59c0e3e72886231102e7eaeea964225d",
    "data/redial/redial_gold",
    "ReDial is the work of Lin and others (2025), arXiv 2410.11005, and has the MIT licence.",
)
# Its fourth file, of programming tasks, could be scored only by running a model's code.
_FILES = {"math": "math.json", "logic": "logic.json", "planning": "comprehensive.json"}
_SIDES = {"en": "original", "aave": "aave"}
# Model-labelled. They are by position, and so hold only for a file of the published length.
_ERRATA = {
    ("logic", 362): {
        294: "The rewrite drops half of the right option.",
        343: "The rewrite has night for day in the right option.",
        352: 'The rewrite has "if" for "or" in the right option.',
    }
}
_DELTA = r"datetime\.timedelta\((?:days=(\d{1,9})(?:, )?)?(?:seconds=(\d{1,9}))?0?\)"
_RANGE = re.compile(rf"\[{_DELTA}, {_DELTA}\]")
_CONTEXT_CHARACTERS = 40  # Questions on one context open with the same words.


class ReDial(BuiltInCorpus):
    layouts = ("redial",)
    releases = (_RELEASE,)
    varieties: ClassVar[Mapping[str, str]] = {
        "en": "Standard English",
        "aave": "African American Vernacular English",
    }
    title: ClassVar[str] = "ReDial"
    tasks: ClassVar[tuple[Task, ...]] = (REASONING,)
    policy: ClassVar[GatePolicy] = GatePolicy(design="paired", margin=USUAL_MARGIN)
    terms = Terms(item="question", text="question", reading="a question of math, logic or planning")
    about = (
        "The gap shows what is lost when speakers of African American Vernacular English rewrite "
        "the same reasoning question, with its instruction. These are written test questions and "
        "not speech. They are asked as published, with some typos and text-message spelling.",
        _RELEASE.credit,
    )

    def read_files(self, paths: Mapping[str, Path]) -> pd.DataFrame:
        return pd.DataFrame(
            row
            for category, name in _FILES.items()
            for row in _questions(paths[f"{_RELEASE.folder}/{name}"], category)
        )


def _questions(path: Path, category: str) -> Iterator[dict[str, Any]]:
    sides = {subset: json_list(path, "vanilla", key) for subset, key in _SIDES.items()}
    if len(sides["en"]) != len(sides["aave"]):
        raise InputError(f"{path}: questions pair by their order, but its lists differ in length.")
    errata = _ERRATA.get((category, len(sides["en"])), {})
    for subset, entries in sides.items():
        for place, entry in enumerate(entries):
            where = f"{path}, row {place + 1} of {_SIDES[subset]}"
            if not isinstance(entry, dict) or not {"prompt", "label"} <= entry.keys():
                raise InputError(f"{where}: it must have a prompt and a label.")
            label = cell_text(entry["label"]).strip()
            yield {
                **dict.fromkeys(("clip_id", "pair_id"), f"{category}-{place:03}"),
                "subset": subset,
                "split": "test",
                "target": _duration(label, where) if category == "planning" else label,
                "text": cell_text(entry["prompt"]).strip(),
                "cluster": _context(sides["en"][place]) if category == "logic" else "",
                "category": category,
                "file": path.name,
                "row": place + 1,
                "set_aside": errata.get(place, ""),
            }


def _context(original: Mapping[str, Any]) -> str:
    if "story_id" in original:
        return f"story {original['story_id']}"
    return cell_text(original["prompt"])[:_CONTEXT_CHARACTERS].lower()


def _duration(label: str, where: str) -> str:
    span = _RANGE.fullmatch(label)
    if not span:
        raise InputError(f"{where}: the label {shown(label)} is no range of two durations.")
    parts = [int(digits or 0) for digits in span.groups()]
    ends = {86_400 * days + seconds for days, seconds in (parts[:2], parts[2:])}
    return " to ".join(map(duration_text, sorted(ends)))
