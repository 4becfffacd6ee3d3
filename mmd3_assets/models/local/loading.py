"""Load a model's pinned files: safetensors only, and never its own code."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmd3_assets.errors import InputError
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.failures import loading_errors
from mmd3_assets.models.local.halves import load_halves
from mmd3_assets.models.local.placement import device_maps_for, first_that_loads
from mmd3_assets.models.local.quantising import published_method, quantisation_options
from mmd3_assets.models.revisions import model_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware

_TEXT_ALONE = "Choose a language model that can answer from text alone."
_ROUNDING = 0.03  # In half precision, experts round a token differently beside other tokens.


def load_encoding(version: ModelVersion) -> Encoding:
    """The model's tokenizer and chat format, without its weights."""
    folder = _base_folder(version, weights=False)
    with loading_errors(version.source):
        config = _config(folder)
        ends = _special_tokens(folder, config)["eos_token_id"]
        tokenizer = _load_tokenizer(version)
        if not tokenizer.chat_template and is_wrapper(config):
            tokenizer.chat_template = _processors_template(folder)
        if isinstance(ends, int):
            ends = [ends]
        return Encoding(tokenizer, config, ends or ())


def load_network(version: ModelVersion, hardware: Hardware, *, to_pack: bool = False) -> Any:
    """A fresh transformers model, quantised as the protocol says, which the caller may change.

    One that is `to_pack` may hold weights in 16 bits, and then runs on the fast path alone.
    """
    from transformers import GenerationConfig

    folder = _base_folder(version)
    hardware.apply_threads()
    with loading_errors(version.source):
        config = _config(folder)
        can_quantise = version.protocol.quantisation == "none" and not published_method(config)
    with loading_errors(version.source, can_quantise=can_quantise):
        kind = network_class(version.source, config)
        network = _load_weights(kind, version, hardware, "write text", to_pack=to_pack).eval()
        # Decoding is greedy for every model, whatever sampling or penalties its authors suggest.
        network.generation_config = GenerationConfig(**_special_tokens(folder, config))
    for module in network.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            # That kernel rounds to bfloat16 on some CPUs only, and leaves the layer untrainable.
            module.support_avx512bf16_for_cpu = False
    if is_wrapper(config):
        require_text_alone(network, version.source)
    return network


def load_classifier(version: ModelVersion, hardware: Hardware) -> tuple[Any, Any]:
    """A sequence classifier's tokenizer and network."""
    from transformers import AutoModelForSequenceClassification

    tokenizer = _load_tokenizer(version)
    hardware.apply_threads()
    with loading_errors(version.source):
        saved_in = str(_config(_base_folder(version)).dtype).removeprefix("torch.")
        hardware = hardware.for_classifier(saved_in)
        network = _load_weights(AutoModelForSequenceClassification, version, hardware, "classify")
    return tokenizer, network.eval()


@lru_cache(maxsize=2)
def load_encoder(source: str, revision: str, device: str) -> Any:
    folder = model_folder(source, revision)
    from sentence_transformers import SentenceTransformer

    with loading_errors(source):
        return SentenceTransformer(
            str(folder),
            device=device,
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True, "dtype": "float32"},
        )


def _load_tokenizer(version: ModelVersion) -> Any:
    from transformers import AutoTokenizer

    folder = _base_folder(version, weights=False)
    with loading_errors(version.source):
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        # Without its files, a tokenizer is made all the same, and knows only its special tokens.
        is_empty = len(tokenizer) <= len(tokenizer.all_special_ids)
        if is_empty or not tokenizer("word", add_special_tokens=False)["input_ids"]:
            raise InputError(f"{version.source} has no tokenizer files. Save them beside it.")
    return tokenizer


def _load_weights(
    kind: Any, version: ModelVersion, hardware: Hardware, purpose: str, *, to_pack: bool = False
) -> Any:
    import torch

    folder = _base_folder(version)
    dtype = getattr(torch, hardware.chosen_dtype())
    config = _config(folder)
    quantising = quantisation_options(version, config, dtype)

    def load(device_map: str) -> Any:
        options = {
            "dtype": dtype,
            "device_map": device_map,
            "use_safetensors": True,
            "trust_remote_code": False,
            "output_loading_info": True,
            "ignore_mismatched_sizes": True,  # Refused below, where the weight can be named.
        }
        if device_map == "cpu" and dtype == torch.float32 and not quantising:
            loaded = load_halves(kind, folder, config, options, to_pack=to_pack)
            if loaded:
                return loaded
        return kind.from_pretrained(folder, **options, **quantising)

    four_bit = version.protocol.quantisation == "nf4"
    network, report = first_that_loads(load, device_maps_for(folder, hardware, four_bit=four_bit))
    unfit = sorted(name for name, *_ in report["mismatched_keys"])
    if unfit:
        raise InputError(
            f"{version.source} has weights of another shape than its config.json states, such as "
            f"{unfit[0]}. Check that both come from the same release of the model."
        )
    missing = sorted(report["missing_keys"])
    if missing:
        raise InputError(
            f"{version.source} lacks {len(missing)} of the weights that it needs to {purpose}, "
            f"such as {missing[0]}. Check that its files are whole, and that it is such a model."
        )
    return network


def _config(folder: Path) -> Any:
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _processors_template(folder: Path) -> str | None:
    """The chat template that an older image-and-text model keeps with its processor."""
    path = folder / "chat_template.json"
    return json.loads(path.read_bytes()).get("chat_template") if path.exists() else None


def _base_folder(version: ModelVersion, *, weights: bool = True) -> Path:
    folder = model_folder(version.source, version.revision, weights=weights)
    # transformers would fetch the base that an adapter names, at whatever revision it has now.
    if (folder / "adapter_config.json").exists():
        raise InputError(
            f"{version.source} holds a PEFT adapter. Give its base as the model, and the "
            "adapter's folder as that model's adapter."
        )
    return folder


def _special_tokens(folder: Path, config: Any) -> dict[str, Any]:
    from transformers import GenerationConfig

    if (folder / "generation_config.json").exists():
        stated = GenerationConfig.from_pretrained(folder)
    else:
        stated = GenerationConfig.from_model_config(config)
    names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
    tokens = {name: getattr(stated, name, None) for name in names}
    if config.is_encoder_decoder and tokens["decoder_start_token_id"] is None:
        starts = (
            getattr(config, "decoder_start_token_id", None),
            tokens["bos_token_id"],  # What `generate` falls back on.
            getattr(getattr(config, "decoder", None), "bos_token_id", None),
        )
        tokens["decoder_start_token_id"] = next((t for t in starts if t is not None), None)
    return tokens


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
