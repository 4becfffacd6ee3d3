"""Reasoning and control tokens are kept in a reply's raw text, and never scored."""

import re
from collections.abc import Collection

_WORDS = r"(?:think|thinking|thought|thoughts|reasoning)"
_NAMES = rf"(?:(?:\w{{1,12}}:|longcat_)?{_WORDS}(?::\w{{1,16}})?|scratchpad|analysis)"
_BAR, _JOIN = r"[|\uff5c]?", r"[_▁]?(?:of[_▁]?)?"
_OPENS = (
    rf"<{_NAMES}>|\[THINK\]|◁think▷|<\|(?:{_WORDS}|inner_prefix)\|>"
    rf"|<{_BAR}(?:(?:start|begin){_JOIN}{_WORDS}|{_WORDS}{_JOIN}(?:start|begin)){_BAR}>"
    r"|<\|channel\|?>"  # Every channel but the final one, also before it has a name.
)
_CLOSES = (
    rf"</{_NAMES}>|\[/THINK\]|◁/think▷|<\|(?:/{_WORDS}|inner_suffix|content)\|>"
    rf"|<{_BAR}(?:end{_JOIN}{_WORDS}|{_WORDS}{_JOIN}end){_BAR}>"
    r"|<\|channel\|> ?final(?:[^\n]{0,40}?<\|message\|>)?|<channel\|>"
    r"|assistantfinal"  # What is left of a final channel where a server drops special tokens.
)
_TAG = re.compile(f"(?P<closes>{_CLOSES})|{_OPENS}", re.IGNORECASE)
_HINT = re.compile("think|thought|reasoning|scratchpad|analysis|channel|inner_", re.IGNORECASE)
_OPPOSITES = {"start": "end", "begin": "end", "prefix": "suffix"}
FINAL_CHANNEL = "<|channel|>final<|message|>"
_TURN_ENDS = re.compile(
    r"<\|(?:im_end|eot_id|eom_id|eot|end|return|endoftext|end_of_text|end_of_turn(?:_token)?)\|>"
    r"|<\|(?:user|observation)\|>|<\|im_start\|>user"
    r"|<\uff5cend▁of▁sentence\uff5c>|</s>|<eos>|<end_of_turn>|<turn\|>|\[EOS\]",
    re.IGNORECASE,
)
# The two tokens of a box mark the answer, so they are left for the reader.
_CONTROL = re.compile(
    r"(?:<\|(?:im_start|start|start_header_id)\|>|<start_of_turn>)(?:assistant|model)\b"
    r"|<[|\uff5c](?!\w+_of_box)[\w▁]{1,40}[|\uff5c]>|<(?:s|bos|pad)>|\[/?INST\]|\[PAD\]"
)


def strip_reasoning(raw: str) -> str | None:
    """What the reply says to its reader, or None if its reasoning never closes: it was cut off."""
    kept: list[str] = []
    thinking = False
    start = 0
    for tag in _TAG.finditer(raw):
        closes = bool(tag["closes"])
        if closes and not thinking:
            kept.clear()  # Some chat templates put the opening tag in the prompt.
        elif not thinking:
            kept.append(raw[start : tag.start()])
        thinking = not closes
        start = tag.end()
    if thinking:
        return None
    # A model that is not stopped at the end of its turn goes on to invent the next ones.
    turns = _TURN_ENDS.split("".join([*kept, raw[start:]]))
    return next(filter(None, (_CONTROL.sub("", turn).strip() for turn in turns)), "")


def marks_reasoning(token: str) -> bool:
    """Whether decoding must keep this special token, for reasoning to be told from the answer."""
    return token == "<|message|>" or bool(_TAG.fullmatch(token))


def markers_in(text: str) -> list[str]:
    return [tag[0] for tag in _TAG.finditer(text)]


def may_hold_markers(text: str) -> bool:
    """Also true where a marker is escaped, or is put together from parts."""
    return bool(_HINT.search(text))


def closing_marker(opening: str, known: Collection[str] = ()) -> str:
    """What ends the reasoning that this marker opens. `known` are the model's own markers."""
    if opening == "<|channel|>":
        return f"<|end|><|start|>assistant{FINAL_CHANNEL}"
    if opening == "<|channel>":
        return "<channel|>"
    word = re.search("|".join(_OPPOSITES), opening, re.IGNORECASE)
    if word:
        opposite = _OPPOSITES[word[0].lower()]
        return opening.replace(word[0], opposite.upper() if word[0].isupper() else opposite)
    slashed = re.sub(r"^(<\||.)", r"\1/", opening)
    known_closers = (marker for marker in known if strip_reasoning(marker) is not None)
    return slashed if slashed in known else next(known_closers, slashed)
