import pytest

from tests.corpora.taboo.rewrite.conversations import rewritten_clue


@pytest.mark.parametrize(
    ("clue", "expected"),
    [
        ("Um, it is uh, a fruit.", "It is a fruit."),
        ("It is a fruit um. You peel it.", "It is a fruit. You peel it."),
        ("You peel it with uh um", "You peel it with"),
        ("It is made of. wood.", "It is made of wood."),
        ("It grows in the in the garden.", "It grows in the garden."),
        ("We, we eat small small pieces.", "We eat small pieces."),
        ("It's a. This is a fruit.", "This is a fruit."),
        ("It is a veg- vegetable.", "It is a vegetable."),
        ("We eat it daily, right? Name it.", "We eat it daily. Name it."),
        ("Birds fly in sky.", "Birds fly in the sky."),
        ("He is famous singer.", "He is a famous singer."),
        ("She is old actress.", "She is an old actress."),
        ("Give me a another name.", "Give me another name."),
        ("It is the one of the planet.", "It is one of the planets."),
        ("We use this things daily.", "We use these things daily."),
        ("It is having four legs.", "It has four legs."),
        ("What we call that?", "What do we call that?"),
        ("Where you are going?", "Where are you going?"),
        ("We met today itself.", "We met today."),
    ],
)
def test_normalised(clue, expected):
    assert rewritten_clue(clue, normalise=True) == expected


@pytest.mark.parametrize(
    "clue",
    [
        "Hmm.",
        "Uh-huh.",
        "Open wide and say ah.",
        "It starts with UM.",
        'He shouts "no no no" there.',
        "It is a knock knock joke.",
        "It goes choo choo.",
        "It is New York New York.",
        "It is blank blank.",
        "If it hits you you fall.",
        "It is a dog. A dog barks.",
        "It starts with. what is it?",
        "Do you turn left or right?",
        "A lamp is it right?",
        "It is the opposite of right?",
        "It is water.",
        "It is a famous singer.",
        "He is the one who sings.",
        "They are having lunch.",
        "What we eat is rice?",
        "It is for members only.",
        "It cleans itself.",
        "This works well.",
    ],
)
def test_left_alone(clue):
    assert rewritten_clue(clue, normalise=True) == clue
