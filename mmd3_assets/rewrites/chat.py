"""Have a chat model rewrite texts. No reply is trusted until it is validated."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mmd3_assets.errors import WorkError
from mmd3_assets.models.asking import Ask, Message, Reply, Request
from mmd3_assets.models.embedding import Embedder
from mmd3_assets.models.reasoning import strip_reasoning
from mmd3_assets.rewrites.outcomes import RewriteOutcome

# Bounds on a rewrite's distinct words, as multiples of its source's. Repeats do not count,
# so removing them is no summary. The slack lets a very short clue become a sentence.
SHORTEST = 0.4
LONGEST = 1.5
SLACK_WORDS = 5


@dataclass(frozen=True)
class ChatRewriting(ABC):
    """A subclass says how its kind of text is asked for, and how a reply is held to its source."""

    texts: Mapping[str, str]

    @abstractmethod
    def prompt(self, key: str, failure: str) -> str:
        """A retry names what went wrong, which also keeps the cache from repeating the reply."""

    @abstractmethod
    def outcome(self, key: str, answer: str) -> RewriteOutcome: ...

    def length(self, key: str) -> int:
        """The characters that a reply has to rewrite."""
        return len(self.texts[key])

    def gist(self, text: str) -> str:
        """What of a text must keep its meaning."""
        return text

    def outcomes(
        self, ask: Ask, embed: Embedder, min_similarity: float
    ) -> dict[str, RewriteOutcome]:
        outcomes: dict[str, RewriteOutcome] = {}
        failures = dict.fromkeys(self.texts, "")
        for _attempt in ("first", "retry"):
            if not failures:
                break
            replies = ask([self._request(key, why) for key, why in failures.items()])
            _stop_if_unfinished(replies)
            tried = dict(zip(failures, map(self._of_reply, failures, replies), strict=True))
            for key in self._drifted(tried, embed, min_similarity):
                tried[key] = RewriteOutcome(lost="meaning_changed")
            outcomes.update(tried)
            failures = {key: outcome.lost for key, outcome in tried.items() if outcome.lost}
        return outcomes

    def _request(self, key: str, failure: str) -> Request:
        room = 64 + self.length(key) // 2
        if failure == "truncated":
            room *= 2
        message = Message(role="user", content=self.prompt(key, failure))
        return Request((message,), max_tokens=room, single_line=False)

    def _of_reply(self, key: str, reply: Reply) -> RewriteOutcome:
        if reply.status != "ok":
            return RewriteOutcome(lost=reply.status)
        answer = strip_reasoning(reply.raw)
        return RewriteOutcome(lost="truncated") if answer is None else self.outcome(key, answer)

    def _drifted(
        self, tried: Mapping[str, RewriteOutcome], embed: Embedder, min_similarity: float
    ) -> list[str]:
        changed = [key for key, outcome in tried.items() if outcome.edits]
        if not changed:
            return []
        before = embed([self.gist(self.texts[key]) for key in changed])
        after = embed([self.gist(tried[key].text) for key in changed])
        similarities = zip(changed, (before * after).sum(axis=1), strict=True)
        return [key for key, value in similarities if value < min_similarity]


def length_fault(source_words: Iterable[str], words: Iterable[str]) -> str:
    """Why a rewrite with these words is too short or too long, or nothing."""
    before, after = len(set(source_words)), len(set(words))
    if after < SHORTEST * before:
        return "summary"
    return "added_content" if after > LONGEST * before + SLACK_WORDS else ""


def _stop_if_unfinished(replies: Sequence[Reply]) -> None:
    failed = [reply for reply in replies if reply.status == "failed"]
    if failed:
        raise WorkError(
            f"{len(failed)} of {len(replies)} requests to the rewriting model failed "
            f"({failed[0].reason}). The other replies are kept: run again to finish."
        )
