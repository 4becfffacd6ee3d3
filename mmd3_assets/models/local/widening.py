"""Load half-precision weights into float32."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_HALVES = {"BF16", "F16"}
_OWN_FILES = ("quantization_config", "transformers_weights", "extra_files")


def load_widened(
    kind: Any, folder: Path, config: Any, options: Mapping[str, Any]
) -> tuple[Any, Any] | None:
    """What `kind.from_pretrained` gives; None unless this is a plain model in half precision.

    It widens one tensor at a time. transformers maps the whole file and lets go of it only at the
    end, so at its peak it holds every weight one and a half times.
    """
    from transformers import GenerationConfig

    network_class = kind._model_mapping.get(type(config), None)
    is_plain = getattr(network_class, "config_class", None) is type(config)
    if not is_plain or config.sub_configs or any(getattr(config, n, None) for n in _OWN_FILES):
        return None
    weights = _widened(folder)
    if not weights:
        return None
    network, report = network_class.from_pretrained(
        None, config=config, state_dict=weights, generation_config=GenerationConfig(), **options
    )
    network.name_or_path = network.config.name_or_path = str(folder)  # Adapters record it.
    return network, report


def _widened(folder: Path) -> dict[str, Any]:
    from safetensors import safe_open

    weights = {}
    for path in _weight_files(folder):
        with safe_open(path, "pt", backend="pread") as file:
            names = file.keys()
            if not _HALVES & {file.get_slice(name).get_dtype() for name in names}:
                return {}
            if any(".experts." in name for name in names):  # Fusing them makes a second copy.
                return {}
            for name in names:
                tensor = file.get_tensor(name)
                weights[name] = tensor.float() if tensor.is_floating_point() else tensor
    return weights


def _weight_files(folder: Path) -> list[Path]:
    whole = folder / "model.safetensors"
    index = folder / "model.safetensors.index.json"
    if whole.is_file():
        return [whole]
    names = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else ()
    return [folder / name for name in sorted(set(names))]
