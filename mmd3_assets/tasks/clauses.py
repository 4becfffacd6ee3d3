"""A reply as clauses, with what each does with a label or an option.

The forms that give or deny a choice are listed here. Any other form only names it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from mmd3_assets.tasks.answers import normalise
from mmd3_assets.tasks.quantities import as_number

Role = Literal["alone", "asserted", "denied", "named"]
Names = Mapping[str, list[tuple[tuple[str, ...], str]]]  # By first token: all tokens, the choice.

CROSS = "[≠¬✗✘❌❎🚫]|~~"  # Signs that deny what they stand beside.
_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])[-−–]?[$£€₦₹₵]?\.?\d(?:[\d,./]{0,40}\d)?%?(?!\w))"
    r"|(?P<dash> -+ |[–\u2014→|]|[-=]>)|(?P<stop>[,;:?!()=/\n]|\.(?!\w))"
    rf"|(?P<cross>{CROSS})|(?:[\w'’+#\u0300-\u1fff]|\.(?=\w))+"
)
_LETTER_IN_BRACKETS = re.compile(r"\(([A-Za-z])\)")
_SENTENCE_ENDS = frozenset(".!?\n")
_BEFORE_A_VALUE = frozenset(":=-(/")
_STOPS = _SENTENCE_ENDS | _BEFORE_A_VALUE | frozenset(",;)")
_CONTRASTS = frozenset({"but", "however", "yet"})
_REASONS = frozenset({"because", "since"})
_REASONS_AFTER_A_CHOICE = frozenset({"as", "due", "given", "based", "with", "which"})
_CONJUNCTIONS = _CONTRASTS | _REASONS | {"so"}
# These turn up in sentences that mean nothing by them, so they are a choice only before a stop
# or one of a few words.
_EVERYDAY = re.compile(r"[a-z]|yes|no|other|none")
_AFTER_EVERYDAY = _STOPS | _CONJUNCTIONS | {"or", "and", "nor", "is", "seems", "fits", "would"}

# In the patterns below, @ is a choice and #3 a number.
_DOUBT = re.compile(
    r"\b(?:not|no|non|never|neither|nor|nothing|none|nobody|cannot|without|free|than|instead"
    r"|(?:ca|wo|do|does|did|is|was|are|were|has|have|would|could|should)nt|hardly|barely|scarcely"
    r"|if|whether|unless|although|though|while|despite|except|only|may|might|could|maybe|perhaps"
    r"|possibly|doubt\w*|unlikely|unsure|unclear|unable|hard|far|too|least|less|wrong\w*|false\w*"
    r"|incorrect\w*|mistake\w*|fail\w*|pretend\w*|claim\w*|tempt\w*|opposite|rule[ds]? out"
    r"|eliminat\w*|exclud\w*|reject\w*|runner|alternative\w*)\b"
)
_FILLER = (
    r"(?:an?|the|my|option|choice|letter|label|category|answer|final|well|sure|ok|okay|hmm|yes"
    r"|overall|therefore|thus|hence|then|clearly|definitely|certainly|indeed|probably|most|likely"
    r"|very|quite|mostly|highly|strongly|generally|predominantly|overwhelmingly|primarily)"
)
# What a label is said of, as opposed to a part of it, such as a film's opening.
_WHOLE = (
    r"(?:text|message|review|comment|post|tweet|e?mail|ticket|sentence|statement|content|language"
    r"|request|query|question|inquiry|issue|problem|sentiment|tone|emotion|topic|intent|label"
    r"|category|class|classification|rating|answer|option|choice|pick|guess|team|department|one)"
)
_WHO = r"(?:it|its|this|that|thats|i|id|ill|im|customer|user|reviewer|writer|author)"
_SUBJECT = re.compile(rf"\b(?:{_WHOLE}|{_WHO})\b")
_LINK = (
    r"(?:is|are|was|be|its|thats|as|to|under|about|for|with|seems|appears|looks|sounds|reads"
    r"|(?:looks|sounds|seems) like|expresses|conveys|has|contains|indicates|concerns|wants"
    r"|choose|chose|pick|select|say|think|guess|(?:label|call|rate|consider) (?:it|this))"
)
_GLUE = (
    r"(?:of|in|on|here|which|given|above|provided|film|movie|correct|right|best|main|primary"
    r"|appropriate|suitable|fitting|fits|would|will|should|must|can|have|am|go|goes|going|believe"
    r"|feel|lean|points|belongs|falls|relates|related|refers|asking|asks|expressed|conveyed"
    r"|classify|classified|categori[sz]ed?|label?led|described|considered|routed|sent|mark|marked)"
)
_CHOICE = rf"(?:{_FILLER} )*@(?: @)?"
_TAIL = rf"(?: {_WHOLE}(?: [^@]*)?| here| overall| in (?:tone|nature|sentiment)| to me| at all)?"
_ALONE = re.compile(rf"{_CHOICE}(?: {_WHOLE}| overall| it is)?")
_KNOWN = rf"(?:{_FILLER}|{_WHOLE}|{_WHO}|{_LINK}|{_GLUE}|like|call|rate|consider)"
# Every word must be known, or the form be "the capital of Peru is @". No list of denials could
# hold "there is little reason to call this @" and all its like.
_ASSERTS = re.compile(
    rf"(?:(?={_KNOWN} )\S+ )*{_LINK} {_CHOICE}{_TAIL}"
    rf"|the (?:(?:(?<= of )|(?<= in ))this |(?!(?:{_WHO}|is) )[^@ ]+ )+"
    rf"(?:is|are|was) {_CHOICE}{_TAIL}"
    rf"|(?:i think )?{_CHOICE} (?:is|seems|would be|fits)(?: {_FILLER})*"
    r" (?:correct|right|best|answer|appropriate|suitable|plausible|likely)\b[^@]*"
)
_NOT = r"(?:not|non|no|isnt|doesnt|(?:dont|not) (?:think|believe) (?:its|(?:it|this) is))"
_DENIES = re.compile(
    rf"(?:[^@]* )?(?:(?P<flatly>{_NOT})(?: an?| be| considered| contain| seem| appear to be)*"
    rf"|(?:{_NOT}|hardly|never|nothing|far from)(?: really| at all| remotely| {_FILLER})*) @{_TAIL}"
    rf"|{_CHOICE} (?:is (?:wrong|incorrect)|(?:is not|isnt) (?:right|correct|the answer))"
)
_ASKS = re.compile(
    rf"(?:(?:is|has|contains)(?: it| this| the)?(?: {_WHOLE})? )?(?:an? )?@"
    rf"(?: {_WHOLE})?(?: detected| found| present)?"
)
YES = re.compile(r"yes|true|#1")
NO = re.compile(
    r"no|nope|false|#0|none|not really|not at all|(?:no )?(?:it|this) (?:is not|isnt|does not)"
)
_EXPLAINS = re.compile(r"explanation|reason|reasoning|rationale|justification|why")


@dataclass
class Clause:
    before: set[str]  # The stops and conjunctions since the clause before it.
    words: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)  # One for each @ among the words.
    after: set[str] = field(default_factory=set)
    role: Role = "named"
    is_flat: bool = False  # A denial with no shade, as "not spam" is and "hardly spam" is not.
    is_reason: bool = False  # It stands after "because" or "Explanation:".

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def opens_sentence(self) -> bool:
        return not _SENTENCE_ENDS.isdisjoint(self.before)

    @property
    def contrasts(self) -> bool:
        return not _CONTRASTS.isdisjoint(self.before)

    @property
    def has_doubt(self) -> bool:
        return bool(_DOUBT.search(self.text))

    @property
    def is_offer(self) -> bool:
        """Whether it is a choice with no more than "and" or "it could be"."""
        others = _DOUBT.sub("", self.text).split()
        return all(re.fullmatch(rf"@|and|or|also|it|be|{_FILLER}", word) for word in others)

    @property
    def speaks_of_whole(self) -> bool:
        return any(re.fullmatch(_WHOLE, word) for word in self.words)

    @property
    def is_filler(self) -> bool:
        return all(re.fullmatch(_FILLER, word) for word in self.words)


def tokens_of(text: str) -> list[str]:
    """Stops, numbers and normalised words. A capital that is no word, such as B, stays one."""
    tokens: list[str] = []
    for match in _TOKEN.finditer(_LETTER_IN_BRACKETS.sub(r" \1)", text)):
        number = as_number(match[0]) if match["number"] else None
        if number is not None:
            tokens.append(f"#{number}")
        elif match["dash"] or match["stop"]:
            tokens.append(match["stop"] or "-")
        elif match["cross"]:
            tokens.append("never")
        elif re.fullmatch("[B-HJ-Z]", match[0]):
            tokens.append(match[0])
        else:
            tokens += normalise(match[0].replace("_", " ")).split()
    return tokens


def names_of(spellings: Mapping[str, str]) -> Names:
    """From each spelling to its choice. Spellings that read alike name nothing."""
    meanings: dict[tuple[str, ...], set[str]] = {}
    for spelling, choice in spellings.items():
        tokens = " ".join(tokens_of(spelling)).lower().strip("".join(_STOPS) + " ").split()
        meanings.setdefault(tuple(tokens), set()).add(choice)
    names: dict[str, list[tuple[tuple[str, ...], str]]] = {}
    for name in sorted(filter(None, meanings), key=len, reverse=True):
        if len(meanings[name]) == 1:
            (choice,) = meanings[name]
            names.setdefault(name[0], []).append((name, choice))
    return names


def clauses_of(text: str, names: Names) -> list[Clause]:
    clauses = _split(text, names)
    last_sentence = max((at for at, c in enumerate(clauses) if c.opens_sentence), default=0)
    for at, clause in enumerate(clauses):
        if len(set(clause.choices)) == 1:
            previous = clauses[at - 1] if at else None
            clause.role = _role(clause, previous, is_last_sentence=at >= last_sentence)
            if at + 1 < len(clauses):
                _weigh_what_follows(clause, clauses[at + 1])
    _mark_reasons(clauses)
    return clauses


def _with_choices(text: str, names: Names) -> Iterator[tuple[str, str]]:
    """Each token, with the choice that it is, if any. The longest name at a place counts."""
    written = [*tokens_of(text), "\n"]
    tokens = [token.lower() for token in written]
    at = 0
    while at < len(tokens):
        fitting = (n for n in names.get(tokens[at], ()) if n[0] == (*tokens[at : at + len(n[0])],))
        name, choice = next(fitting, ((), ""))
        is_everyday = len(name) == 1 and _EVERYDAY.fullmatch(written[at])
        if not name or (is_everyday and tokens[at + 1] not in _AFTER_EVERYDAY):
            yield tokens[at], ""
            at += 1
        else:
            yield "@", choice
            at += len(name)


def _split(text: str, names: Names) -> list[Clause]:
    clauses = [Clause(before={"\n"})]
    for token, choice in _with_choices(text, names):
        clause = clauses[-1]
        begins_reason = token in _REASONS_AFTER_A_CHOICE and clause.words[-1:] == ["@"]
        if token in _STOPS or token in _CONJUNCTIONS or begins_reason:
            if clause.words:
                clauses.append(Clause(before=clause.after))
            clauses[-1].before.add("because" if begins_reason else token)
        else:
            clause.words.append(token)
            if choice:
                clause.choices.append(choice)
    return clauses[:-1]


def _role(clause: Clause, previous: Clause | None, *, is_last_sentence: bool) -> Role:
    """What a clause does with its one choice, before the next clause is heard."""
    text = clause.text
    is_keyed = previous is not None and not clause.before.isdisjoint(":=")
    if "?" in clause.after or (previous and _hangs_on(previous, clause)):
        return "named"
    is_about_whole = is_last_sentence or bool(_SUBJECT.search(text))
    if clause.has_doubt:
        denial = _DENIES.fullmatch(text) if len(_DOUBT.findall(text)) == 1 else None
        clause.is_flat = bool(denial and denial["flatly"] and is_about_whole)
        return "denied" if denial else "named"
    if _ALONE.fullmatch(text):
        # What stands after "=" or "Step 1:" may be working, and a comma may be that of a list.
        if previous and is_keyed and ("=" in clause.before or "#" in previous.text):
            return "asserted" if is_last_sentence else "named"
        follows_on = clause.opens_sentence or is_keyed or "so" in clause.before
        is_beside = previous and (previous.choices or previous.is_filler)
        ends_reply = is_last_sentence and "\n" in clause.after and "-" in clause.before
        return "alone" if follows_on or is_beside or ends_reply else "named"
    return "asserted" if is_about_whole and _ASSERTS.fullmatch(text) else "named"


def _hangs_on(previous: Clause, clause: Clause) -> bool:
    """Whether the words before it undo it, as "Ruled out:", "spam/" and "If he meant it," do."""
    if "/" in clause.before and previous.choices:
        return True
    if not clause.before.isdisjoint(":="):
        return previous.has_doubt
    is_conditional = not {"if", "unless"}.isdisjoint(previous.words) and not clause.opens_sentence
    return is_conditional or clause.words[0] in ("is", "are", "was")  # Its subject is elsewhere.


def _weigh_what_follows(clause: Clause, following: Clause) -> None:
    """Change a clause's role where the next answers it, as in "spam: false", or takes it back."""
    is_answered = not clause.after.isdisjoint(":=?") or (
        not clause.after.isdisjoint("-(") and "#" not in following.text
    )
    is_question = is_answered and _ASKS.fullmatch(clause.text)
    if is_question and NO.fullmatch(following.text):
        clause.role = "denied"
        clause.is_flat = True
    elif is_question and YES.fullmatch(following.text):
        clause.role = "alone"
    elif clause.role == "denied":
        clause.is_flat &= not following.contrasts
    elif _casts_doubt(clause, following):
        clause.role = "named"


