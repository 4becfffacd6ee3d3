"""The tasks on labelled data: give a label, choose an option, or write a short answer.

A classifier's own classes are matched with a corpus's labels.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

import pandas as pd

from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.asking import Request
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.chats import shown_chat
from mmd3_assets.tasks.choices import choice_key, letters_of, read_choice, spoken
from mmd3_assets.tasks.quantities import as_duration, as_number
from mmd3_assets.tasks.replies import ParsedReply
from mmd3_assets.tasks.short_answers import form_of, is_right, may_be_right, short_answer_in
from mmd3_assets.tasks.task import TASKS, Task, built_in_template
from mmd3_assets.vocabulary import PromptStyle

_TOKENS_IN_A_LINE = 32
_MOST_LISTED = 50


class _AmongCandidates(Task):
    holds_to_candidates = True

    def is_correct(self, answer: str, target: str) -> bool:
        return answer == target

    def _letters(self, candidates: tuple[str, ...]) -> str:
        return ""

    def _answer(self, said: ParsedReply, candidates: tuple[str, ...]) -> str:
        return read_choice(said, candidates, self._letters(candidates)).answer

    def _may_mean(
        self, said: ParsedReply, answer: str, target: str, candidates: tuple[str, ...]
    ) -> bool:
        return target in read_choice(said, candidates, self._letters(candidates)).possible


class Classify(_AmongCandidates):
    name = "classify"
    summary = "give its label"
    selects = True
    has_labels = True
    instruction = "Which label fits the text?"

    def template(self, style: PromptStyle) -> str:
        plain = built_in_template("classify")
        if style != "primed":
            return plain
        # The examples' labels are invented, so they suit only a model that is held to the list.
        primed = built_in_template(f"primed-{self.name}")
        return f"{{% if constrained %}}{primed}{{% else %}}{plain}{{% endif %}}"

    def candidates(self, targets: Iterable[str], seed: int) -> list[str]:
        return sorted(targets, key=lambda label: (as_number(label) or 0, label.casefold(), label))

    def chance(self, items: pd.DataFrame) -> float:
        return float(items["target"].value_counts(normalize=True).max())

    def request(
        self, version: ModelVersion, text: str, candidates: Sequence[str], instruction: str = ""
    ) -> Request:
        if version.classes:
            labels = labels_of_classes(version, tuple(candidates))
            return Request(prompt=shown_chat(text), choices=labels)
        return super().request(version, text, candidates, instruction)

    def reply_to(
        self, version: ModelVersion, request: Request, target: str, candidates: tuple[str, ...]
    ) -> str:
        if version.classes:
            return dict(zip(request.choices, version.classes, strict=True)).get(target, "")
        return dict(zip(candidates, self._offered(candidates), strict=True)).get(target, target)

    def _offered(self, candidates: Sequence[str]) -> tuple[str, ...]:
        return spoken(tuple(candidates))


class Sentiment(Classify):
    name = "sentiment"
    summary = "say whether it is positive or negative"
    instruction = "Is the film review positive or negative?"


class Intent(Classify):
    name = "intent"
    summary = "name its intent"
    instruction = "The text is a request to an assistant. Which label names its intent?"


class Choose(_AmongCandidates):
    name = "choose"
    summary = "choose among its options"
    has_options = True
    instruction = "Choose the option that answers the question."

    def template(self, style: PromptStyle) -> str:
        return built_in_template("choose")

    def _letters(self, candidates: tuple[str, ...]) -> str:
        return letters_of(candidates)

    def chance(self, items: pd.DataFrame) -> float:
        """The best of a blind choice, one place in the list, and one answer."""
        lists = list(map(json.loads, items["choices"]))
        places = Counter(map(list.index, lists, items["target"]))
        blind = sum(1 / len(options) for options in lists)
        return max(blind, *places.values(), items["target"].value_counts().max()) / len(items)

    def _listing(self, candidates: tuple[str, ...]) -> dict[str, object]:
        return {"letters": letters_of(candidates)}


class Answer(Task):
    name = "answer"
    summary = "give a short answer"
    instruction = "Answer the question."
    room: ClassVar[int] = 512  # Tokens, for the working and the answer.

    def template(self, style: PromptStyle) -> str:
        return built_in_template("answer")

    def _answer(self, said: ParsedReply, candidates: tuple[str, ...]) -> str:
        return short_answer_in(said)

    def _may_mean(
        self, said: ParsedReply, answer: str, target: str, candidates: tuple[str, ...]
    ) -> bool:
        # The letter A is in most sentences, so to find it there says nothing.
        is_named = form_of(target) != "letter" and super()._may_mean(said, answer, target, ())
        return is_named or may_be_right(answer, target)

    def is_correct(self, answer: str, target: str) -> bool:
        return is_right(answer, target)

    def chance(self, items: pd.DataFrame) -> float:
        """A question gives away the form of its answer, so each form's commonest one counts."""
        uses = Counter[tuple[str, object]]()
        for target, count in items["target"].value_counts().items():
            value = as_number(target) or as_duration(target) or normalise(target)
            uses[form_of(target), value] += count
        commonest = {form: count for (form, _), count in reversed(uses.most_common())}
        return sum(commonest.values()) / len(items)

    def request(
        self, version: ModelVersion, text: str, candidates: Sequence[str], instruction: str = ""
    ) -> Request:
        request = super().request(version, text, candidates, instruction)
        if request.messages:
            return replace(request, max_tokens=self.room, single_line=False)
        return replace(request, max_tokens=_TOKENS_IN_A_LINE)


