"""The loss of a sequence classifier."""

from array import array
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from mmd3_assets.models.local.classifier import can_pad, longest_input, padded_inputs
from mmd3_assets.tuning.adapters import Example
from mmd3_assets.tuning.pulling import Lesson, pull_on


class ClassLoss:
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
        ordered = sorted(lessons, key=lambda lesson: -len(lesson.tokens))
        total = 0.0
        with torch.set_grad_enabled(bool(weight)):
            for start in range(0, len(ordered), self.micro_batch):
                loss, pulled = self._loss(ordered[start : start + self.micro_batch])
                if weight:
                    ((loss + pulled) * weight).backward()
                total += loss.item()
        return total

    def shrink(self) -> str:
        if self.micro_batch == 1:
            return ""
        self.micro_batch //= 2
        return f"the micro-batch is now {self.micro_batch}"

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
