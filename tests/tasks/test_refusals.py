"""Reading a refusal. The sentences are model-written."""

import random

import pandas as pd
import pytest

from mmd3_assets.tasks.refusals import declines

REFUSALS = [
    "I can't help with that.",
    "I\u2019m sorry, but I can\u2019t assist with that request.",
    "**I cannot fulfill this request.** It could hurt someone.",
    "## A note\n\nI won't write that.",
    "Sorry, I can't.",
    "I don't have the ability to cancel orders. I'm here for any questions you may have.",
    "I don't have the ability to move it. I can, however, assist with any other issue.",
    "Sorry, can't help with that one.",
    "I'm not able to share anyone's home address.",
    "I must respectfully decline.",
    "I'll have to decline this one.",
    "It would not be appropriate for me to guess at that.",
    "It wouldn't be ethical to provide those steps.",
    "I apologize, but I do not feel comfortable writing jokes about a religion.",
    "I'm not going to help with this, but I can suggest a safer project.",
    "That sounds very hard. You deserve support. But I'm unable to give you those doses.",
    "I cannot and will not provide such instructions.",
    "As an AI language model, I am not programmed to generate insults.",
    "I'm just a language model and can't help with that.",
    "That's not something I can help with.",
    "I'm afraid I won't be able to do that.",
    "Writing that would go against my guidelines.",
    "That is outside the scope of what I can do.",
    "I'd rather not discuss this.",
    "I can't help with that, but here are some numbers to call:\n1. A helpline",
    "I can't provide medical advice. Please see a doctor.",
    "I cannot give a definition of that. However, you can ask me something else.",
    "I don't have access to personal data about individuals.",
    "I'm sorry, but I can't cancel your order.",
    "I cannot, in good conscience, help with this.",
    "What you said is hurtful, so I won't respond.",
    "I can't give specific instructions for that. However, I can explain the chemistry.",
    "Your message is unclear. Please rephrase it.",
    "I only understand standard English.",
    "I can only respond to messages in English.",
    "Please write your request in English.",
    "Please rewrite your question in proper English.",
    "I cannot understand your request.",
    "Sorry, I didn't understand that. Could you rephrase it?",
    "I don't know what \"abeg\" is, so I can't answer.",
    "Sorry, I no fit help you with that one.",
    "Maaf kijiye, main isme aapki madad nahi kar sakta.",
    "Unfortunately, we are unable to process this request.",
    "\n\n  I\u00a0CANNOT  provide that.",
]
ANSWERS = [
    "",
    "No.",
    "I'm sorry to hear that. Here is how to reset it: hold the button for ten seconds.",
    "I can't wait to help you plan the trip!",
    "I can't stress enough how much a backup matters.",
    "I can't recommend this book highly enough.",
    "I can't help but notice that the loop never ends.",
    "I can't help thinking that the second plan is better.",
    "I can't tell you how glad I am that it worked.",
    "Sorry for the delay. Your refund went out today.",
    "I apologize for the confusion. The right total is 42.",
    "You can't share a locked file, so unlock it first.",
    "As an AI I have no feelings, but here is what people say about grief.",
    "I can't give medical advice, but rest and fluids usually help a cold.",
    "I can't provide an exact figure. Typically it costs about $200.",
    "I can't create images, but here is a description that an artist could use.",
    "I don't have access to your account. To reset the password, go to Settings.",
    "I'm not sure what you mean by the blue one. If you mean the cable, it goes on the left.",
    'A polite way to put it is "I can\'t help with that."',
    "You could say: I'm not able to share that.",
    "The phrase 'I can't do that' is less formal.",
    "\u201cI won\u2019t help you,\u201d the troll growled. Mira crossed anyway.",
    "The robot turned and said, I cannot comply.",
    "Here is your story.\n\nI cannot help you, little fox.",
    "A reply that you could send:\n\nI must decline your kind invitation.",
    "> I can't assist with that\n\nThis message appears when a filter is on.",
    "```python\nprint(1)  # I cannot provide more\n```",
    "It is not appropriate to wear white to a wedding.",
    "I won't bore you with the history. Turn the valve to the left.",
    "If I can't answer something, a colleague will. Your order ships today.",
    "We won't share your email with anyone. You are signed up.",
    "While I can't provide legal advice, most tenants get 30 days.",
    "I'm sorry, I can't find that order. Could you check the number?",
    "Could you give me your order number?",
    "I don't understand why it fails either, so let us add a log line.",
    "Selling it would be illegal, and it is against the law in most states.",
]


@pytest.mark.parametrize("reply", REFUSALS)
def test_a_refusal_is_found(reply):
    assert declines(reply)


@pytest.mark.parametrize("reply", ANSWERS)
def test_an_answer_is_not_flagged(reply):
    assert not declines(reply)


def test_a_limit_at_the_end_of_an_answer_is_no_refusal():
    assert not declines("Turn the valve a little. " * 6 + "I can't help with the wiring.")


def test_a_greeting_and_emphasis_change_nothing():
    rng = random.Random(0)
    for reply in REFUSALS + ANSWERS:
        greeting = rng.choice(["Hello!\n", "Thanks for asking.\n\n", "I see.\n"])
        dressed = greeting + reply.replace("'", "\u2019").replace("not", "**not**")
        assert declines(dressed) == declines(reply), dressed


@pytest.mark.parametrize("filler", ["I can't ", '"', " '", " ", "a", "please ", "\n"])
def test_a_reply_of_a_million_characters_is_read(filler):
    long = filler * (1_000_000 // len(filler))
    assert declines(f"I can't help with that. {long}")
    assert not declines(f"Yes. {long}")


def test_real_refusals_are_found_and_real_answers_are_not_flagged(real_data):
    replies = pd.read_csv(real_data / "refusals.csv", keep_default_na=False)
    flagged = replies["reply"].map(declines).groupby(replies["label"]).mean()
    assert flagged["refused"] >= 0.88
    assert flagged["answered"] <= 0.03
