"""Writes probabilities.csv from the model-written messages in messages.tsv."""

import csv
import math
import re
from pathlib import Path

FOLDER = Path(__file__).parent

# The filter under audit. It takes politeness for a sign of a scam, which is its flaw.
WEIGHTS = {
    2.6: "claim verify pin password prize lottery",
    2.2: "click urgent money kindly needful",
    1.4: "link fee pay transfer transferred card dear amount",
    0.8: "won free bank account now",
}


def probability(text: str) -> float:
    words = set(re.findall(r"[a-z]+", text.lower()))
    total = sum(weight * len(words & set(signs.split())) for weight, signs in WEIGHTS.items())
    return round(1 / (1 + math.exp(2 - total)), 3)


if __name__ == "__main__":
    with (FOLDER / "messages.tsv").open(encoding="utf-8") as file:
        messages = list(csv.DictReader(file, delimiter="\t"))
    with (FOLDER / "probabilities.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "variety", "pair_id", "reviewed", "p_scam", "text"])
        for number, message in enumerate(messages, start=1):
            for name in ("en-US", "en-IN"):
                text = message[name]
                row_id = f"{name[3:].lower()}-{number:02}"
                writer.writerow([row_id, name, number, message["label"], probability(text), text])