def _casts_doubt(clause: Clause, following: Clause) -> bool:
    if following.words[0] == "or" or "/" in clause.after:
        return True
    if following.contrasts:
        sets_aside_another = following.choices and following.text == "not @"
        return not sets_aside_another and (clause.role == "asserted" or following.has_doubt)
    if following.choices or "confidence" in following.words:
        return False
    choice = normalise(clause.choices[0])
    if NO.fullmatch(following.text):
        return not NO.fullmatch(choice)  # "No, it is not" says one thing twice.
    if clause.after.isdisjoint(_BEFORE_A_VALUE) or clause.after & {".", "!"}:
        return len(following.words) == 1 and following.has_doubt
    # It may be a value, as in "spam: 0.02", "spam (low)" or "spam: nothing of the kind".
    if following.words[0].startswith("#"):
        share = Fraction(following.words[0][1:])
        return not ("(" in clause.after and (0.5 < share <= 1 or 50 < share <= 100))
    if ":" in clause.after:
        return len(following.words) <= 2 or following.has_doubt
    is_gloss = as_number(clause.choices[0]) is not None  # As in "1 (spam)".
    return not is_gloss and (len(following.words) == 1 or bool(_DOUBT.match(following.text)))


def _mark_reasons(clauses: list[Clause]) -> None:
    """Mark each reason to the end of its sentence, and an explanation of an answer to the end."""
    has_answered = in_reason = in_explanation = False
    for clause in clauses:
        if clause.opens_sentence or "so" in clause.before:
            in_reason = False
        in_reason |= has_answered and not _REASONS.isdisjoint(clause.before)
        in_explanation |= has_answered and bool(_EXPLAINS.fullmatch(clause.text))
        clause.is_reason = in_reason or in_explanation
        has_answered |= clause.role in ("alone", "asserted")
