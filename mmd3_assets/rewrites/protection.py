"""The wording of a written text that no rewrite may change."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from mmd3_assets.rewrites.grammar import Span

_FIXED = re.compile(
    r"\"[^\"]{1,300}\"|“[^”]{1,300}”|`[^`]{1,300}`|\{[^{}]*\}|<[^<>]*>|\[[^\[\]]*\]"
    r"|(?<!\S)\S*[\d@_$/]\S*|\b(?:no|not|never)\b|\b\w+n['’]t\b"
)


def protected_spans(text: str, keep: Collection[str] = ()) -> Iterator[Span]:
    yield from (match.span() for match in _FIXED.finditer(text))
    for wording in filter(None, keep):
        pattern = rf"(?<!\w){re.escape(wording)}(?!\w)"
        yield from (match.span() for match in re.finditer(pattern, text))


def fixed_wording_lost(source: str, rewrite: str, keep: Collection[str] = ()) -> list[str]:
    """The source's fixed wording that a rewrite made elsewhere no longer has."""
    fixed = Counter(source[start:end] for start, end in protected_spans(source, keep))
    return [wording for wording, count in fixed.items() if rewrite.count(wording) < count]
