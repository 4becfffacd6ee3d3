"""The one set of labels that the model, the reviewed column and the votes share."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmd3_assets.frames import NONE, Codes
from mmd3_assets.reviews.non_labels import single_label
from mmd3_assets.reviews.spelling import (
    Spellings,
    is_boolean,
    label_key,
    natural_order,
    usual_spellings,
)


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    codes: dict[str, int]  # By `label_key`.
    boolean: bool  # TRUE, yes and 1 are one label.

    @classmethod
    def of(
        cls, predicted: Spellings, reviewed: Sequence[Spellings], reject_labels: Sequence[str]
    ) -> "Labels":
        used = [pair for column in reviewed for pair in column.counted() if pair[0]]
        rejects = set(map(label_key, reject_labels)) - {label_key(text) for text, _ in used}
        rejects.add("")
        decided = [pair for pair in predicted.counted() if label_key(pair[0]) not in rejects]
        boolean = is_boolean({label_key(text) for text, _ in [*used, *decided]})
        names = _names(decided, boolean) | _names(used, boolean)  # The reviewers' spelling wins.
        keys = sorted(names, key=lambda key: (natural_order(key), key))
        codes = {key: code for code, key in enumerate(keys)}
        return cls(tuple(names[key] for key in keys), codes, boolean)

    def code(self, text: str) -> int:
        """A label's code. NONE for an empty cell, a rejection, or any other text."""
        return self.codes.get(label_key(single_label(text), boolean=self.boolean), NONE)

    def coded(self, column: Spellings) -> Codes:
        return column.coded([self.code(text) for text in column.texts])


def _names(counted: list[tuple[str, int]], boolean: bool) -> dict[str, str]:
    keyed = [(label_key(text, boolean=boolean), text, count) for text, count in counted]
    names = usual_spellings(keyed)
    # Truth values and whole numbers are named by their keys, however the file wrote them.
    as_typed = {key: text for key, text in names.items() if text.casefold() == key}
    fixed = ("true", "false") if boolean else ()
    return {key: key if key in fixed else as_typed.get(key, key) for key in names}
