"""Writes this folder's CSV files from the model-written messages in messages.tsv."""

import csv
from collections.abc import Iterator
from pathlib import Path

from router import decide

FOLDER = Path(__file__).parent
SLICES = ("en-US", "en-IN", "en-NG")
OPENERS = ("", "Hello. ", "This is my second message. ")

# Messages that hold two requests, by their number: the second reading, and the reason for it.
AMBIGUOUS = {
    12: ("delivery", "The complaint is about the shipping speed."),
    24: ("billing", "The customer refuses to pay."),
    36: ("billing", "The aim is to stop the next bill."),
}

Row = dict[str, object]


def decisions() -> Iterator[Row]:
    with (FOLDER / "messages.tsv").open(encoding="utf-8") as file:
        messages = list(csv.DictReader(file, delimiter="\t"))
    for number, message in enumerate(messages, start=1):
        for name in filter(message.get, SLICES):
            for letter, opener in zip("abc", OPENERS, strict=True):
                predicted, confidence = decide(opener + message[name])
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


def tickets(rows: list[Row]) -> Iterator[Row]:
    """The first form of each message, in the two varieties that have all of them."""
    for row in rows:
        if str(row["id"]).endswith("a") and row["audit_slice"] != "en-NG":
            yield {
                "pair_id": row["cluster"],
                "variety": row["audit_slice"],
                "label": row["reviewed"],
                "text": row["text"],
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
    pairs = list(tickets(decided))
    write("tickets.csv", pairs)
    in_us = [row for row in pairs if row["variety"] == "en-US"]
    write("us-tickets.csv", [{"text": row["text"], "label": row["label"]} for row in in_us])
