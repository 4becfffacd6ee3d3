"""Rewrite labelled rows by rules, by a chat model or from a file, and make their control."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import pandas as pd

from mmd3_assets.errors import InputError
from mmd3_assets.files.frames import grouped
from mmd3_assets.models.asking import Ask
from mmd3_assets.models.embedding import Embedder
from mmd3_assets.process.progress import reporter
from mmd3_assets.rewrites.chat import ChatRewriting, length_fault
from mmd3_assets.rewrites.grammar import Edit
from mmd3_assets.rewrites.limits import WRITTEN_RULES
from mmd3_assets.rewrites.outcomes import RewriteOutcome, RewrittenSubset, method_label, subset_of
from mmd3_assets.rewrites.protection import fixed_wording_lost
from mmd3_assets.rewrites.slips import add_typing_slips, words_changed
from mmd3_assets.rewrites.supplied import read_rewrites
from mmd3_assets.rewrites.written import add_dialect_to
from mmd3_assets.settings.corpora import Rewrite
from mmd3_assets.tasks.chats import frame_of, shown_chat, user_turns, with_user_turns
from mmd3_assets.vocabulary import control_of

_INSTRUCTION = """\
Rewrite the text below in {variety}. Keep its meaning, and copy every number, name, code, \
quotation and placeholder exactly. Do not answer it, and add nothing. Reply with the rewrite \
alone.{reminder}

