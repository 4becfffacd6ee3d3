"""The engine for every other model, through transformers' own `generate` and forward pass."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from mmd3_assets.models.asking import Arrivals, Reply, Request
from mmd3_assets.models.local.backlog import Backlog
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.logits import logits_at, require_numbers
from mmd3_assets.models.local.planning import Prompt
from mmd3_assets.models.local.prefix import Prefix, cache_after, caches_attention, padded
from mmd3_assets.models.local.replies import REASONING_TOKENS, CandidateTree, Choosing, Writing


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
        return logits_at(self._network, inputs, lasts.bool())

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return padded(rows, self._network.device)
