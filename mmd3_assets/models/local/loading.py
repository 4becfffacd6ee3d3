"""Load a model's pinned files: safetensors only, and never its own code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.local.encoding import Encoding
from mmd3_assets.models.local.four_bit import import_bitsandbytes
from mmd3_assets.models.registry import ModelVersion
from mmd3_assets.models.revisions import model_folder
from mmd3_assets.settings.hardware import Hardware


def load_encoding(version: ModelVersion) -> Encoding:
    from transformers import AutoConfig

    folder = _base_folder(version)
    with loading_errors(version.source):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        ends = _special_tokens(folder, config)["eos_token_id"]
    tokenizer = _load_tokenizer(version)
    return Encoding(tokenizer, config, [ends] if isinstance(ends, int) else ends or ())


def load_network(version: ModelVersion, hardware: Hardware) -> Any:
    """A fresh transformers model, quantised as the protocol says, which the caller may change."""
    from transformers import AutoConfig, GenerationConfig

    import_bitsandbytes()  # Before transformers or PEFT does.
    folder = _base_folder(version)
    hardware.apply_threads()
    with loading_errors(version.source):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        kind = _network_class(version.source, config)
        network = _load_weights(kind, version, hardware, "write text")
    # Decoding is greedy for every model, whatever sampling or penalties its authors suggest.
    network.generation_config = GenerationConfig(**_special_tokens(folder, config))
    for module in network.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            # That kernel rounds to bfloat16 on some CPUs only, and leaves the layer untrainable.
            module.support_avx512bf16_for_cpu = False
    return network.eval()


def load_classifier(version: ModelVersion, hardware: Hardware) -> tuple[Any, Any]:
    """Its tokenizer and its network."""
    from transformers import AutoModelForSequenceClassification

    tokenizer = _load_tokenizer(version)
    hardware.apply_threads()
    with loading_errors(version.source):
        network = _load_weights(AutoModelForSequenceClassification, version, hardware, "classify")
    return tokenizer, network.eval()


def is_out_of_memory(error: BaseException) -> bool:
    """CUDA has an error of its own; on CPU and MPS only the message tells."""
    signs = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)
    )


@contextmanager
def loading_errors(source: str) -> Iterator[None]:
    from safetensors import SafetensorError
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, KeyError, RuntimeError, MemoryError, SafetensorError) as error:
        if is_out_of_memory(error):
            raise WorkError(
                f"{source} does not fit in memory. Choose a smaller model, or nf4 quantisation."
            ) from error
        if "trust_remote_code" in str(error):
            raise InputError(f"{source} needs its own code, which mmd3 never runs.") from error
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{source} could not be loaded: {cause}") from error


def _load_tokenizer(version: ModelVersion) -> Any:
    from transformers import AutoTokenizer

    with loading_errors(version.source):
        tokenizer = AutoTokenizer.from_pretrained(_base_folder(version), trust_remote_code=False)
    # Without its files, a tokenizer is made all the same, and knows only its special tokens.
    is_empty = len(tokenizer) <= len(tokenizer.all_special_ids)
    if is_empty or not tokenizer("word", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{version.source} has no tokenizer files.")
    return tokenizer


def _load_weights(kind: Any, version: ModelVersion, hardware: Hardware, purpose: str) -> Any:
    import torch

    device, dtype = hardware.chosen_device(), getattr(torch, hardware.chosen_dtype())
    options = {"quantization_config": _nf4(dtype)} if version.protocol.quantisation == "nf4" else {}
    network, report = kind.from_pretrained(
        _base_folder(version),
        dtype=dtype,
        device_map="auto" if device == "cuda" else device,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
        **options,
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{version.source} lacks {len(missing)} of the weights that it needs to {purpose}, "
            f"such as {missing[0]}."
        )
    return network


def _base_folder(version: ModelVersion) -> Path:
    folder = model_folder(version.source, version.revision)
    # transformers would fetch the base that an adapter names, at whatever revision it has now.
    if (folder / "adapter_config.json").exists():
        raise InputError(
            f"{version.source} holds a PEFT adapter. Give its base as the model, and the "
            "adapter's folder as that model's adapter."
        )
    return folder


def _network_class(source: str, config: Any) -> Any:
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    if config.is_encoder_decoder:
        return AutoModelForSeq2SeqLM
    reads_only = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if reads_only and not getattr(config, "is_decoder", False):
        raise InputError(f"{source} is an encoder and cannot write text. Try embed:{source}.")
    return AutoModelForCausalLM


def _nf4(dtype: Any) -> Any:
    from transformers import BitsAndBytesConfig

    return BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )


def _special_tokens(folder: Path, config: Any) -> dict[str, Any]:
    from transformers import GenerationConfig

    if (folder / "generation_config.json").exists():
        stated = GenerationConfig.from_pretrained(folder)
    else:
        stated = GenerationConfig.from_model_config(config)
    names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
    return {name: getattr(stated, name, None) for name in names}
