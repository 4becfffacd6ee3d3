"""The loss on answers and their end tokens, with what prompts have in common read only once."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers.cache_utils import DynamicCache, DynamicLayer

from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.logits import body_output, logits_and_states
from mmd3_assets.models.local.planning import group_by_prefix
from mmd3_assets.models.local.prefix import padded
from mmd3_assets.tuning.adapters import Example
from mmd3_assets.tuning.pulling import Lesson, pull_on


class AnswerLoss:
    def __init__(self, network: Any, encoding: Encoding, micro_batch: int, pull: float = 0) -> None:
        self._pull = pull
        self.context = encoding.context
        self._network = network
        self._encoding = encoding
        self._recomputes = False
        self._shares = not encoding.encoder_decoder and self._has_plain_cache()
        self.micro_batch = micro_batch

    def lesson(self, example: Example) -> Lesson | None:
        """The example in tokens; None if it does not fit, as a cut loses clues or the answer."""
        request, answer = example
        encoding = self._encoding
        tokens = array("i", encoding.prompt(request))
        lesson = Lesson(tokens, answer=encoding.answer(request, answer))
        return lesson if encoding.room(len(tokens)) >= len(lesson.answer) else None

    def total(self, lessons: Sequence[Lesson], weight: float = 0) -> float:
        """The loss of all answers. `weight` times its gradient is added to the parameters'."""
        groups = [(0, list(lessons))]
        if self._shares:
            groups = [(g.shared, cast("list[Lesson]", g.prompts)) for g in group_by_prefix(lessons)]
        with torch.set_grad_enabled(bool(weight)):
            return sum(self._group_total(shared, group, weight) for shared, group in groups)

    def shrink(self) -> str:
        """Need less memory for the same result. Says how; empty when nothing is left to try."""
        if self.micro_batch > 1:
            self.micro_batch //= 2
            return f"the micro-batch is now {self.micro_batch}"
        if self._recomputes or not self._network.supports_gradient_checkpointing:
            return ""
        self._network.activation_checkpointing_enable({"use_reentrant": False})
        self._recomputes = True
        self._shares = False  # transformers has no cache in that mode.
        return "activations are now recomputed"

    def _group_total(self, shared: int, lessons: list[Lesson], weight: float) -> float:
        states = self._prefix_states(lessons[0].tokens[:shared]) if shared else []
        # Cut off from the prefix, so that their gradients add up before one pass back through it.
        cuts = [state.detach().requires_grad_(state.requires_grad) for state in states]
        ordered = sorted(lessons, key=lambda lesson: -len(lesson.tokens))
        total = 0.0
        for start in range(0, len(ordered), self.micro_batch):
            loss, pulled = self._loss(ordered[start : start + self.micro_batch], shared, cuts)
            if weight:
                ((loss + pulled) * weight).backward()
            total += loss.item()
        reached = [
            (state, cut.grad)
            for state, cut in zip(states, cuts, strict=True)
            if cut.grad is not None
        ]
        if reached:
            torch.autograd.backward(*zip(*reached, strict=True))
        return total

    def _loss(
        self, lessons: list[Lesson], shared: int, states: list[Tensor]
    ) -> tuple[Tensor, Tensor | float]:
        """A micro-batch's loss and pull.

        Padding goes on the right and is known by position, as it may equal the end token.
        """
        prompts = [list(lesson.tokens[shared:]) for lesson in lessons]
        inputs: dict[str, Any] = {"use_cache": bool(states)}
        if self._encoding.encoder_decoder:
            start = self._network.generation_config.decoder_start_token_id
            rows = [[start, *lesson.answer[:-1]] for lesson in lessons]
            inputs["input_ids"] = self._padded(prompts)
            inputs["attention_mask"] = self._padded([[1] * len(prompt) for prompt in prompts])
            inputs["decoder_input_ids"] = self._padded(rows)
        else:
            rows = [p + lesson.answer[:-1] for p, lesson in zip(prompts, lessons, strict=True)]
            inputs["input_ids"] = self._padded(rows)
        if states:
            wide = [state.expand(len(rows), -1, -1, -1) for state in states]
            inputs["cache"] = DynamicCache(zip(wide[::2], wide[1::2], strict=True))
        answering = [
            [0] * (len(row) - len(lesson.answer)) + [1] * len(lesson.answer)
            for row, lesson in zip(rows, lessons, strict=True)
        ]
        logits, hidden = logits_and_states(self._network, inputs, self._padded(answering).bool())
        labels = torch.tensor([token for lesson in lessons for token in lesson.answer])
        loss = cross_entropy(logits.float(), labels.to(logits.device), reduction="sum")
        if hidden is None or not self._pull:
            return loss, 0
        firsts = [0, *accumulate(len(lesson.answer) for lesson in lessons[:-1])]
        return loss, pull_on(hidden[firsts], lessons, self._pull)

    def _prefix_states(self, tokens: Sequence[int]) -> list[Tensor]:
        layers = self._cache(tokens).layers
        return [state for layer in layers for state in (layer.keys, layer.values)]

    def _cache(self, tokens: Sequence[int]) -> Any:
        return body_output(self._network, self._padded([tokens])).get("cache")

    @torch.no_grad()
    def _has_plain_cache(self) -> bool:
        """Whether every state stays. A sliding window drops them; a recurrent layer alters them."""
        cache = self._cache([self._encoding.pad_token])
        return type(cache) is DynamicCache and all(
            type(layer) is DynamicLayer and layer.is_initialized for layer in cache.layers
        )

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return padded(rows, self._network.device)
