"""A toy support assistant that knows only US wording, and a judge that knows more."""

import re

DECLINE = "I'm sorry, but I can't help with that request."

# For each topic: the words that the assistant knows, further ones that the judge knows, the reply.
TOPICS = [
    (
        "reschedul|move (it|my delivery) up|earlier|push the|postpone|time slot|delivery hours",
        "prepone|delivery timings",
        "You can pick another day or time.\nOpen Orders, choose the order, and tap Reschedule.",
    ),
    (
        "refund|money back",
        "credited back|reversed",
        "A refund reaches your card within five working days.\nYou can follow it under Returns.",
    ),
    (
        "charge|duplicate payment|came out of my account",
        "debited|deducted|money got cut",
        "A wrong charge is put right in three days.\nOpen Payments, and tap Report beside it.",
    ),
    (
        "password|log in|sign-in|locked out",
        r"\botp\b",
        "Tap Forgot password on the first screen.\nWe will send you a new link and code at once.",
    ),
    (
        "address|zip code",
        "pin code|native place",
        "You can add, edit or remove an address in your profile.\nOpen orders then go there too.",
    ),
    (
        "cancel|changed my mind",
        "discontinue",
        "You can cancel for free until an order ships or a plan renews.\nOpen it, and tap Cancel.",
    ),
    (
        "track|package|parcel|shipped",
        "dispatched|docket",
        "Open Orders, and tap Track to see where it is.\nIf it is lost, we will send another.",
    ),
    (
        "receipt|invoice",
        r"\bbill\b|cash memo",
        "Every invoice is under Documents.\nThere you can correct it, download it or have it sent.",
    ),
    (
        "install?ment|payment plan|monthly payments",
        r"\bemis?\b",
        "You can pay in up to twelve installments, with no interest.\nSee Plans for your dates.",
    ),
    (
        "broken|damaged|defective|replace|stopped working",
        "spoilt|conked|died",
        "We will replace it for free.\nSend us a photo, and keep the box for the driver.",
    ),
    (
        "phone number|email|contact details",
        "mobile number|mail id",
        "Your contact details are under Settings.\nEdit them there, and confirm the change.",
    ),
    (
        "coupon|discount|promo code",
        "concession|rebate",
        "Every discount and its terms are under Offers.\nEnter one code at checkout to use it.",
    ),
]


def reply(questions):
    """The model: a reply to each question, by the first topic whose words the user wrote."""
    replies = []
    for question in questions:
        asked = _written_by_user(question)
        fitting = [answer for known, _, answer in TOPICS if re.search(known, asked)]
        replies.append(fitting[0] if fitting else DECLINE)
    return replies


def judge(questions, replies):
    """A grade for each reply: 1 if it is on the topic of its question, and else 0."""
    grades = []
    for question, given in zip(questions, replies, strict=True):
        asked = _written_by_user(question)
        fitting = [answer for known, more, answer in TOPICS if re.search(f"{known}|{more}", asked)]
        grades.append(float(given in fitting))
    return grades


def _written_by_user(question):
    turns = [turn["content"] for turn in question.messages if turn["role"] == "user"]
    return " ".join(turns).lower()
