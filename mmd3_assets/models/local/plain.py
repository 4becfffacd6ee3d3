"""The engine for models off the fast path, through transformers' `generate` and forward pass.

A shared prefix is read once, into transformers' own cache.
"""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from mmd3_assets.models.asking import Arrivals, Reply, Request
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.forward import FIXED_ROTATIONS
from mmd3_assets.models.local.loading import trial_logits
from mmd3_assets.models.local.logits import body_output, logits_and_states, require_numbers
from mmd3_assets.models.local.planning import Backlog, Prompt
from mmd3_assets.models.local.replies import REASONING_TOKENS, CandidateTree, Choosing, Writing

_TRIAL_PREFIX = (3, 4, 5, 6)
_TRIAL_ENDS = ((7, 8, 9), (10,))
_ROUNDING, _HALF_ROUNDING = 0.001, 0.03


class Prefix:
    def __init__(self, network: Any, tokens: Sequence[int]) -> None:
        self._network = network
        self.tokens = tokens

    def inputs(self, prompts: Sequence[Sequence[int]], pad_token: int, side: str) -> dict[str, Any]:
        """The arguments for `generate`, which reads only the columns that the cache lacks."""
        device = self._network.device
        width = max(map(len, prompts))
        cache = self.cache([width - len(prompt) for prompt in prompts])
        inputs = {
            "input_ids": padded(prompts, device, pad_token, side),
            "attention_mask": padded([[1] * len(prompt) for prompt in prompts], device, 0, side),
        }
        if cache is not None:
            inputs["cache"] = cache
        return inputs

    def cache(self, paddings: Sequence[int]) -> Any:
        """The cache of a left-padded batch, after as many columns as the prefix has.

        Padding after the prefix would take up part of a sliding window. So each row's copy is
        shifted to the right, and the tokens that fall off its end are read again.
        """
        if not self.tokens:
            return None

        def rows(states: Tensor) -> Tensor:
            # What wraps round lands under the padding, which is masked.
            return torch.cat([states.roll(padding, dims=-2) for padding in paddings])

        cache = DynamicCache(config=self._network.config)
        for index, layer in enumerate(self._whole.layers):
            cache.update(rows(layer.keys), rows(layer.values), index)
        return cache

    @cached_property
    def _whole(self) -> Any:
        """The prefix's cache. Made without a config, it keeps what has left a sliding window."""
        return cache_after(self._network, self.tokens, DynamicCache())


def longest_shared(network: Any, encoding: Encoding) -> float:
    """Up to what length a text reads the same in two parts as whole. 0 where that is not sure."""
    if encoding.encoder_decoder:
        return 0
    longest = _steady_length(getattr(network.config.get_text_config(), "rope_parameters", None))
    try:
        return longest if longest and caches_attention(network) and _passes_trial(network) else 0
    except Exception:  # A model with its own kind of cache can fail in any way.
        return 0


@torch.inference_mode()
def caches_attention(network: Any) -> bool:
    cache = cache_after(network, [0])
    kinds = (DynamicLayer, DynamicSlidingWindowLayer)
    return cache is not None and all(type(layer) in kinds for layer in cache.layers)


def cache_after(network: Any, tokens: Sequence[int], cache: Any = None) -> Any:
    output = body_output(network, padded([tokens], network.device), cache)
    return next((part for part in output.values() if type(part) is DynamicCache), None)


def padded(
    rows: Sequence[Sequence[int]], device: Any, value: int = 0, side: str = "right"
) -> Tensor:
    tensors = [torch.tensor(list(row)) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, True, value, side).to(device)


def _steady_length(rotation: Mapping[str, Any] | None) -> float:
    """Up to this length, a token's rotary position does not depend on what follows it."""
    if not rotation:
        return math.inf
    if "mrope_section" in rotation:  # Its offsets are remembered from the pass that began a cache.
        return 0
    if "rope_type" not in rotation:  # Each kind of layer has its own.
        kinds = [kind for kind in rotation.values() if isinstance(kind, Mapping)]
        return min(map(_steady_length, kinds), default=0)
    if rotation["rope_type"] == "longrope":
        return rotation.get("original_max_position_embeddings", 0)
    return math.inf if rotation["rope_type"] in (*FIXED_ROTATIONS, "proportional") else 0


@torch.inference_mode()
def _passes_trial(network: Any) -> bool:
    """Whether two short prompts of unlike length get the logits that each gets alone and whole."""
    prompts = [(*_TRIAL_PREFIX, *end) for end in _TRIAL_ENDS]
    written = network.generate(
        **Prefix(network, _TRIAL_PREFIX).inputs(prompts, 0, "left"),
        max_new_tokens=2,
        min_new_tokens=2,
        do_sample=False,
        pad_token_id=0,
        output_logits=True,
        return_dict_in_generate=True,
    )
    rounding = _ROUNDING if network.dtype == torch.float32 else _HALF_ROUNDING
    for row, prompt in enumerate(prompts):
        whole = trial_logits(network, (*prompt, int(written.sequences[row, -2])))[-2:].float()
        parted = torch.stack([step[row] for step in written.logits]).to(whole)
        if not (whole - parted).std() <= rounding * whole.std():  # A NaN fails too.
            return False
    return True


