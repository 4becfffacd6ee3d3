"""A toy router of support messages."""

import math

# The keywords were picked from the US wording, which is the router's flaw.
KEYWORDS = {
    "billing": "charge refund invoice bill pay paid card fee price receipt total statement",
    "delivery": "package parcel arrive track deliver ship address driver box zip late",
    "account": "password log account email sign profile verification code locked reset",
}


def route(questions):
    """The router as a model for mmd3: a reply to each question."""
    return [decide(question.text)[0] for question in questions]


def decide(text: str) -> tuple[str, float]:
    """The intent with most keywords, and its softmax share. With no keyword, it abstains."""
    hits = {
        intent: sum(word in text.lower() for word in words.split())
        for intent, words in KEYWORDS.items()
    }
    best = max(hits, key=hits.__getitem__)
    confidence = math.exp(1.5 * hits[best]) / sum(math.exp(1.5 * n) for n in hits.values())
    return best if hits[best] else "abstain", round(confidence, 3)
