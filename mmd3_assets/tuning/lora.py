"""A frozen base with LoRA on all its linear layers, ready to train."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor

from mmd3_assets.models.local.failures import cause_of, loading_errors
from mmd3_assets.models.local.forward import can_run
from mmd3_assets.models.local.loading import is_wrapper, load_classifier, load_network, trial_logits
from mmd3_assets.models.local.packing import PackedLinear, can_pack, expand_4bit
from mmd3_assets.models.local.quantising import report_quantised
from mmd3_assets.models.revisions import is_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware, Recipe
from mmd3_assets.tuning.adapters import CONFIG, WEIGHTS, CannotTune

_MOST_BYTES_DOUBLED = 2 * 2**30
_ENCODERS = ("bert", "distilbert", "roberta", "xlm-roberta")


class Lora:
    def __init__(self, version: ModelVersion, recipe: Recipe, hardware: Hardware) -> None:
        is_classifier = bool(version.classes)
        self.tokenizer: Any = None
        if is_classifier:
            self.tokenizer, self.network = load_classifier(version, hardware)
        else:
            self.network = load_network(version, hardware)
        self.quantised = ""
        if version.protocol.quantisation == "nf4":
            self.quantised = report_quantised(self.network, version.source)
            expand_4bit(self.network)
        with loading_errors(version.source):
            left_alone = [] if is_classifier else _left_alone(self.network)
        if is_classifier:
            task_type = "SEQ_CLS"  # Its head trains whole.
        elif self.network.config.is_encoder_decoder:
            task_type = "SEQ_2_SEQ_LM"
        else:
            task_type = "CAUSAL_LM"
        config = LoraConfig(
            r=recipe.rank,
            lora_alpha=recipe.alpha,
            lora_dropout=recipe.dropout,
            target_modules="all-linear",
            exclude_modules=left_alone or None,
            task_type=task_type,
        )
        torch.manual_seed(recipe.seed)
        try:
            self._wrapper = get_peft_model(self.network, config)
        except (ValueError, TypeError, AttributeError, NotImplementedError) as error:
            raise CannotTune(
                f"PEFT cannot adapt {version.source} ({cause_of(error)}). Tune another model, "
                "or this one's unquantised release."
            ) from error
        config.base_model_name_or_path = version.source
        config.revision = None if is_folder(version.source) else version.revision
        self.parameters = [p for p in self.network.parameters() if p.requires_grad]
        for parameter in self.parameters:
            # PEFT widens only LoRA's own. A head in half precision would lose its small updates.
            parameter.data = parameter.data.float()
        if is_classifier:
            only_calls_layers = self.network.config.model_type in _ENCODERS
        else:
            only_calls_layers = can_run(self.network)
        if only_calls_layers:  # Other architectures may read a layer's weight themselves.
            _freeze_on_onednn(self.network)

    def weights(self) -> list[Tensor]:
        return [parameter.detach().to("cpu", copy=True) for parameter in self.parameters]

    @torch.no_grad()
    def set_weights(self, weights: list[Tensor]) -> None:
        for parameter, weight in zip(self.parameters, weights, strict=True):
            parameter.copy_(weight)

    def files(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            # Left to decide about embeddings, PEFT would ask the hub.
            self._wrapper.save_pretrained(folder, save_embedding_layers=False)
            return {name: Path(folder, name).read_bytes() for name in (CONFIG, WEIGHTS)}


def _left_alone(network: Any) -> list[str]:
    """Layers that LoRA cannot add to, such as Llama 4's routers, and those that see no text."""
    linears = {m: name for name, m in network.named_modules() if isinstance(m, torch.nn.Linear)}
    for_text = set((network.get_decoder() if is_wrapper(network.config) else network).modules())
    names = {name for module, name in linears.items() if module not in for_text}

    def note(module: Any, _: Any, output: Any) -> None:
        if not isinstance(output, Tensor):
            names.add(linears[module])

    with ExitStack() as hooks:
        for module in linears:
            hooks.enter_context(module.register_forward_hook(note))
        trial_logits(network, [0])
    return sorted(names)


class _FrozenLinear(torch.nn.Module):
    """A packed layer, with its transpose for the way back, as oneDNN's product has no gradient."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.there = PackedLinear(linear.weight, linear.bias)
        self.back = PackedLinear(linear.weight.T.contiguous())

    def forward(self, rows: Tensor) -> Tensor:
        return _Product.apply(rows, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, layer: _FrozenLinear) -> Tensor:
        context.layer = layer
        return layer.there(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.layer.back(gradient.contiguous()), None


def _freeze_on_onednn(network: Any) -> None:
    """Pack the layers under LoRA. That holds each weight twice, so it is for small models only."""
    adapted = [
        module
        for module in network.modules()
        if type(getattr(module, "base_layer", None)) is torch.nn.Linear
        and can_pack(module.base_layer.weight)
    ]
    size = sum(module.base_layer.weight.nbytes for module in adapted)
    if size <= min(_MOST_BYTES_DOUBLED, psutil.virtual_memory().available / 4):
        for module in adapted:
            module.base_layer = _FrozenLinear(module.base_layer)