class PlainEngine:
    """Answers prompts that all start with `prefix`."""

    def __init__(self, network: Any, encoding: Encoding, prefix: Sequence[int]) -> None:
        self._network = network
        self._encoding = encoding
        self._prefix = Prefix(network, prefix)
        # A recurrent state takes in padding, and cannot be branched like cached attention.
        self._recurrent = not encoding.encoder_decoder and not caches_attention(network)

    @torch.inference_mode()
    def answer(self, backlog: Backlog, room: int) -> Iterator[Arrivals]:
        """Answer the backlog, holding about `room` tokens at most beside a copy of the prefix."""
        while backlog.waiting:
            prompts = backlog.take(room)
            arrivals = self._answer_batch(prompts)
            backlog.finish(prompts)
            yield arrivals

    def _answer_batch(self, prompts: Sequence[Prompt]) -> Arrivals:
        arrivals: list[tuple[int, Reply]] = []
        alike: dict[int, list[tuple[int, Request, Sequence[int]]]] = {}
        for prompt in prompts:
            for position, candidates in prompt.to_choose.items():
                arrivals.append((position, self._choose(prompt.tokens, candidates)))
            for position, request in prompt.to_write.items():
                key = position if self._recurrent else request.max_tokens
                alike.setdefault(key, []).append((position, request, prompt.tokens))
        for rows in alike.values():
            positions, requests, tokens = zip(*rows, strict=True)
            arrivals += zip(positions, self._write(requests, tokens), strict=True)
        return arrivals

    def _write(self, requests: Sequence[Request], prompts: Sequence[Sequence[int]]) -> list[Reply]:
        encoding = self._encoding
        writers = [Writing(r, p, encoding) for r, p in zip(requests, prompts, strict=True)]

        def checked(_: Tensor, scores: Tensor) -> Tensor:
            require_numbers(scores[[not writer.done for writer in writers]])
            return scores

        def finished(tokens: Tensor, scores: Any, **_: Any) -> Tensor:
            for writer, token in zip(writers, tokens[:, -1].tolist(), strict=True):
                if not writer.done:
                    writer.add(token)
            return torch.tensor([writer.done for writer in writers], device=tokens.device)

        side = "right" if encoding.encoder_decoder else "left"
        room = encoding.room(max(map(len, prompts)))
        self._network.generate(
            **self._prefix.inputs(prompts, encoding.pad_token, side),
            max_new_tokens=min(room, requests[0].max_tokens + REASONING_TOKENS),
            do_sample=False,
            pad_token_id=encoding.pad_token,
            logits_processor=[checked],
            stopping_criteria=[finished],
        )
        return [writer.reply() for writer in writers]

    def _choose(self, prompt: Sequence[int], candidates: CandidateTree) -> Reply:
        chooser = Choosing(candidates, prompt)
        nodes = [candidates.root]
        read = self._read(prompt)
        while nodes:
            logits = require_numbers(self._logits(prompt, read, [node.path for node in nodes]))
            for node, row in zip(nodes, logits.float().log_softmax(-1).cpu().numpy(), strict=True):
                chooser.observe(node, row)
            nodes = chooser.next_round()
        return chooser.reply()

    def _read(self, prompt: Sequence[int]) -> Any:
        """What can be kept of a prompt: the encoder's states, or a cache up to its last token."""
        if self._encoding.encoder_decoder:
            return self._network.get_encoder()(input_ids=self._padded([prompt]))[0]
        if self._recurrent:
            return None
        cache = self._prefix.cache([0])
        rest = prompt[len(self._prefix.tokens) : -1]
        return cache_after(self._network, rest, cache) if rest else cache

    def _logits(self, prompt: Sequence[int], read: Any, paths: list[tuple[int, ...]]) -> Tensor:
        """The logits after each path. Padding goes on the right, where no token can see it."""
        inputs: dict[str, Any]
        if self._encoding.encoder_decoder:
            rows = [(self._network.generation_config.decoder_start_token_id, *p) for p in paths]
            states = read.expand(len(rows), -1, -1)
            inputs = {
                "encoder_outputs": BaseModelOutput(states),
                "decoder_input_ids": self._padded(rows),
            }
        elif read is None:
            rows = [(*prompt, *path) for path in paths]
            inputs = {"input_ids": self._padded(rows), "use_cache": False}
        else:
            rows = [(prompt[-1], *path) for path in paths]
            cache = copy.deepcopy(read)
            cache.batch_repeat_interleave(len(rows))
            inputs = {"input_ids": self._padded(rows), "cache": cache, "use_cache": True}
        lasts = self._padded([[0] * (len(row) - 1) + [1] for row in rows])
        return logits_and_states(self._network, inputs, lasts.bool())[0]

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return padded(rows, self._network.device)
