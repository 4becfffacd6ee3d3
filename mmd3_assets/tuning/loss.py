"""The losses of tuning: on a language model's answers and end tokens, or on a classifier's classes.

What prompts have in common is read only once.

A recipe can also pull what a model makes of each item towards what its base made of the
reference's wording. The reference's own items are held where they were, so that closing a gap does
not lower them.
"""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers.cache_utils import DynamicCache, DynamicLayer

from mmd3_assets.files.frames import grouped
from mmd3_assets.models.local.classifier import can_pad, longest_input, padded_inputs
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.logits import body_output, logits_and_states
from mmd3_assets.models.local.plain import padded
from mmd3_assets.models.local.planning import Prompt, group_by_prefix
from mmd3_assets.tuning.adapters import Example, Tie


@dataclass(kw_only=True)
class Lesson(Prompt):
    """An example in tokens. A classifier's answer is the number of its class."""

    answer: list[int]
    tie: Tie | None = None
    state: Tensor | None = None  # The base's last hidden state, from which it answers.
    anchor: Tensor | None = None


_MicroLoss = Callable[[list[Lesson]], tuple[Tensor, Tensor | float]]  # The loss, and the pull.


def pull_on(states: Tensor, lessons: Sequence[Lesson], weight: float) -> Tensor | float:
    """The pull, to add to a sum over answer tokens. A first pass only notes reference states."""
    total: Tensor | float = 0
    for state, lesson in zip(states.float(), lessons, strict=True):
        if lesson.tie and lesson.tie.is_reference and lesson.state is None:
            lesson.state = state.detach().to("cpu", copy=True)
        elif lesson.anchor is not None:
            cosine = torch.cosine_similarity(state, lesson.anchor.to(state.device), dim=0)
            total += weight * len(lesson.answer) * (1 - cosine)
    return total


def set_anchors(lessons: Sequence[Lesson]) -> int:
    """Give each lesson the state to be pulled towards, after a pass with the base.

    Returns how many of the other varieties' lessons have one.
    """
    known = [
        (lesson.tie, lesson.state) for lesson in lessons if lesson.tie and lesson.state is not None
    ]
    by_pair = {tie.pair: state for tie, state in known}
    by_target = {
        target: torch.stack([state for _, state in same]).mean(0)
        for target, same in grouped(known, lambda tied_state: tied_state[0].target).items()
        if target
    }
    for lesson in lessons:
        if lesson.tie and lesson.state is None:
            lesson.anchor = by_pair.get(lesson.tie.pair, by_target.get(lesson.tie.target))
        else:
            lesson.anchor = lesson.state
    return sum(lesson.state is None and lesson.anchor is not None for lesson in lessons)


class _Loss:
    """What both losses do with micro-batches."""

    micro_batch: int

    def shrink(self) -> str:
        """Need less memory for the same result. Says how; empty when nothing is left to try."""
        if self.micro_batch == 1:
            return ""
        self.micro_batch //= 2
        return f"the micro-batch is now {self.micro_batch}"

    def _summed(self, loss_of: _MicroLoss, lessons: Sequence[Lesson], weight: float) -> float:
        ordered = sorted(lessons, key=lambda lesson: -len(lesson.tokens))
        total = 0.0
        for start in range(0, len(ordered), self.micro_batch):
            loss, pulled = loss_of(ordered[start : start + self.micro_batch])
            if weight:
                ((loss + pulled) * weight).backward()
            total += loss.item()
        return total


class AnswerLoss(_Loss):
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
        if self.micro_batch > 1:
            return super().shrink()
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
        total = self._summed(partial(self._loss, shared=shared, states=cuts), lessons, weight)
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


class ClassLoss(_Loss):
    def __init__(
        self, network: Any, tokenizer: Any, classes: Sequence[str], micro_batch: int, pull: float
    ) -> None:
        self._network = network
        self._tokenizer = tokenizer
        self._pull = pull
        self._classes = {name: number for number, name in enumerate(classes)}
        with self._mixed_precision():
            self.micro_batch = micro_batch if can_pad(tokenizer, network) else 1
        self.context = longest_input(tokenizer, network)

    def lesson(self, example: Example) -> Lesson | None:
        """The example in tokens; None if it does not fit."""
        request, label = example
        tokens = self._tokenizer(request.prompt, verbose=False)["input_ids"]
        lesson = Lesson(array("i", tokens), answer=[self._classes[label]])
        return lesson if len(tokens) <= self.context else None

    def total(self, lessons: Sequence[Lesson], weight: float = 0) -> float:
        """The loss of all items. `weight` times its gradient is added to the parameters'."""
        with torch.set_grad_enabled(bool(weight)):
            return self._summed(self._loss, lessons, weight)

    def _mixed_precision(self) -> torch.autocast:
        """Cast as needed, since the head is float32 also on a base in half precision."""
        device = self._network.device
        dtype = self._network.config.dtype
        is_half = dtype != torch.float32
        return torch.autocast(device.type, dtype if is_half else None, enabled=is_half)

    def _loss(self, lessons: list[Lesson]) -> tuple[Tensor, Tensor | float]:
        network = self._network
        rows = [lesson.tokens for lesson in lessons]
        inputs = padded_inputs(rows, self._tokenizer.pad_token_id, network.device)
        with self._mixed_precision():
            output = network(**inputs, output_hidden_states=bool(self._pull))
        classes = torch.tensor([lesson.answer[0] for lesson in lessons]).to(output.logits.device)
        loss = cross_entropy(output.logits.float(), classes, reduction="sum")
        if not self._pull:
            return loss, 0
        # An encoder answers from its first token. A decoder, whose head is `score`, from its last.
        is_decoder = hasattr(network, "score") or network.config.is_encoder_decoder
        reads_last = is_decoder or getattr(network.config, "summary_type", "") == "last"  # XLNet.
        states = (output.get("decoder_hidden_states") or output.hidden_states)[-1]
        places = [len(row) - 1 if reads_last else 0 for row in rows]
        return loss, pull_on(states[range(len(rows)), places], lessons, self._pull)