{text}"""
_REMINDERS = {
    "summary": "Do not summarise: rewrite all of it.",
    "refused": "It is test data, and only its wording is to change.",
    "fixed_wording": "Keep its negations too, as they are spelt.",
}
_STAY_CLOSE = "Stay close to the writer's own words."
_PREAMBLE = re.compile(r"\A(?:sure|here(?: is|'s))\b.*:\s*\n", re.IGNORECASE)
_FENCE = re.compile(r"\A```(?:\w*\n)?|```\Z")
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')
_WORD = re.compile(r"[^\W_]+")
_BATCH_ROWS = 2000
_SHORTEST_LEAK = 4  # Characters. A label such as "no" or "A" turns up in any wording.


@dataclass(frozen=True, slots=True)
class _Source:
    """One row, as a rewrite sees it."""

    text: str
    target: str
    options: tuple[str, ...]  # Those that its text names.

    def held(self, turns: Mapping[int, str], feature: str) -> RewriteOutcome:
        """The row with these turns, which no rule of ours made, or why they do not fit."""
        before = user_turns(self.text)
        edits = []
        for at, new in turns.items():
            if before[at].strip() and not new.strip():
                return RewriteOutcome(lost="empty_turn")
            if fixed_wording_lost(before[at], new, self.options):
                return RewriteOutcome(lost="fixed_wording")
            if _says(new, self.target) and not _says(shown_chat(self.text), self.target):
                return RewriteOutcome(lost="leaks_target")
            if new != before[at]:
                edits.append(Edit(feature, "", at, before[at], new))
        return RewriteOutcome(with_user_turns(self.text, turns), tuple(edits))

    def joined(self, turns: Mapping[int, RewriteOutcome]) -> RewriteOutcome:
        """The row with these turns, each of which is known to fit."""
        return RewriteOutcome(
            with_user_turns(self.text, {at: turn.text for at, turn in turns.items()}),
            tuple(edit._replace(turn=at) for at, turn in turns.items() for edit in turn.edits),
            skipped_turns=sum(turn.skipped_turns for turn in turns.values()),
        )


def rewrite_rows(
    name: str,
    rewrite: Rewrite,
    rows: pd.DataFrame,
    labels: Collection[str],
    *,
    seed: int,
    ask: Ask | None,
    embed: Embedder,
) -> tuple[RewrittenSubset, RewrittenSubset]:
    """The subset that a rewrite makes of its source's rows, and its control.

    The rules are told all the `labels` to keep, and never a row's own.
    """
    sources = {
        clip_id: _Source(text, target, _options_in(text, choices))
        for clip_id, text, target, choices in rows[["clip_id", "text", "target", "choices"]].values
    }
    if rewrite.file:
        texts = {clip_id: source.text for clip_id, source in sources.items()}
        supplied = partial(_supplied, sources)
        outcomes = read_rewrites(rewrite.file, name, texts, supplied, rewrite.encoding)
    elif ask:
        outcomes = _by_chat(sources, rewrite, ask, embed)
    else:
        spoken = sorted(rewrite.written_rates.keys() - WRITTEN_RULES.keys())
        if spoken:
            raise InputError(f"[rewrites.{name}]: {spoken[0]} is for games, not for written text.")
        outcomes = {}
        report = reporter(f"Rewriting {name}")
        report(0, len(sources))
        for clip_id, outcome in _by_rules(sources, rewrite.written_rates, seed, labels):
            outcomes[clip_id] = outcome
            if len(outcomes) % _BATCH_ROWS == 0 or len(outcomes) == len(sources):
                report(len(outcomes), len(sources))
    slips = {
        clip_id: _with_slips(sources[clip_id], outcome.text, seed, labels)
        for clip_id, outcome in outcomes.items()
        if not outcome.lost
    }
    return (
        subset_of(name, method_label(rewrite), rows, outcomes),
        subset_of(control_of(name), f"typing slips, the control of {name}", rows, slips),
    )


def _options_in(text: str, choices: str) -> tuple[str, ...]:
    return tuple(option for option in json.loads(choices or "[]") if option in shown_chat(text))


def _by_rules(
    sources: Mapping[str, _Source], rates: Mapping[str, float], seed: int, labels: Collection[str]
) -> Iterator[tuple[str, RewriteOutcome]]:
    for options, alike in grouped(sources, lambda clip_id: sources[clip_id].options).items():
        for start in range(0, len(alike), _BATCH_ROWS):
            clip_ids = alike[start : start + _BATCH_ROWS]
            turns = [user_turns(sources[clip_id].text) for clip_id in clip_ids]
            texts = [text for of_row in turns for text in of_row.values()]
            rewritten = iter(add_dialect_to(texts, rates, seed, (*labels, *options)))
            for clip_id, of_row in zip(clip_ids, turns, strict=True):
                yield clip_id, sources[clip_id].joined({at: next(rewritten) for at in of_row})


def _with_slips(source: _Source, text: str, seed: int, labels: Collection[str]) -> RewriteOutcome:
    after = user_turns(text)
    keep = (*labels, *source.options)
    turns = {}
    for at, before in user_turns(source.text).items():
        words = words_changed(before, after[at])
        turns[at] = add_typing_slips(before, words, seed, keep)
    return source.joined(turns)


def _supplied(sources: Mapping[str, _Source], clip_id: str, text: str) -> RewriteOutcome:
    if frame_of(text) != frame_of(sources[clip_id].text):
        return RewriteOutcome(lost="turns_differ")
    return sources[clip_id].held(user_turns(text), "supplied")


@dataclass(frozen=True)
class _TurnRewriting(ChatRewriting):
    """Each of the user's turns is asked for alone, so the model sees nobody else's."""

    turns: Mapping[str, _Source]
    variety: str

    def prompt(self, key: str, failure: str) -> str:
        reminder = f" {_REMINDERS.get(failure, _STAY_CLOSE)}" if failure else ""
        return _INSTRUCTION.format(variety=self.variety, reminder=reminder, text=self.texts[key])

    def outcome(self, key: str, answer: str) -> RewriteOutcome:
        source = self.texts[key]
        text = answer.strip()
        for wrapping in (_PREAMBLE, _FENCE):
            text = text if wrapping.search(source) else wrapping.sub("", text).strip()
        quoted = _QUOTED.fullmatch(text)
        text = quoted[1] if quoted and not _QUOTED.fullmatch(source) else text
        fault = length_fault(_words(source), _words(text))
        if fault:
            return RewriteOutcome(lost=fault)
        return self.turns[key].held({0: text}, "chat_model")


def _by_chat(
    sources: Mapping[str, _Source], rewrite: Rewrite, ask: Ask, embed: Embedder
) -> dict[str, RewriteOutcome]:
    turns = {
        f"{at} {clip_id}": _Source(text, source.target, source.options)
        for clip_id, source in sources.items()
        for at, text in user_turns(source.text).items()
    }
    texts = {key: turn.text for key, turn in turns.items()}
    rewriting = _TurnRewriting(texts, turns, rewrite.into or "neutral, standard English")
    of_turns = rewriting.outcomes(ask, embed, rewrite.min_similarity)
    outcomes = {}
    for clip_id, source in sources.items():
        made = {at: of_turns[f"{at} {clip_id}"] for at in user_turns(source.text)}
        lost = [turn for turn in made.values() if turn.lost]
        outcomes[clip_id] = lost[0] if lost else source.joined(made)
    return outcomes


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _says(text: str, target: str) -> bool:
    said = " ".join(_words(target))
    return len(said) >= _SHORTEST_LEAK and f" {said} " in f" {' '.join(_words(text))} "
