"""Logits only where a token is predicted: those of a long prompt would take gigabytes."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor


def require_numbers(logits: Tensor) -> Tensor:
    """Refuse logits that overflowed, since the largest of such a row is arbitrary."""
    if not logits.amax(-1).isfinite().all():
        raise FloatingPointError("its scores are not numbers")
    return logits


def logits_and_states(
    network: Any, inputs: Mapping[str, Any], places: Tensor
) -> tuple[Tensor, Tensor | None]:
    """One row of logits for each true place in a mask of the shape of the (decoder's) tokens.

    With them come their hidden states, where the model's head shows those.
    """
    output, states = _forward(network, inputs, places)
    if states is None:
        return output.logits[places.to(output.logits.device)], None
    return output.logits[0], states[0]


def body_output(network: Any, tokens: Tensor, cache: Any = None) -> Any:
    """The output that holds the cache after these tokens. A given cache is extended."""
    inputs = {"input_ids": tokens, "use_cache": True}
    if cache is not None:
        inputs["cache"] = cache
    if network.base_model is not network:
        return network.base_model(**inputs)
    last = torch.zeros_like(tokens, dtype=torch.bool)  # Llama 4 does not name its body.
    last[:, -1] = True
    return _forward(network, inputs, last)[0]


def _forward(network: Any, inputs: Mapping[str, Any], places: Tensor) -> tuple[Any, Tensor | None]:
    """The network's output, and the states at `places`, which are all that its head is given.

    A hook narrows them, so that a model's own scaling or capping of its logits still applies.
    """
    narrowed: Tensor | None = None

    def narrow(_: Any, arguments: tuple[Tensor, ...]) -> Tensor | None:
        nonlocal narrowed
        fits = arguments[0].shape[:-1] == places.shape
        narrowed = arguments[0][places.to(arguments[0].device)][None] if fits else None
        return narrowed

    head = network.get_output_embeddings() or torch.nn.Identity()
    with head.register_forward_pre_hook(narrow):
        output = network(**inputs)
    return output, narrowed
