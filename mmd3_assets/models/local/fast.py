"""The engine for Llama-like models: one prefix, packed prompts, and all replies in step."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from mmd3_assets.models.asking import Arrivals
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.forward import PROMPT, Batch, Feed
from mmd3_assets.models.local.planning import Prompt
from mmd3_assets.models.local.replies import Choosing, Node, Writing

_FIRST_PROBE = 2**20  # Branches from here up try a candidate's tokens, and last for one pass.
_LOGIT_ROWS = 128

Listener = Writing | tuple[Choosing, Node]  # Who waits for the distribution after a feed.


class FastEngine:
    """Answers batches of prompts that all start with `prefix`."""

    def __init__(self, network: Any, encoding: Encoding, prefix: Sequence[int]) -> None:
        self._network = network
        self._encoding = encoding
        self._prefix = prefix
        self._prefix_cache: Batch | None = None

    @torch.inference_mode()
    def answer(self, prompts: Sequence[Prompt]) -> Arrivals:
        shared = len(self._prefix)
        columns = max(prompt.footprint for prompt in prompts) - shared
        batch = Batch(self._network, len(prompts), columns, self._read_prefix())
        slots = everyone = [_Slot(prompt, self._encoding) for prompt in prompts]
        work = [
            (Feed(index, PROMPT, slot.prompt.tokens[shared:]), slot.first_listeners())
            for index, slot in enumerate(slots)
        ]
        while work:
            self._step(batch, work)
            work = [item for index, slot in enumerate(slots) for item in slot.next_work(index)]
            live = sorted({feed.slot for feed, _ in work})
            if 0 < len(live) <= batch.slots // 2:  # Finished slots still cost attention.
                batch.keep(live)
                slots = [slots[index] for index in live]
                work = [(feed._replace(slot=live.index(feed.slot)), who) for feed, who in work]
        return [arrival for slot in everyone for arrival in slot.arrivals()]

    def _read_prefix(self) -> Batch | None:
        if self._prefix and self._prefix_cache is None:
            cache = Batch(self._network, 1, len(self._prefix))
            cache.extend([Feed(0, PROMPT, self._prefix)])
            self._prefix_cache = cache
        return self._prefix_cache

    def _step(self, batch: Batch, work: list[tuple[Feed, list[Listener]]]) -> None:
        states = batch.extend([feed for feed, _ in work])
        batch.forget(_FIRST_PROBE)
        for (_, listeners), row in zip(work, self._log_probabilities(states), strict=True):
            for listener in listeners:
                if isinstance(listener, Writing):
                    listener.add(int(row.argmax()))
                else:
                    listener[0].observe(listener[1], row)

    def _log_probabilities(self, states: Tensor) -> Iterator[Any]:
        for rows in states.split(_LOGIT_ROWS):
            yield from self._network.lm_head(rows).float().log_softmax(-1).cpu().numpy()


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
