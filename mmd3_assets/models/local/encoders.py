"""Spare a BERT-like classifier the work that its answer does not depend on."""

from typing import Any

_BERT = ("encoder.layer", "attention.output")
# Their heads read the first token alone. With each, its layers and where a layer's attention ends.
_FIRST_TOKEN = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": ("transformer.layer", "sa_layer_norm"),
}


def speed_up(network: Any) -> None:
    """Pack a BERT-like classifier's weights, and let its last layer finish the first token alone.

    Other architectures stay as they are, since some read their layers' weights directly.
    """
    from mmd3_assets.models.local.packing import pack

    config = network.config
    if config.model_type not in _FIRST_TOKEN or config.chunk_size_feed_forward:
        return
    layers, attention_end = _FIRST_TOKEN[config.model_type]
    last = network.base_model.get_submodule(layers)[-1]
    last.get_submodule(attention_end).register_forward_hook(_first_token)
    pack(network)


def _first_token(_module: Any, _inputs: Any, states: Any) -> Any:
    return states[:, :1]
