"""Match a classifier's own classes with a corpus's labels."""

from functools import lru_cache

from mmd3_assets.files.wording import listed, shown
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.tasks.choices import loose_key, read_choice
from mmd3_assets.tasks.replies import Said

_MOST_LISTED = 50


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
        f"corpus's under [[models]], in the form labels = {example}."
    )


def _passes_for_a_label(name: str, labels: tuple[str, ...]) -> bool:
    reading = read_choice(Said((name,)), labels)
    return reading.answer in labels or bool(reading.named)


@lru_cache(maxsize=32)
def _matched(
    classes: tuple[str, ...], pairs: tuple[tuple[str, str], ...], labels: tuple[str, ...]
) -> tuple[str, ...]:
    def label_for(name: str) -> str | None:
        alike = [label for label in labels if _is_same(label, name)]
        return name if name in labels else alike[0] if len(alike) == 1 else None

    def names_classes(side: int) -> bool:
        return all(any(_is_same(pair[side], name) for name in classes) for pair in pairs)

    if not names_classes(0) and names_classes(1):  # It was written from the corpus's side.
        pairs = tuple((second, first) for first, second in pairs)
    found = []
    for name in classes:
        # A mapping that was written for another corpus leaves the class its own name.
        meant = (label_for(label) for own, label in pairs if _is_same(own, name))
        found.append(next(filter(None, meant), None) or label_for(name) or name)
    return tuple(found)


def _is_same(one: str, other: str) -> bool:
    return one == other or loose_key(one) == loose_key(other) != ""


def _named(names: tuple[str, ...] | list[str]) -> str:
    return listed([shown(name) for name in names], _MOST_LISTED)
