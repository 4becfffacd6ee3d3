"""A corpus's items and answers for the item browser."""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz.distance import Indel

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
    items = _answered_first(evidence.items, predictions)
    answers = predictions.merge(items[_ITEM].assign(position=np.arange(len(items))), on=_ITEM)
    is_baseline = answers["model"].isin(only_tuned) & (answers["tuned_on"] == "")
    marked = np.where(answers["correct"].astype(bool), "correct", "wrong")
    answers = answers.assign(
        model=answers["model"].mask(is_baseline, answers["model"] + _UNTUNED),
        outcome=answers["status"].mask(answers["status"] == "ok", marked),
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


def _answered_first(items: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    asked = pd.MultiIndex.from_frame(predictions[_ITEM].drop_duplicates())
    subsets = sorted(items["subset"].unique(), key=subset_order)
    return items.assign(
        unasked=~pd.MultiIndex.from_frame(items[_ITEM]).isin(asked),
        rank=items["subset"].map({subset: rank for rank, subset in enumerate(subsets)}),
    ).sort_values(["unasked", "rank"], kind="stable")


def _texts(items: pd.DataFrame, edits: pd.DataFrame | None, reference: str) -> list[dict[str, Any]]:
    items = items.assign(key=pair_keys(items), text=shown_chats(items["text"]))
    places = {key: at for at, key in enumerate(zip(items["subset"], items["key"], strict=True))}
    texts = items["text"].tolist()
    logs = defaultdict(list)
    if edits is not None:
        for edit in edits.itertuples():
            entry = [edit.feature, edit.ewave, edit.before, edit.after]
            logs[edit.subset, edit.clip_id].append(entry)
    listed = []
    for item in items.itertuples():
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
            shown["pair"] = marked_edits(texts[places[item.source, item.key]], item.text)
            shown["partner"] = places[item.source, item.key]
            shown["edits"] = logs[item.subset, item.clip_id]
        elif getattr(item, "pair_id", "") and item.subset != reference:
            shown["partner"] = places.get((reference, item.key))
        listed.append(shown)
    return listed
