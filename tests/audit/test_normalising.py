import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from whisper_normalizer.english import EnglishTextNormalizer

from mmd3_assets.audit.normalising import normalised

WHISPERS = EnglishTextNormalizer()
WORDS = "I won't it's been Mr. Dr St gonna um and a half twenty five oh 1 3rd $4 grey cat, don 't"


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("The Colour, of COURSE!", "the color of course"),
        ("twenty-five", "25"),
        ("five hundred rupees, or two lakh rupees", "₹500, or Rs. 2 lakh"),
        ("five thousand naira, or two million naira", "₦5,000, or ₦2 million"),
        ("Don’t", "do not"),
        ("archaeology", "archeology"),
        ("Wait... no…", "wait no"),
        ("café", "cafe"),
        ("the river (a long one) floods", "the river a long one floods"),
        ("[background noise] yes <unk>", "yes"),
        ("[ Silence ] {cough} yes [inaudible 00:01:23] [MUSIC PLAYING] [no speech]", "yes"),
        ("(laughs) tell [amma] so", "tell amma so"),
        ("if a < b or c > d", "if a b or c d"),
        ("कल आना।", "कल आना"),
    ],
)
def test_these_are_no_errors(said, written):
    assert normalised(said) == normalised(written) != ""


@pytest.mark.parametrize("text", ["मुझे कल जाना है", "நான் வீட்டில்", "мой край", "한국어 が", "ที่นี่"])
def test_other_scripts_keep_their_letters_and_marks(text):
    assert normalised(f"Call {text.upper()}!") == f"call {text}"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=8).map(" ".join))
def test_plain_english_is_normalised_as_for_whisper(text):
    assert normalised(text).split() == WHISPERS(text).split()


@given(st.text() | st.just("9" * 5000))
def test_any_text_gives_words(text):
    words = normalised(text)
    assert words == " ".join(words.split()) and words.encode().decode() == words
