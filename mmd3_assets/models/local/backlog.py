"""The prompts of a group that have no reply yet, handed out in batches."""

from bisect import bisect
from collections.abc import Sequence
from operator import attrgetter

from mmd3_assets.models.local.planning import Prompt

_FOOTPRINT = attrgetter("footprint")


class Backlog:
    """Prompts that wait or are under way. A batch takes those of like length.

    The longest come first, so that a lack of memory shows early. Then long and short batches take
    turns, so that the rate so far gives a fair estimate of the time left.
    """

    def __init__(self, prompts: Sequence[Prompt], *, uncounted: int) -> None:
        """The first `uncounted` tokens of each prompt take no room in a batch."""
        self.waiting = sorted(prompts, key=_FOOTPRINT)
        self.started: list[Prompt] = []
        self._uncounted = uncounted
        self._from_longest = True

    def tokens(self, prompts: Sequence[Prompt]) -> int:
        return sum(prompt.footprint - self._uncounted for prompt in prompts)

    def take(self, room: int) -> list[Prompt]:
        """Start as many prompts as fit when each is padded to the longest, and at least one."""

        def padded_size(count: int) -> int:
            return count * self.tokens([self.waiting[-1 if self._from_longest else count - 1]])

        count = max(bisect(range(1, len(self.waiting) + 1), room, key=padded_size), 1)
        part = slice(-count, None) if self._from_longest else slice(count)
        batch = self.waiting[part]
        del self.waiting[part]
        self.started += batch
        self._from_longest = not self._from_longest
        return batch

    def finish(self, prompts: Sequence[Prompt]) -> None:
        finished = set(prompts)
        self.started = [prompt for prompt in self.started if prompt not in finished]

    def restart(self) -> None:
        """Put the prompts that were started back among those that wait."""
        self.waiting = sorted([*self.waiting, *self.started], key=_FOOTPRINT)
        self.started = []
        self._from_longest = True
