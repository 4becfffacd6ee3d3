"""The engine for Llama-like models: one prefix, packed prompts, and several batches under way.

A pass that only adds a token to each reply waits for the weights to come from memory. So the
replies of earlier batches go on in the passes that read a later batch's prompts.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from mmd3_assets.models.asking import Arrivals, Reply
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.forward import PROMPT, Feed, Slots, run_pass
from mmd3_assets.models.local.logits import require_numbers
from mmd3_assets.models.local.planning import Backlog, Prompt
from mmd3_assets.models.local.replies import Choosing, Node, Writing

_FIRST_PROBE = 2**20  # Branches from here up try a candidate's tokens, and last for one round.
_LOGIT_ROWS = 128
_PASS_TOKENS = 768  # Enough for full-speed matrix products, and few enough to stay in cache.
_FEWEST_PASS_TOKENS = 256
_WRITING_PASSES = 16  # The room is read in about as many passes as a short reply goes on for.
_CPU_BATCHES = 4  # Each has its own attention calls. On a GPU those would cost more than they save.

Listener = Writing | tuple[Choosing, Node]  # Who waits for the distribution after a feed.


class FastEngine:
    """Answers prompts that all start with `prefix`."""

    def __init__(self, network: Any, encoding: Encoding, prefix: Sequence[int]) -> None:
        self._network = network
        self._encoding = encoding
        self._prefix = prefix
        is_cpu = network.model.norm.weight.device.type == "cpu"
        self._fewest_tokens = _FEWEST_PASS_TOKENS if is_cpu else _PASS_TOKENS
        self._batches = _CPU_BATCHES if is_cpu else 1

    @torch.inference_mode()
    def answer(self, backlog: Backlog, room: int) -> Iterator[Arrivals]:
        """Answer the backlog, holding about `room` tokens at most beside the prefix."""
        prefix = self._read_prefix()
        share = max(room // self._batches, 1)
        live: list[_Batch] = []
        finished: list[_Batch] = []
        while live or backlog.waiting:
            while backlog.waiting and self._can_start(live, room, share):
                live.append(self._start(backlog.take(share)))
            self._step(prefix, live, room)
            finished += [batch for batch in live if not batch.feeds]
            live = [batch for batch in live if batch.feeds]
            prompts = [prompt for batch in finished for prompt in batch.prompts]
            # Each yield becomes a file in the store, so small batches go out together. Free
            # replies take too long to wait for others.
            is_due = not live or any(r.is_free for p in prompts for r in p.to_write.values())
            if prompts and (is_due or backlog.tokens(prompts) >= room // 2):
                backlog.finish(prompts)
                yield [arrival for batch in finished for arrival in batch.arrivals()]
                finished = []

    def _can_start(self, live: Sequence["_Batch"], room: int, share: int) -> bool:
        unread = sum(len(feed.tokens) for batch in live for feed, _ in batch.feeds)
        held = sum(batch.slots.count * batch.slots.columns for batch in live)
        return unread < self._pass_tokens(live, room) and held <= room - share

    def _pass_tokens(self, live: Sequence["_Batch"], room: int) -> int:
        if not any(batch.is_writing for batch in live):
            return _PASS_TOKENS
        return min(max(room // _WRITING_PASSES, self._fewest_tokens), _PASS_TOKENS)

    def _start(self, prompts: Sequence[Prompt]) -> "_Batch":
        shared = len(self._prefix)
        columns = max(prompt.footprint for prompt in prompts) - shared
        batch = _Batch(Slots(self._network, len(prompts), columns), prompts, self._encoding)
        for index, slot in enumerate(batch.live):
            *pieces, last = _pieces(index, slot.prompt.tokens[shared:])
            batch.feeds += [*((piece, []) for piece in pieces), (last, slot.first_listeners())]
        return batch

    def _read_prefix(self) -> Slots | None:
        if not self._prefix:
            return None
        slots = Slots(self._network, 1, len(self._prefix))
        for piece in _pieces(0, self._prefix):
            run_pass(self._network, None, [(slots, [piece])])
        return slots

    def _step(self, prefix: Slots | None, live: Sequence["_Batch"], room: int) -> None:
        """Run one pass, in which the oldest batches come first."""
        chosen = []
        left = self._pass_tokens(live, room)
        for batch in live:
            feeds = batch.take(left)
            if feeds:
                chosen.append((batch, feeds))
                left -= sum(len(feed.tokens) for feed in feeds)
        states = run_pass(self._network, prefix, [(batch.slots, feeds) for batch, feeds in chosen])
        for (batch, _), batch_states in zip(chosen, states, strict=True):
            batch.states.append(batch_states)
        ready = [batch for batch, _ in chosen if not batch.feeds]
        if ready:
            round_states = [part for batch in ready for part in batch.states]
            rows = self._log_probabilities(torch.cat(round_states))
            for batch in ready:
                batch.end_round(rows)

    def _log_probabilities(self, states: Tensor) -> Iterator[Any]:
        for rows in states.split(_LOGIT_ROWS):
            logits = require_numbers(self._network.lm_head(rows))
            yield from logits.float().log_softmax(-1).cpu().numpy()


def _pieces(slot: int, tokens: Sequence[int]) -> list[Feed]:
    starts = range(0, len(tokens), _PASS_TOKENS)
    return [Feed(slot, PROMPT, tokens[start : start + _PASS_TOKENS]) for start in starts]


class _Batch:
    """Prompts of like length, whose replies go on in rounds. It is done when it has no feeds."""

    def __init__(self, slots: Slots, prompts: Sequence[Prompt], encoding: Encoding) -> None:
        self.slots = slots
        self.prompts = prompts
        self.live = self._all_slots = [_Slot(prompt, encoding) for prompt in prompts]
        self.feeds: deque[tuple[Feed, list[Listener]]] = deque()  # The rest of this round.
        self.states: list[Tensor] = []  # After the feeds that were taken.
        self._listeners: list[list[Listener]] = []  # To those feeds.
        self.is_writing = False

    def take(self, tokens: int) -> list[Feed]:
        """Take whole feeds, until they have this many tokens."""
        taken = []
        while self.feeds and tokens > 0:
            feed, listeners = self.feeds.popleft()
            taken.append(feed)
            self._listeners.append(listeners)
            tokens -= len(feed.tokens)
        return taken

    def end_round(self, distributions: Iterator[Any]) -> None:
        """Take one distribution for each feed of the round, and plan the next."""
        for listeners, row in zip(self._listeners, distributions, strict=False):
            for listener in listeners:
                if isinstance(listener, Writing):
                    listener.add(int(row.argmax()))
                else:
                    chooser, node = listener
                    chooser.observe(node, row)
        self.states = []
        self._listeners = []
        self.slots.forget(_FIRST_PROBE)
        work = [item for index, slot in enumerate(self.live) for item in slot.next_work(index)]
        busy = sorted({feed.slot for feed, _ in work})
        if len(busy) <= self.slots.count // 2:  # Finished slots still cost attention and memory.
            self.slots.keep(busy)
            self.live = [self.live[index] for index in busy]
            work = [
                (feed._replace(slot=busy.index(feed.slot)), listeners) for feed, listeners in work
            ]
        self.feeds += work
        self.is_writing = any(isinstance(listeners[0], Writing) for _, listeners in work)

    def arrivals(self) -> list[tuple[int, Reply]]:
        return [arrival for slot in self._all_slots for arrival in slot.arrivals()]


class _Slot:
    """The replies under way for one prompt."""

    def __init__(self, prompt: Prompt, encoding: Encoding) -> None:
        self.prompt = prompt
        tokens = prompt.tokens
        self._writers = {at: Writing(r, tokens, encoding) for at, r in prompt.to_write.items()}
        self._choosers = {at: Choosing(c, tokens) for at, c in prompt.to_choose.items()}

    def first_listeners(self) -> list[Listener]:
        roots = [(self._choosers[at], c.root) for at, c in self.prompt.to_choose.items()]
        return [*self._writers.values(), *roots]

    def next_work(self, slot: int) -> Iterator[tuple[Feed, list[Listener]]]:
        for branch, writer in enumerate(self._writers.values(), PROMPT + 1):
            if not writer.done:
                yield Feed(slot, branch, writer.tokens[-1:]), [writer]
        probes = [(c, node) for c in self._choosers.values() for node in c.next_round()]
        for branch, (chooser, node) in enumerate(probes, _FIRST_PROBE):
            yield Feed(slot, branch, node.path), [(chooser, node)]

    def arrivals(self) -> Arrivals:
        repliers: dict[int, Writing | Choosing] = {**self._writers, **self._choosers}
        return [(position, replier.reply()) for position, replier in repliers.items()]
