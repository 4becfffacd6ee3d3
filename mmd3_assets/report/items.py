"""What the item browser shows, packed so that half a million answers fit in one page."""

import base64
import gzip
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.files.frames import Codes, Floats

# Models can write pages. Their distinct outputs share this many characters of the report.
_OUTPUT_BUDGET = 16_000_000
_SHORTEST_CUT, _LONGEST_CUT = 40, 600
_LONGEST_REPLY = 4800


class Browsed(NamedTuple):
    items: Sequence[Mapping[str, Any]]  # Each has id, subset, target and text, at least.
    # The item's position, model, tuned_on, task, outcome, answer, raw, reason, and the scores.
    answers: pd.DataFrame
    names: Mapping[str, str]  # Of the subsets.
    models: Mapping[str, str]  # Their titles.
    terms: Terms
    synthetic: Sequence[str] = ()
    scores: Sequence[str] = ()  # Further columns of the answers, as shares.
    note: str = ""  # On what is left out.
    has_replies: bool = False  # Free replies, which need room and stand side by side.


def packed(browsed: Browsed) -> str:
    """Gzipped JSON in base64, which no text inside it can break out of."""
    payload = TypeAdapter(Any).dump_json(browser_data(browsed))  # Quicker than json on long lists.
    return base64.b64encode(gzip.compress(payload, compresslevel=4, mtime=0)).decode()


def browser_data(browsed: Browsed) -> dict[str, Any]:
    """The items and their answers, as `items.js` reads them.

    Answers are columns of indices, grouped by item: item `i` has the next `counts[i]`.
    """
    answers = browsed.answers
    by_cell = answers.groupby(["model", "tuned_on", "task"], sort=True)
    cell, position = by_cell.ngroup().to_numpy(), answers["position"].to_numpy(int)
    order = np.lexsort((cell, position))  # Only codes are put in order, as texts take far longer.
    outcome, outcomes = pd.factorize(answers["outcome"], sort=True)
    counts = np.bincount(position, minlength=len(browsed.items))
    return {
        **browsed._asdict(),
        "answers": None,
        "names": list(browsed.names.items()),
        "models": list(browsed.models.items()),
        "terms": asdict(browsed.terms),
        "counts": counts.tolist(),
        "cells": list(by_cell.size().index),
        "cell": cell[order].tolist(),
        "outcomes": outcomes.tolist(),
        "outcome": outcome[order].tolist(),
        "scores": {
            name: _percents(answers[name].to_numpy(float)[order]) for name in browsed.scores
        },
        **_outputs(answers, order, _LONGEST_REPLY if browsed.has_replies else _LONGEST_CUT),
    }


def _percents(shares: Floats) -> list[int | None]:
    percents = np.nan_to_num(100 * shares).round().astype(int).astype(object)
    percents[np.isnan(shares)] = None
    return percents.tolist()


def _outputs(answers: pd.DataFrame, order: Codes, longest: int) -> dict[str, list[Any]]:
    """The answer, the raw output where it says more, and the reason for a missing answer."""
    raw = answers["raw"].str.strip()
    columns = {
        "answer": answers["answer"],
        "raw": raw.where(raw != answers["answer"], ""),
        "reason": answers["reason"],
    }
    codes, distinct = pd.factorize(pd.concat(columns.values(), ignore_index=True))
    lengths = distinct.str.len().to_numpy()
    while longest > _SHORTEST_CUT and np.minimum(lengths, longest).sum() > _OUTPUT_BUDGET:
        longest = max(longest // 2, _SHORTEST_CUT)
    strings = [text if len(text) <= longest else f"{text[:longest]}…" for text in distinct.tolist()]
    indices = (part[order].tolist() for part in np.split(codes, len(columns)))
    return {"strings": strings, **dict(zip(columns, indices, strict=True))}
