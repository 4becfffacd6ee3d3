"""A recogniser's audit as a report: word error rates, the words that it loses, and alignments."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

import pandas as pd

from mmd3_assets.audit.result import AuditResult
from mmd3_assets.audit.transcripts import Stretch, aligned, in_runs
from mmd3_assets.files.figures import count
from mmd3_assets.files.wording import listed, plural
from mmd3_assets.report.audit_part import AuditPart
from mmd3_assets.report.grid import Grid
from mmd3_assets.report.items import Browsed
from mmd3_assets.stats.rates import WORD_ERROR_RATE

_MOST_SLICES = 12
_MOST_WORDS = 10
_MOST_CLIPS = 5
_LONGEST_STRETCH = 12  # Words.
_MOST_STRETCHES = 20


class LostWord(NamedTuple):
    word: str
    lost: int
    said: int
    reference_lost: int
    reference_said: int
    instead: str  # What was written most often in its place. Empty for nothing.


class Losses(NamedTuple):
    said: Counter[str]
    lost: Counter[str]
    swaps: Counter[tuple[str, str]]

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Losses":
        said = Counter(word for text in rows["said"].tolist() for word in text.split())
        wrong = rows[rows["errors"] > 0]
        swaps = Counter(
            (word, instead)
            for stretches in aligned(wrong["said"].tolist(), wrong["heard"].tolist())
            for stretch in stretches
            if stretch.errors and stretch.said
            for word, instead in zip_longest(stretch.said, stretch.heard, fillvalue="")
        )
        return cls(said, Counter(word for word, _ in swaps.elements()), swaps)

    def worst(self, reference: "Losses") -> Iterator[LostWord]:
        """The words that are lost most often, beyond what the reference's rate for each gives."""
        usual = reference.lost.total() / max(reference.said.total(), 1)

        def excess(word: str) -> float:
            # A word that the reference seldom said leans on the rate of all its words.
            rate = (reference.lost[word] + usual) / (reference.said[word] + 1)
            return self.lost[word] - (0 if reference is self else rate * self.said[word])

        for word in sorted(sorted(self.lost), key=excess, reverse=True)[:_MOST_WORDS]:
            instead = max(
                (swap for swap in self.swaps if swap[0] == word), key=self.swaps.__getitem__
            )
            theirs = reference.lost[word], reference.said[word]
            yield LostWord(word, self.lost[word], self.said[word], *theirs, instead[1])


class AlignedClip(NamedTuple):
    id: str
    errors: str
    stretches: list[tuple[str, str]]  # What was said, and what was written.


class SpeechPart(AuditPart):
    template = "speech.html.j2"
    row_noun = "clip"

    def __init__(self, result: AuditResult, name: str) -> None:
        super().__init__(result, name)
        self.metric = WORD_ERROR_RATE
        self.meaning = "a word error rate: all errors, over all the words that were said"

    def slice_grid(self, most: int) -> Grid:
        grid = self.grid_of(most, {"Word error rate %": self.metric.name})
        shown = [heading.text for heading in grid.rows]
        for rate in self.rates(self.metric.name).set_index("audit_slice").loc[shown].itertuples():
            grid.put(rate.Index, "Errors", count(rate.count))
            grid.put(rate.Index, "Words", count(rate.n))
        return grid

    def browsed(self) -> Browsed:
        browsed = super().browsed()
        answers = browsed.answers
        amounts = list(map(_amount, answers["errors"], answers["words"]))
        rows = self.audit._rows.audited.source.rows.iloc[answers.index]
        is_todays = (answers["model"] == next(iter(browsed.models))).to_numpy()
        swaps = map(_swaps, aligned(rows["said"].tolist(), rows["heard"].tolist()))
        # Of a baseline, only the counts were kept.
        answers = answers.assign(
            outcome=answers["outcome"].replace("graded", "wrong"),
            answer=answers["answer"].where(is_todays, amounts),
            reason=[f"{amount}{listing}" for amount, listing in zip(amounts, swaps, strict=True)],
        )
        answers["reason"] = answers["reason"].where(is_todays, "")
        return browsed._replace(answers=answers, scores=())

    def context(self, names: list[str]) -> dict[str, object]:
        result = self.audit
        shown = [*names[1:_MOST_SLICES], result.reference]
        rows = {} if result.policy.no_text else {name: self._clips(name) for name in shown}
        losses = {name: Losses.of(clips) for name, clips in rows.items()}
        return {
            "words": [
                (name, list(lost.worst(losses[result.reference])), list(_examples(rows[name])))
                for name, lost in losses.items()
                if rows[name]["errors"].any()
            ],
            "policy_facts": {
                "Judged rates": "The word error rate",
                "Judged labels": "",
                "Pass": "The 90% interval rules out a shortfall of more than the margin, "
                f"{100 * result.policy.margin:g} points",
                "Support": f"{plural(result.policy.support.items, 'clip')} in a slice, from "
                f"{plural(result.policy.support.clusters, 'speaker')} where those are given",
                "Intervals": f"A jackknife over {self.words.terms.cluster}s, with Student's t",
                **self.limit_on_errors(),
                "Threshold": "",
                "Message text": "",
                "Words and transcripts": "Kept out" if result.policy.no_text else "Shown",
            },
        }

    def _clips(self, name: str) -> pd.DataFrame:
        judged = self.audit._rows
        sliced = next(sliced for sliced in judged.slices if sliced.name == name)
        return judged.audited.source.rows.iloc[sliced.rows[sliced.score.rows]]


def _examples(rows: pd.DataFrame) -> Iterator[AlignedClip]:
    """Clips with errors, evenly spread from the worst to the mildest."""
    wrong = rows[rows["errors"] > 0].sort_values(["score", "id"])
    shown = wrong.iloc[len(wrong) // (2 * _MOST_CLIPS) :: max(len(wrong) // _MOST_CLIPS, 1)]
    shown = shown.head(_MOST_CLIPS)
    alignments = aligned(shown["said"].tolist(), shown["heard"].tolist())
    for clip, stretches in zip(shown.itertuples(), alignments, strict=True):
        runs = [(_cut(run.said), _cut(run.heard)) for run in in_runs(stretches)]
        if len(runs) > _MOST_STRETCHES:
            runs[_MOST_STRETCHES:] = [("…", "…")]
        yield AlignedClip(clip.id, _amount(clip.errors, clip.words), runs)


def _cut(words: list[str]) -> str:
    half = _LONGEST_STRETCH // 2
    return " ".join([*words[:half], "…", *words[-half:]] if len(words) > 2 * half + 1 else words)


def _amount(errors: float, words: float) -> str:
    return f"{plural(int(errors), 'error')} in {plural(int(words), 'word')}"


def _swaps(stretches: list[Stretch]) -> str:
    wrong = (run for run in in_runs(stretches) if run.errors)
    swaps = [" → ".join(f"“{_cut(side)}”" if side else "nothing" for side in run) for run in wrong]
    return f": {listed(swaps)}" if swaps else ""
