"""A corpus's items and answers for the item browser."""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz.distance import Indel

from mmd3_assets.files.frames import NONE, Codes, named_rows
from mmd3_assets.gate.words import Words
from mmd3_assets.report.corpus.replies import outcomes_of
from mmd3_assets.report.items import Browsed
from mmd3_assets.stats.evidence import Evidence
from mmd3_assets.stats.subsets import pair_keys
from mmd3_assets.tasks.chats import shown_chats
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.vocabulary import subset_order

_ITEM = ["subset", "clip_id"]
_ANSWER = ["model", "tuned_on", "task", "raw", "answer", "status", "reason", "correct"]
_TOKEN = re.compile(r"\n|[^\S\n]*(?:\w+(?:['’]\w+)*|\S)|[^\S\n]+")
_UNTUNED = " without its adapter"


def untuned_key(model: str) -> str:
    return model + _UNTUNED


def browsed_corpus(
    evidence: Evidence, words: Words, reference: str, only_tuned: Collection[str]
) -> Browsed:
    """The untuned answers of the models in `only_tuned` go under another name."""
    corpus = evidence.corpus
    predictions = evidence.predictions
    is_free = corpus.tasks[0].is_free
    further = [m for m in corpus.metrics.values() if m is not ACCURACY and not is_free]
    if predictions.empty:
        columns = [*_ITEM, *_ANSWER, *(metric.column for metric in further)]
        predictions = pd.DataFrame(columns=columns, dtype="str")
    items, positions = _answered_first(evidence.items, predictions)
    answers = predictions.assign(position=positions)
    if (positions == NONE).any():
        answers = answers[positions != NONE]
    model, status = answers["model"], answers["status"]
    is_baseline = model.isin(only_tuned) & (answers["tuned_on"] == "")
    marks = pd.array(["wrong", "correct"], "str").take(
        answers["correct"].to_numpy(bool).astype(int)
    )
    answers = answers.assign(
        model=model.mask(is_baseline, model + _UNTUNED) if only_tuned else model,
        outcome=status.mask(status == "ok", marks),
        **{metric.name: metric.shares(answers[metric.column].astype(float)) for metric in further},
    )
    if is_free and len(answers):
        of_judge = ("The judge: " + answers["grade_reason"]).where(answers["grade_reason"] != "")
        answers = answers.assign(
            outcome=outcomes_of(answers), reason=of_judge.fillna(answers["reason"])
        )
    newest_first = list(reversed(evidence.versions))
    models = {model: words.model(model) for model in newest_first}
    models |= {untuned_key(model): untuned_key(words.model(model)) for model in only_tuned}
    return Browsed(
        items=_texts(items, evidence.edits, reference),
        answers=answers,
        names={subset: corpus.variety_name(subset) for subset in evidence.subsets},
        models=models,
        terms=corpus.terms,
        synthetic=[name for name, subset in evidence.subsets.items() if subset.source],
        scores=[metric.name for metric in further],
        has_replies=is_free,
    )


def marked_edits(source: str, rewrite: str) -> tuple[list[str], list[str]]:
    """Each text cut into pieces that alternate: as in the other text, then edited."""
    before, after = _TOKEN.findall(source), _TOKEN.findall(rewrite)
    old, new = [""], [""]
    for change in Indel.opcodes(before, after):
        edited = change.tag != "equal"
        _extend(old, "".join(before[change.src_start : change.src_end]), edited)
        _extend(new, "".join(after[change.dest_start : change.dest_end]), edited)
    return old, new


def _extend(pieces: list[str], text: str, edited: bool) -> None:
    last_is_edited = len(pieces) % 2 == 0
    if edited == last_is_edited:
        pieces[-1] += text
    elif text:
        pieces.append(text)


def _answered_first(items: pd.DataFrame, predictions: pd.DataFrame) -> tuple[pd.DataFrame, Codes]:
    """The items in the order to show, and the place among them of each answer's, or NONE."""
    of_items, of_answers = (pd.MultiIndex.from_frame(rows[_ITEM]) for rows in (items, predictions))
    places = of_items.get_indexer(of_answers)
    is_unasked = np.bincount(places[places != NONE], minlength=len(items)) == 0
    subsets = sorted(items["subset"].unique(), key=subset_order)
    order = np.lexsort((pd.Index(subsets).get_indexer(pd.Index(items["subset"])), is_unasked))
    return items.iloc[order], np.append(np.argsort(order), NONE)[places]


def _texts(items: pd.DataFrame, edits: pd.DataFrame | None, reference: str) -> list[dict[str, Any]]:
    items = items.assign(key=pair_keys(items), text=shown_chats(items["text"]))
    rows = list(named_rows(items))
    places = {(item.subset, item.key): at for at, item in enumerate(rows)}
    logs = defaultdict(list)
    if edits is not None:
        for edit in named_rows(edits):
            entry = [edit.feature, edit.ewave, edit.before, edit.after]
            logs[edit.subset, edit.clip_id].append(entry)
    listed = []
    for item in rows:
        shown = {
            "id": item.clip_id,
            "subset": item.subset,
            "split": item.split,
            "target": item.target,
            "text": item.text,
        }
        if item.source:
            shown |= {"source": item.source, "method": item.method}
        if getattr(item, "category", ""):
            shown["categories"] = [item.category]
        if getattr(item, "choices", ""):
            shown["choices"] = json.loads(item.choices)
        if (item.source, item.key) in places:
            shown["pair"] = marked_edits(rows[places[item.source, item.key]].text, item.text)
            shown["partner"] = places[item.source, item.key]
            shown["edits"] = logs[item.subset, item.clip_id]
        elif getattr(item, "pair_id", "") and item.subset != reference:
            shown["partner"] = places.get((reference, item.key))
        listed.append(shown)
    return listed
