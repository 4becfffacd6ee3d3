"""What the item browser shows, packed so that half a million answers fit in one page."""

import base64
import gzip
import json
import math
import re
from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz.distance import Indel

from mmd3_assets.stats.evidence import Evidence, pair_keys
from mmd3_assets.tasks.metric import ACCURACY
from mmd3_assets.vocabulary import subset_order

OUTCOMES = ("correct", "wrong", "truncated", "refused", "failed")

_ITEM = ["subset", "clip_id"]
_CELL = ["model", "tuned_on", "task"]
_ANSWER_COLUMNS = [*_ITEM, *_CELL, "raw", "answer", "status", "reason", "correct"]
_TOKEN = re.compile(r"\n|[^\S\n]*(?:\w+(?:['’]\w+)*|\S)|[^\S\n]+")
# Models can write pages. Their distinct outputs share this many characters of the report.
_OUTPUT_BUDGET = 16_000_000
_SHORTEST_CUT, _LONGEST_CUT = 40, 600


def packed_items(evidence: Evidence, reference: str = "") -> str:
    """Gzipped JSON in base64, which no text inside it can break out of."""
    payload = json.dumps(browser_data(evidence, reference), separators=(",", ":"))
    return base64.b64encode(gzip.compress(payload.encode(), compresslevel=4, mtime=0)).decode()


def browser_data(evidence: Evidence, reference: str = "") -> dict[str, Any]:
    """The items and their answers, as `items.js` reads them.

    Answers are columns of indices, grouped by item: item `i` has the next `counts[i]`.
    """
    corpus = evidence.corpus
    predictions = evidence.predictions
    further = [metric for metric in corpus.metrics.values() if metric is not ACCURACY]
    if predictions.empty:
        columns = [*_ANSWER_COLUMNS, *(metric.column for metric in further)]
        predictions = pd.DataFrame(columns=columns, dtype="str")
    items = _answered_first(evidence.items, predictions)
    positions = items[_ITEM].assign(position=np.arange(len(items)))
    answers = predictions.merge(positions, on=_ITEM)
    by_cell = answers.groupby(_CELL, sort=True)
    answers = answers.assign(cell=by_cell.ngroup()).sort_values(["position", "cell"])
    return {
        "items": _texts(items, evidence.edits, evidence.reference(reference).name),
        "names": {subset: corpus.variety_name(subset) for subset in evidence.subsets},
        "synthetic": [name for name, subset in evidence.subsets.items() if subset.source],
        "models": list(evidence.versions)[::-1],
        "tasks": [task.name for task in corpus.tasks],
        "terms": asdict(corpus.terms),
        "counts": np.bincount(answers["position"].astype(int), minlength=len(items)).tolist(),
        "cells": list(by_cell.size().index),
        "outcomes": OUTCOMES,
        "cell": answers["cell"].tolist(),
        "outcome": _outcomes(answers).tolist(),
        # In percent, and read only for wrong answers.
        "scores": {
            metric.name: [
                None if math.isnan(share) else round(100 * share)
                for share in metric.shares(answers[metric.column].astype(float)).tolist()
            ]
            for metric in further
        },
        **_outputs(answers),
    }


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
    items = items.assign(key=pair_keys(items))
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
            shown["category"] = item.category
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


def _outcomes(answers: pd.DataFrame) -> np.ndarray:
    answered = np.where(answers["correct"].astype(bool), 0, 1)
    statuses = OUTCOMES[2:]
    return np.select(
        [answers["status"] == status for status in statuses],
        [OUTCOMES.index(status) for status in statuses],
        answered,
    )


def _outputs(answers: pd.DataFrame) -> dict[str, list[Any]]:
    """The answer, the raw output where it says more, and the reason for a missing answer."""
    raw = answers["raw"].str.strip()
    columns = {
        "answer": answers["answer"],
        "raw": raw.where(raw != answers["answer"], ""),
        "reason": answers["reason"],
    }
    codes, distinct = pd.factorize(pd.concat(columns.values()))
    longest = _LONGEST_CUT
    lengths = distinct.str.len().to_numpy()
    while longest > _SHORTEST_CUT and np.minimum(lengths, longest).sum() > _OUTPUT_BUDGET:
        longest = max(longest // 2, _SHORTEST_CUT)
    strings = [text if len(text) <= longest else f"{text[:longest]}…" for text in distinct.tolist()]
    indices = (part.tolist() for part in np.split(codes, len(columns)))
    return {"strings": strings, **dict(zip(columns, indices, strict=True))}
