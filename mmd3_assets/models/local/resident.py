"""The one model that this process keeps loaded, for all its cells and all its adapters."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from mmd3_assets.errors import InputError
from mmd3_assets.models.local.failures import loading_errors
from mmd3_assets.models.local.forward import bytes_per_token, can_run
from mmd3_assets.models.local.loading import load_encoder, load_encoding, load_network
from mmd3_assets.models.local.memory import free_memory
from mmd3_assets.models.local.packing import expand_4bit, pack, unpack
from mmd3_assets.models.local.plain import longest_shared
from mmd3_assets.models.local.quantising import import_bitsandbytes, report_quantised
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware

_CACHE_BYTES = 400 * 2**20
_MOST_TOKENS = 12288  # More were no quicker on train items.

_Loaded = TypeVar("_Loaded")


@dataclass(frozen=True)
class Adapter:
    folder: Path
    revision: str


class Resident:
    """A network made ready for inference. Training needs a fresh one, from `load_network`."""

    def __init__(self, version: ModelVersion, hardware: Hardware) -> None:
        self.encoding = load_encoding(version)
        self.network = load_network(version, hardware, to_pack=True)
        self.fast = can_run(self.network)
        self.adapter: Adapter | None = None
        self.reusable = True  # False while an adapter has changed the base's own weights.
        self._wrapper: Any = None
        self._ready = False
        self.quantised = ""
        if version.protocol.quantisation == "nf4":
            self.quantised = report_quantised(self.network, version.source)
            expand_4bit(self.network)

    @cached_property
    def longest_shared(self) -> float:
        """The most tokens that a prompt and its reply may have, to continue a shared prefix."""
        return math.inf if self.fast else longest_shared(self.network, self.encoding)

    def batch_tokens(self, hardware: Hardware) -> int:
        """The tokens to hold at once.

        On the fast path a small model gets more, so that fewer passes wait for memory.
        """
        chosen = hardware.chosen_batch_tokens()
        if hardware.batch_tokens or not self.fast:
            return chosen
        fitting = min(_CACHE_BYTES // bytes_per_token(self.network), _MOST_TOKENS)
        return fitting if fitting >= 2 * chosen else chosen  # A few more are not worth the memory.

    def use(self, adapter: Adapter | None) -> None:
        """Put this adapter on, unmerged, since merging into 4-bit weights changes answers."""
        if adapter != self.adapter:
            self._ready = False
            unpack(self.network)
            if self._wrapper is not None:
                self._wrapper.unload()
                vars(self.network).pop("peft_config", None)
            self._wrapper = attach(self.network, adapter.folder) if adapter else None
            self.adapter = adapter
            self.reusable = not adapter or _leaves_base_alone(self._wrapper.active_peft_config)
        if self.fast and not self._ready:
            pack(self.network)
            free_memory()
        self._ready = True


_loaded: dict[tuple[str, ...], Any] = {}  # At most one.


def kept_loaded(key: tuple[str, ...], load: Callable[[], _Loaded]) -> _Loaded:
    """What `load` gives, which takes the place of whatever another key gave."""
    if key not in _loaded:
        release()
        _loaded[key] = load()
    return _loaded[key]


def resident(version: ModelVersion, hardware: Hardware, adapter: Adapter | None) -> Resident:
    """The loaded model with this adapter on. Another base takes the place of the one before."""
    weights = (version.source, version.revision, version.protocol.quantisation)
    key = (*weights, hardware.chosen_device(), hardware.chosen_dtype())
    if key in _loaded and not (_loaded[key].reusable or _loaded[key].adapter == adapter):
        release()
    loaded = kept_loaded(key, lambda: Resident(version, hardware))
    hardware.apply_threads()
    try:
        loaded.use(adapter)
    except BaseException:
        release()  # It may be left with half an adapter.
        raise
    return loaded


def release() -> None:
    """Give back the loaded model's memory, as before training."""
    _loaded.clear()
    load_encoder.cache_clear()  # Left by earlier stages, it would add to the next model's peak.
    free_memory()


def attach(network: Any, folder: Path) -> Any:
    import_bitsandbytes()  # Before PEFT does.
    from peft import PeftConfig, PeftModel

    for name in ("adapter_config.json", "adapter_model.safetensors"):
        if not (folder / name).is_file():
            raise InputError(f"The adapter {folder} has no {name}.")
    with (
        loading_errors(f"The adapter {folder}", "Check that it is whole, and made for this base."),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        config = PeftConfig.from_pretrained(str(folder))
        if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
            raise InputError(f"The adapter {folder} acts on the prompt. Use one such as LoRA.")
        wrapper = PeftModel.from_pretrained(network, str(folder), config=config)
    if any("missing adapter keys" in str(warning.message) for warning in caught):
        raise InputError(f"The adapter {folder} lacks weights for this model; check its base.")
    return wrapper.eval()


def _leaves_base_alone(config: Any) -> bool:
    extras = ("modules_to_save", "trainable_token_indices", "layer_replication")
    return (
        config.peft_type == "LORA"
        and config.bias == "none"
        and config.init_lora_weights in (True, False, "gaussian")
        and not any(getattr(config, name, None) for name in extras)
    )
