"""The slow, plain way to answer one request, which mmd3's engines must agree with."""

from typing import Any

import torch

from mmd3_assets.models.asking import Request
from mmd3_assets.models.local.encoding import Encoding


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


@torch.inference_mode()
def plain_answer(network: Any, encoding: Encoding, request: Request) -> str:
    """One `generate` call; or, with choices, the best of all candidates, each scored in full."""
    prompt = torch.tensor([encoding.prompt(request)])
    if request.choices:
        answers = [encoding.answer(request, choice) for choice in request.choices]
        if encoding.encoder_decoder:
            scores = [
                -network(input_ids=prompt, labels=torch.tensor([answer])).loss.item() * len(answer)
                for answer in answers
            ]
        else:
            scores = _causal_scores(network, prompt, answers)
        return request.choices[scores.index(max(scores))]
    tokens = network.generate(
        input_ids=prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=request.max_tokens,
        do_sample=False,
        eos_token_id=sorted(encoding.end_tokens),
        pad_token_id=encoding.pad_token,
    )[0]
    return first_line(encoding.text(tokens[1 if encoding.encoder_decoder else prompt.shape[1] :]))


@torch.inference_mode()
def plain_class(tokenizer: Any, network: Any, request: Request) -> str:
    logits = network(**tokenizer(request.prompt, return_tensors="pt")).logits
    return request.choices[int(logits.argmax())]


def _causal_scores(network: Any, prompt: torch.Tensor, answers: list[list[int]]) -> list[float]:
    """Each candidate follows the whole prompt. Many share one text, kept apart by the mask."""
    start = prompt.shape[1]
    texts = [answers] if len(answers) > 20 else [[answer] for answer in answers]
    scores = []
    for text in texts:
        tokens = torch.tensor([*prompt[0].tolist(), *(t for answer in text for t in answer)])
        steps = torch.tensor([step for answer in text for step in range(len(answer))])
        owners = torch.cat((torch.zeros(start), (steps == 0).cumsum(0)))
        related = ((owners[:, None] == owners) | (owners == 0)).tril()
        apart = {
            "attention_mask": related[None, None],
            "position_ids": torch.cat((torch.arange(start), start + steps))[None],
        }
        logits = network(input_ids=tokens[None], **(apart if len(text) > 1 else {})).logits[0]
        before = torch.where(steps == 0, start - 1, torch.arange(start - 1, len(tokens) - 1))
        chosen = logits[before].log_softmax(-1).gather(1, tokens[start:, None])
        scores += [part.sum().item() for part in chosen.split([len(answer) for answer in text])]
    return scores
