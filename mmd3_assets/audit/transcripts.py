"""A recogniser's transcripts, aligned with what was said, as errors and words in each row."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

from mmd3_assets.audit.normalising import normalised
from mmd3_assets.audit.rows import slice_keys_in
from mmd3_assets.errors import InputError
from mmd3_assets.files.cells import name_key
from mmd3_assets.files.fields import text_keys
from mmd3_assets.files.frames import Codes, Flags
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.gate.words import rate_name
from mmd3_assets.reviews.sources import Source
from mmd3_assets.settings.policies import AuditPolicy
from mmd3_assets.stats.rates import WORD_ERROR_RATE

_MOST_WORDS = 50_000  # In one row. Aligning takes a time that grows with the square of them.
_MOST_UNSURE = 0.01  # As a share of a slice's words. So few can hide only a small gap.
_BATCH_ROWS = 200  # jiwer keeps an object for every word of a batch.
_TWICE = (
    "an earlier clip has the same slice, speaker and id. Give each clip its own id, or choose one "
    "recogniser's rows with --where"
)


class Stretch(NamedTuple):
    """Words that were all written rightly, or all replaced, or all left out, or all added."""

    said: list[str]
    heard: list[str]

    @property
    def errors(self) -> int:
        return 0 if self.said == self.heard else max(len(self.said), len(self.heard))


def aligned(said: Iterable[str], heard: Iterable[str]) -> Iterator[list[Stretch]]:
    """The stretches of each pair of normalised texts."""
    import jiwer  # Only speech needs it.

    split = jiwer.ReduceToListOfListOfWords()
    pairs = zip(said, heard, strict=True)
    while True:
        batch = list(islice(pairs, _BATCH_ROWS))
        if not batch:
            return
        references, hypotheses = map(list, zip(*batch, strict=True))
        output = jiwer.process_words(references, hypotheses, split, split)
        texts = zip(output.references, output.hypotheses, output.alignments, strict=True)
        for spoken, written, chunks in texts:
            yield [
                Stretch(
                    spoken[chunk.ref_start_idx : chunk.ref_end_idx],
                    written[chunk.hyp_start_idx : chunk.hyp_end_idx],
                )
                for chunk in chunks
            ]


def in_runs(stretches: Iterable[Stretch]) -> Iterator[Stretch]:
    """The stretches with neighbouring errors as one, which is how a reader sees them."""
    for _, run in groupby(stretches, lambda stretch: bool(stretch.errors)):
        said, heard = zip(*run, strict=True)
        yield Stretch(*([word for words in side for word in words] for side in (said, heard)))


def with_word_errors(source: Source, policy: AuditPolicy) -> Source:
    """The source as one of scores, which say how right each row is, with its errors and words."""
    if name_key(policy.transcript_column) == name_key(policy.spoken_column):
        raise InputError("--transcript-column and --spoken-column must name different columns.")
    rows = source.rows
    said, heard = _normalised(source, "spoken"), _normalised(source, "transcript")
    words = np.where(said == "", 0, said.str.count(" ") + 1)
    if not words.any():
        raise InputError(f"{source.path}: no row has a word in {policy.spoken_column}.")
    alignments = aligned(said.tolist(), heard.tolist())
    errors = np.array([sum(stretch.errors for stretch in row) for row in alignments])
    errored = rows.get("errored", pd.Series(False, rows.index))
    slices = slice_keys_in(rows)
    unwritten = _unwritten(rows["spoken"], errors, words, slices)
    errors[unwritten] = 0  # They hold the audit, and can prove no block.
    # Many people may read one sentence, so only one speaker's own are repeats.
    speakers = rows.get("cluster", pd.Series("", rows.index, "str"))
    if "item" not in rows:  # A log says which of its samples are repeats.
        rows = rows.assign(item=speakers + "\n" + rows["id"])
        source.refuse(rows.assign(audit_slice=slices).duplicated(["audit_slice", "item"]), _TWICE)
    measured = rows.drop(columns=["spoken", "transcript"]).assign(
        text=rows["spoken"],
        answer=rows["transcript"],
        expected="",
        said=said,
        heard=heard,
        text_key=text_keys((slices + "\n" + speakers + "\n" + said).mask(said == "", "")),
        words=words,
        errors=errors,
        blind_errors=_blind_errors(slices, said, heard),
        score=np.where(errored, np.nan, (1 - errors / words.clip(min=1)).clip(min=0)),
        errored=errored & (words > 0),
    )
    return source.with_rows(
        measured,
        notes=[*source.notes, *_notes(measured[~unwritten], speakers[~unwritten])],
        doubts=[*source.doubts, *_blank_doubts(unwritten, policy.spoken_column)],
        score_name=rate_name(WORD_ERROR_RATE.name, ""),
    )


def _normalised(source: Source, column: str) -> pd.Series:
    places, distinct = pd.factorize(source.rows[column])
    texts = pd.array([normalised(text) for text in distinct.tolist()], dtype="str")
    words = pd.Series(texts.take(places), source.rows.index)
    cause = f"{column} has more than the limit of {_MOST_WORDS:,} words. Split the recording"
    source.refuse(words.str.count(" ") >= _MOST_WORDS, cause)
    return words


def _blind_errors(slices: pd.Series, said: pd.Series, heard: pd.Series) -> np.ndarray:
    """Each row's errors with the transcript of another row. NaN where a slice has one sentence."""
    errors = np.full(len(said), np.nan)
    rows = pd.DataFrame({"slice": slices, "said": said, "heard": heard}).reset_index(drop=True)
    for _, clips in rows[rows["said"] != ""].sort_values(["said", "heard"]).groupby("slice"):
        if clips["said"].nunique() > 1:
            others = np.roll(clips["heard"].to_numpy(object), len(clips) // 2)
            pairs = zip(clips["said"].tolist(), others, strict=True)
            errors[clips.index] = [Levenshtein.distance(a.split(), b.split()) for a, b in pairs]
    return errors


def _unwritten(spoken: pd.Series, errors: Codes, words: Codes, slices: pd.Series) -> Flags:
    """The clips that nobody may have written out, unless they are too few to matter."""
    unsure = np.where(spoken == "", errors, 0)
    totals = pd.DataFrame({"unsure": unsure, "words": words}, slices.index).groupby(slices).sum()
    return (unsure > 0) & (totals["unsure"] > _MOST_UNSURE * totals["words"]).any()


def _blank_doubts(unwritten: Flags, title: str) -> Iterator[str]:
    if unwritten.any():
        yield (
            f"{title} is empty in {plural(int(unwritten.sum()), 'clip')} with a transcript. "
            "Write [silence] where nothing was said, and remove the clips that are not written out."
        )


def _notes(rows: pd.DataFrame, speakers: pd.Series) -> Iterator[str]:
    is_spoken = rows["words"] > 0
    for chosen, fate in (
        (~is_spoken, "Nothing was said, so any word that was written is an error"),
        (is_spoken & (rows["heard"] == "") & ~rows["errored"], "Empty transcripts, all deletions"),
        (rows["errored"], "Left out after an error, and counted against a pass"),
    ):
        if chosen.any():
            ids = rows.loc[chosen, "id"].tolist()
            yield f"{fate}: {plural(len(ids), 'clip')} ({listed(ids, 5)})."
    unnamed = int((speakers[is_spoken] == "").sum())
    if unnamed:
        yield (
            f"No speaker is given for {plural(unnamed, 'clip')}, so each counts as another "
            "person's. If they are not, name the speakers with --cluster-column."
        )