class Reasoning(Answer):
    """Each text is a whole prompt, with its own instruction."""

    name = "reasoning"
    summary = "work out its answer"
    instruction = ""
    is_always_chat = True
    room = 1024

    def template(self, style: PromptStyle) -> str:
        return "{{ text }}"


CLASSIFY = TASKS.add(Classify())
CHOOSE = TASKS.add(Choose())
ANSWER = TASKS.add(Answer())
SENTIMENT = TASKS.add(Sentiment())
INTENT = TASKS.add(Intent())
REASONING = TASKS.add(Reasoning())


def labels_of_classes(version: ModelVersion, labels: tuple[str, ...]) -> tuple[str, ...]:
    """For each class, the label that it means, or its own name where it means none."""
    return _matched(version.classes, tuple(version.protocol.labels.items()), labels)


def mismatch(version: ModelVersion, labels: tuple[str, ...]) -> str:
    """Why a classifier cannot be scored on these labels; empty if it can.

    A class that is no label counts as wrong, unless it could pass for one, as "very good" could.
    """
    given = labels_of_classes(version, labels)
    lacking = [label for label in labels if label not in given]
    unclear = [n for n in given if n not in labels and _passes_for_a_label(n, labels)]
    if not lacking and not unclear:
        return ""
    cause = f"no class means {_named(lacking)}" if lacking else f"{_named(unclear)} is no label"
    spare = next((c for c, n in zip(version.classes, given, strict=True) if n not in labels), "")
    example = f'{{ "{spare or "CLASS"}" = "LABEL" }}'
    return (
        f"Its labels do not match the corpus's: {cause}. The model has {_named(version.classes)}, "
        f"and the corpus has {_named(labels)}. If they mean the same, map the model's to the "
        f"corpus's in its [[models]] or [[watch]] table, in the form labels = {example}."
    )


def _passes_for_a_label(name: str, labels: tuple[str, ...]) -> bool:
    reading = read_choice(ParsedReply((name,)), labels)
    return reading.answer in labels or bool(reading.named)


@lru_cache(maxsize=32)
def _matched(
    classes: tuple[str, ...], pairs: tuple[tuple[str, str], ...], labels: tuple[str, ...]
) -> tuple[str, ...]:
    def label_for(name: str) -> str | None:
        if name in labels:
            return name
        alike = [label for label in labels if _is_same(label, name)]
        return alike[0] if len(alike) == 1 else None

    def names_classes(side: int) -> bool:
        return all(any(_is_same(pair[side], name) for name in classes) for pair in pairs)

    if not names_classes(0) and names_classes(1):  # It was written from the corpus's side.
        pairs = tuple((second, first) for first, second in pairs)
    matched = []
    for name in classes:
        # A mapping that was written for another corpus leaves the class its own name.
        meant = (label_for(label) for mapped, label in pairs if _is_same(mapped, name))
        matched.append(next(filter(None, meant), None) or label_for(name) or name)
    return tuple(matched)


def _is_same(first: str, second: str) -> bool:
    return first == second or choice_key(first) == choice_key(second) != ""


def _named(names: tuple[str, ...] | list[str]) -> str:
    return listed([shown(name) for name in names], _MOST_LISTED)
