"""Load a model that was published in half precision, to compute in float32 on a CPU.

transformers maps the whole file and lets go of it only at the end, so at its peak it holds every
weight one and a half times. This reads one tensor at a time.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_HALVES = {"BF16": "bfloat16", "F16": "float16"}
_OWN_FILES = ("quantization_config", "transformers_weights", "extra_files")


def load_halves(
    kind: Any, folder: Path, config: Any, options: Mapping[str, Any], *, to_pack: bool
) -> tuple[Any, Any] | None:
    """What `kind.from_pretrained` gives; None unless this is a plain model in half precision."""
    from transformers import GenerationConfig

    from mmd3_assets.models.local.forward import is_llama_like
    from mmd3_assets.models.local.packing import widen

    network_class = kind._model_mapping.get(type(config), None)
    is_plain = getattr(network_class, "config_class", None) is type(config)
    if not is_plain or config.sub_configs or any(getattr(config, n, None) for n in _OWN_FILES):
        return None
    files = _weight_files(folder)
    stored = _stored_dtypes(files)
    dtypes = set(stored.values())
    has_experts = any(".experts." in name for name in stored)  # Fusing them makes a second copy.
    if has_experts or dtypes.isdisjoint(_HALVES):
        return None
    # Other architectures round constants to the dtype that they are made in.
    widen_later = to_pack and is_llama_like(config) and len(dtypes) == 1
    if widen_later:
        options = {**options, "dtype": _HALVES[dtypes.pop()]}
    network, report = network_class.from_pretrained(
        None,
        config=config,
        state_dict=_read(files, widened=not widen_later),
        generation_config=GenerationConfig(),
        **options,
    )
    network.name_or_path = network.config.name_or_path = str(folder)  # Adapters record it.
    if widen_later:
        widen(network)
    return network, report


def _stored_dtypes(files: Sequence[Path]) -> dict[str, str]:
    from safetensors import safe_open

    dtypes = {}
    for path in files:
        with safe_open(path, "pt", backend="pread") as file:
            names = file.keys()
            dtypes.update({name: file.get_slice(name).get_dtype() for name in names})
    return dtypes


def _read(files: Sequence[Path], *, widened: bool) -> dict[str, Any]:
    from safetensors import safe_open

    weights = {}
    for path in files:
        with safe_open(path, "pt", backend="pread") as file:
            names = file.keys()
            for name in names:
                tensor = file.get_tensor(name)
                weights[name] = tensor.float() if widened and tensor.is_floating_point() else tensor
    return weights


def _weight_files(folder: Path) -> list[Path]:
    whole = folder / "model.safetensors"
    index = folder / "model.safetensors.index.json"
    if whole.is_file():
        return [whole]
    names = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else ()
    return [folder / name for name in sorted(set(names))]
