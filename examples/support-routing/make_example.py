"""Writes decisions.csv and reviews.csv from the model-written messages in messages.tsv."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path(__file__).parent
SLICES = ("en-US", "en-IN", "en-NG")
OPENERS = ("", "Hello. ", "This is my second message. ")

# The router under audit. Its keywords were picked from the US wording, which is its flaw.
KEYWORDS = {
    "billing": "charge refund invoice bill pay paid card fee price receipt total statement",
    "delivery": "package parcel arrive track deliver ship address driver box zip late",
    "account": "password log account email sign profile verification code locked reset",
}

# Messages that hold two requests, by their number: the second reading, and the reason for it.
AMBIGUOUS = {
    12: ("delivery", "The complaint is about the shipping speed."),
    24: ("billing", "The customer refuses to pay."),
    36: ("billing", "The aim is to stop the next bill."),
}

Row = dict[str, object]


def route(text: str) -> tuple[str, float]:
    """The intent with most keywords, and its softmax share. With no keyword, it abstains."""
    hits = {
        intent: sum(word in text.lower() for word in words.split())
        for intent, words in KEYWORDS.items()
    }
    best = max(hits, key=hits.__getitem__)
    confidence = math.exp(1.5 * hits[best]) / sum(math.exp(1.5 * n) for n in hits.values())
    return best if hits[best] else "abstain", round(confidence, 3)


def decisions() -> Iterator[Row]:
    with (FOLDER / "messages.tsv").open(encoding="utf-8") as file:
        messages = list(csv.DictReader(file, delimiter="\t"))
    for number, message in enumerate(messages, start=1):
        for name in filter(message.get, SLICES):
            for letter, opener in zip("abc", OPENERS, strict=True):
                predicted, confidence = route(opener + message[name])
                yield {
                    "id": f"{name[3:].lower()}-{number:02}{letter}",
                    "audit_slice": name,
                    "predicted": predicted,
                    "reviewed": message["intent"],
                    "confidence": confidence,
                    "cluster": number,  # Three openers of one message are not three messages.
                    "pair_id": f"{number:02}{letter}",
                    "text": opener + message[name],
                }


def votes(rows: list[Row]) -> Iterator[Row]:
    """Three made-up reviewers vote on the first form of each message."""
    for row in rows:
        if not str(row["id"]).endswith("a"):
            continue
        intended = (row["reviewed"], "")
        other = AMBIGUOUS.get(int(str(row["cluster"])), intended)
        for number, (label, rationale) in enumerate((intended, intended, other), start=1):
            yield {
                "id": row["id"],
                "reviewer": f"model-written-{number}",
                "label": label,
                "rationale": rationale,
                "policy_version": "v1",
            }


def write(name: str, rows: list[Row]) -> None:
    with (FOLDER / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    decided = list(decisions())
    write("decisions.csv", decided)
    write("reviews.csv", list(votes(decided)))
