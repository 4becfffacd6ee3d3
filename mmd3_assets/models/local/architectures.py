"""Which class of transformers writes a model's text."""

from collections.abc import Sequence
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.local.failures import loading_errors

_TEXT_ALONE = "Choose a language model that can answer from text alone."
_ROUNDING = 0.03  # In half precision, experts round a token differently beside other tokens.


def network_class(source: str, config: Any) -> Any:
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    # XLNet is listed as causal, though it lets a token see later ones.
    is_encoder = config.model_type in (*MODEL_FOR_MASKED_LM_MAPPING_NAMES, "xlnet")
    if config.is_encoder_decoder:
        kind = AutoModelForSeq2SeqLM
    elif is_encoder and not getattr(config, "is_decoder", False):
        raise InputError(f"{source} is an encoder and cannot write text. Try embed:{source}.")
    else:
        kind = _wrapper_class(config) or AutoModelForCausalLM
    if type(config) not in kind._model_mapping:
        raise InputError(
            f"{source} is a {config.model_type} model, which does not write text from text. "
            "Choose a language model."
        )
    return kind


def is_wrapper(config: Any) -> bool:
    """Whether its language model loads only together with parts for images or sound."""
    return _wrapper_class(config) is not None


def require_text_alone(network: Any, source: str) -> None:
    """Refuse a model that needs an image, or that lets a token see later ones, as PaliGemma does.

    There a candidate would see itself.
    """
    with loading_errors(source, _TEXT_ALONE):
        first, second = (trial_logits(network, (3, last))[0].float() for last in (4, 5))
    if (first - second).norm() > _ROUNDING * first.norm():
        raise InputError(f"{source} does not read text from left to right. {_TEXT_ALONE}")


def trial_logits(network: Any, tokens: Sequence[int]) -> Any:
    import torch

    row = torch.tensor([tokens], device=network.device)
    further = {"decoder_input_ids": row} if network.config.is_encoder_decoder else {}
    with torch.no_grad():
        return network(input_ids=row, **further).logits[0]


def _wrapper_class(config: Any) -> Any:
    from transformers import AutoModelForCausalLM, AutoModelForMultimodalLM, AutoModelForSeq2SeqLM

    if config.is_encoder_decoder or type(config) in AutoModelForCausalLM._model_mapping:
        return None
    kinds = (AutoModelForMultimodalLM, AutoModelForSeq2SeqLM)
    return next((kind for kind in kinds if type(config) in kind._model_mapping), None)
