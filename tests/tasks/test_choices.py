import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.reviews.labels import tidy
from mmd3_assets.tasks.choices import spoken
from mmd3_assets.tasks.labelled import CHOOSE, CLASSIFY, labels_of_classes, mismatch

LABELS = ("negative", "positive", "very positive", "book_flight", "not spam", "spam")
OPTIONS = ("Paris", "New York", "York", "12")


def model(kind="hf", prompt="primed", classes=(), **protocol):
    protocol = ModelProtocol(prompt=prompt, **protocol)
    return ModelVersion(
        name="m", family="m", kind=kind, source="m", classes=classes, protocol=protocol
    )


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Positive.", "positive"),
        ("**NEGATIVE**\nThe reviewer hated it.", "negative"),
        ("Label: Book flight", "book_flight"),
        ("<think>negative?</think>positive", "positive"),
        ("It could be negative.\n<answer>positive</answer>", "positive"),
        ("The review is very positive.", "very positive"),
        ("It is positive, not negative.", "positive"),
        ("This message is not spam.", "not spam"),
        ('{"label": "spam"}', "spam"),
        ("This is a positive review.", "positive"),
        ("Let me think about this one.\n\nIt reads as negative.", "negative"),
        ("Sure!\nnegative", "negative"),
        ("Not negative but positive", "positive"),
        ("Neutral\n\nIt has a few positive words.", None),
        ("Neutral, with a few positive words.", None),
        ("Label: other (nothing to do with spam)", None),
        ("I can't say if it's positive", None),
        ("positive or negative", None),
        ("It is not positive.", None),
        ("It isn't really negative", None),
        ("I cannot tell.", None),
        ("", None),
    ],
)
def test_a_reply_gives_one_label_or_none(reply, label):
    read = CLASSIFY.read(reply, LABELS)
    assert (read if read in LABELS else None) == label


@pytest.mark.parametrize(
    ("labels", "reply", "label"),
    [
        (("-1", "0", "1"), "-1.", "-1"),
        (("-1", "0", "1"), "**1**", "1"),
        (("-1", "0", "1"), "1.0", "1"),
        (tuple("12345"), "Rating: 4", "4"),
        (tuple("12345"), "4 stars", "4"),
        (tuple("12345"), "5/5", "5"),
        (tuple("12345"), "I would say 2 out of 5.", "2"),
        (tuple("12345"), "3 or 4", None),
        (("0", "1"), "1 (spam)", "1"),
        (("N1", "R1"), "r1.", "R1"),
        (("N1", "N2"), "2", None),
        (("0", "1"), "-1", None),
        (("0", "1"), "0.1", None),
        (("yes", "no"), "No, it does not.", "no"),
        (("yes", "no"), "There is no way to know.", None),
        (("yes", "no"), "Yes, no", None),
        (("yes", "no"), "Yes, or no.", None),
        (("ham", "spam"), "spam or ham", None),
        (("ham", "spam"), "This one is ham.", "ham"),
        (("C", "C++"), "c++", "C++"),
        (("+", "-"), "-", "-"),
    ],
)
def test_short_labels_are_kept_apart(labels, reply, label):
    read = CLASSIFY.read(reply, labels)
    assert (read if read in labels else None) == label


@pytest.mark.parametrize(
    ("reply", "option"),
    [
        ("B", "New York"),
        ("(c)", "York"),
        ("B. New York", "New York"),
        ("The answer is A.", "Paris"),
        ("It must be New York.", "New York"),
        ("12", "12"),
        ("Answer: B, since Paris is in France", "New York"),
        ("The correct option is B", "New York"),
        ("I think the answer is B.", "New York"),
        ("Option B is correct.", "New York"),
        ("The answer is B because it is large.", "New York"),
        ("Option B is not right", None),
        ("It is not option B.", None),
        ("A. New York", None),
        ("A or B", None),
        ("A, B", None),
        ("A) or B)", None),
        ("E", None),
        ("A city", None),
    ],
)
def test_an_option_is_given_by_its_letter_or_its_text(reply, option):
    read = CHOOSE.read(reply, OPTIONS)
    assert (read if read in OPTIONS else None) == option


def test_options_that_are_letters_are_not_lettered():
    assert CHOOSE.read("A", ("B", "A")) == "A"
    assert "- B\n- A" in CHOOSE.messages("Which?", ("B", "A"))[0]["content"]


def test_reasoning_that_never_ends_is_no_answer():
    assert CLASSIFY.read("<think>positive", LABELS) is None


@given(st.lists(st.text(max_size=12).map(tidy).filter(bool), min_size=1, max_size=6, unique=True))
def test_every_label_is_read_back_as_it_was_offered(labels):
    labels = tuple(labels)
    assert tuple(CLASSIFY.read(said, labels) for said in spoken(labels)) == labels


@pytest.mark.parametrize("prompt", ["primed", "zero-shot"])
def test_local_models_score_the_choices_and_hosted_ones_write(prompt):
    assert CLASSIFY.request(model("hf", prompt), "Hi", LABELS).choices[3] == "book flight"
    assert CHOOSE.request(model("hf", prompt), "Where?", OPTIONS).choices == OPTIONS
    hosted = CHOOSE.request(model("openai", prompt), "Where?", OPTIONS, "Pick a city.")
    assert not hosted.choices
    assert all(part in hosted.messages[0]["content"] for part in ("Pick a city.", "B. New York"))


@pytest.mark.parametrize(
    ("mapping", "labels", "meant"),
    [
        ({}, ("negative", "positive"), ("positive", "negative")),
        ({"pos": "1"}, ("negative", "positive"), ("positive", "negative")),
        ({"positive": "1", "NEGATIVE": "0"}, ("0", "1"), ("1", "0")),
        ({"1": "POSITIVE", "0": "NEGATIVE"}, ("0", "1"), ("1", "0")),
    ],
)
def test_classes_match_by_name_or_by_the_settings(mapping, labels, meant):
    classifier = model(classes=("POSITIVE", "NEGATIVE"), labels=mapping)
    assert labels_of_classes(classifier, labels) == meant
    assert not mismatch(classifier, labels)


def test_classes_are_never_matched_by_their_order():
    refusal = mismatch(model(classes=("LABEL_0", "LABEL_1")), ("0", "1"))
    assert "The model has 'LABEL_0', 'LABEL_1', and the corpus has '0', '1'" in refusal


def test_a_spare_class_is_wrong_unless_it_could_pass_for_a_label():
    labels = ("negative", "positive")
    assert not mismatch(model(classes=(*labels, "neutral")), labels)
    assert "'very positive' is no label" in mismatch(
        model(classes=(*labels, "very positive")), labels
    )
