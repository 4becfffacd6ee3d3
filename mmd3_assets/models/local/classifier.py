"""An `hf:` sequence classifier. A request's choices say what each of its classes means."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmd3_assets.errors import InputError, WorkError
from mmd3_assets.models.asking import Arrivals, Reply, Request
from mmd3_assets.models.local.failures import cannot_run, is_out_of_memory, loading_errors
from mmd3_assets.models.local.loading import load_classifier
from mmd3_assets.models.revisions import config_file, pinned_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.vocabulary import TOO_LONG

_REQUESTS_AT_ONCE = 4096  # Tokenised together, which bounds memory on a large corpus.
_PADDING_SHARE = 1 / 16  # Of a full batch. More would take longer than a further pass does.
_TRIAL_TEXT = "Is this one read the same?"
_TRIAL_PADDING = 5
_ROUNDING, _HALF_ROUNDING = 1e-4, 0.02  # The share by which scores may move through rounding alone.

_BERT = ("encoder.layer", "attention.output")
# Their heads read the first token alone. With each, its layers and where a layer's attention ends.
_FIRST_TOKEN = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": ("transformer.layer", "sa_layer_norm"),
}


def classes_of(source: str, revision: str) -> tuple[str, ...]:
    """A sequence classifier's classes in the order of its outputs; none for another model."""
    path = config_file(source, revision)
    with loading_errors(source):
        config = json.loads(path.read_bytes()) if path else {}
        kinds = config.get("architectures") or ()
        if not any(kind.endswith("ForSequenceClassification") for kind in kinds):
            return ()
        names = config.get("id2label") or {}
        size = len(names) or config.get("num_labels", 2)
        classes = tuple(str(names.get(str(n), f"LABEL_{n}")) for n in range(size))
    if size < 2 or config.get("problem_type") in ("regression", "multi_label_classification"):
        raise InputError(
            f"{source} gives scores, and not one label for each text. Turn its scores into labels "
            "with your own thresholds, and bring those with `mmd3 import`."
        )
    return classes


class Classifier:
    def __init__(
        self, version: ModelVersion, hardware: Hardware, *, adapter: tuple[Path, str] | None = None
    ) -> None:
        """`adapter` is a PEFT folder with its revision, used in place of the version's own."""
        self._version = version
        self._hardware = hardware
        self._adapter = adapter

    @property
    def identity(self) -> Mapping[str, object]:
        identity = {
            "kind": "classifier",
            "source": self._version.source,
            "revision": self._version.revision,
            "dtype": self._hardware.dtype,
        }
        adapter = self._adapter[1] if self._adapter else self._version.adapter_revision
        if adapter:
            identity["adapter"] = adapter
        return identity

    def answer(self, requests: Sequence[Request]) -> Iterator[Arrivals]:
        if not requests:
            return
        tokenizer, network = self.load()
        longest = longest_input(tokenizer, network)
        room = self._hardware.chosen_batch_tokens() // 4 if can_batch(tokenizer, network) else 0
        most_padding = int(room * _PADDING_SHARE) if can_pad(tokenizer, network) else 0
        for start in range(0, len(requests), _REQUESTS_AT_ONCE):
            texts = [request.prompt for request in requests[start : start + _REQUESTS_AT_ONCE]]
            tokens = dict(enumerate(tokenizer(texts, verbose=False)["input_ids"], start))
            unfit = [at for at, ids in tokens.items() if len(ids) > longest]
            if unfit:
                yield [(at, _too_long(len(tokens.pop(at)), longest)) for at in unfit]
            for batch in _batches(tokens, room, most_padding):
                classes = self._classes(network, tokenizer, [tokens[at] for at in batch])
                yield [
                    (at, Reply(requests[at].choices[number], input_tokens=len(tokens[at])))
                    for at, number in zip(batch, classes, strict=True)
                ]

    def load(self) -> tuple[Any, Any]:
        """Its tokenizer, and its network made ready for inference. They stay for the next call."""
        from mmd3_assets.models.local.resident import kept_loaded

        self._hardware.apply_threads()
        return kept_loaded((fingerprint(self.identity), self._hardware.chosen_device()), self._read)

    def _read(self) -> tuple[Any, Any]:
        from mmd3_assets.models.local.resident import attach

        version = self._version
        tokenizer, network = load_classifier(version, self._hardware)
        if self._adapter:
            attach(network, self._adapter[0])
        elif version.adapter:
            attach(network, pinned_folder(Path(version.adapter), version.adapter_revision))
        speed_up(network)
        return tokenizer, network

    def _classes(self, network: Any, tokenizer: Any, batch: list[list[int]]) -> list[int]:
        import torch

        from mmd3_assets.models.local.logits import require_numbers

        try:
            with torch.inference_mode():
                logits = network(
                    **padded_inputs(batch, tokenizer.pad_token_id, network.device)
                ).logits
            return require_numbers(logits).argmax(-1).tolist()
        except Exception as error:
            if not is_out_of_memory(error):
                raise cannot_run(self._version.name, "classify", error) from error
            raise WorkError(
                f"{self._version.name} ran out of memory. Lower batch_tokens under [hardware] and "
                "run again; the answers so far are kept."
            ) from error


def _batches(tokens: Mapping[int, list[int]], room: int, most_padding: int) -> Iterator[list[int]]:
    """The positions of the texts, in batches of like length, the longest first."""
    waiting = sorted(tokens, key=lambda at: len(tokens[at]))
    while waiting:
        batch = [waiting.pop()]
        width = len(tokens[batch[0]])
        padding = 0
        while waiting and (len(batch) + 1) * width <= room:
            padding += width - len(tokens[waiting[-1]])
            if padding > most_padding:
                break
            batch.append(waiting.pop())
        yield batch


def padded_inputs(rows: Sequence[Sequence[int]], pad_token: int, device: Any) -> dict[str, Any]:
    import torch

    width = max(map(len, rows))
    inputs = {
        "input_ids": [[*row, *[pad_token] * (width - len(row))] for row in rows],
        "attention_mask": [[1] * len(row) + [0] * (width - len(row)) for row in rows],
    }
    return {name: torch.tensor(values, device=device) for name, values in inputs.items()}


def can_batch(tokenizer: Any, network: Any) -> bool:
    """Whether the config has the pad token, by which alone a decoder finds the end of a text."""
    pad_token = tokenizer.pad_token_id
    return pad_token is not None and pad_token == getattr(network.config, "pad_token_id", None)


def can_pad(tokenizer: Any, network: Any) -> bool:
    """Whether padding leaves the scores of a trial text as they are.

    XLNet answers from the last place, and FNet mixes the padding in.
    """
    import torch

    if not can_batch(tokenizer, network):
        return False
    row = tokenizer(_TRIAL_TEXT)["input_ids"]
    inputs = padded_inputs(
        [row, row + [0] * _TRIAL_PADDING], tokenizer.pad_token_id, network.device
    )
    try:
        with torch.no_grad():
            alone = network(**padded_inputs([row], tokenizer.pad_token_id, network.device)).logits
            with_padding = network(**{name: rows[:1] for name, rows in inputs.items()}).logits
    except Exception:  # A fault that real texts meet too is reported there.
        return False
    rounding = _ROUNDING if alone.dtype == torch.float32 else _HALF_ROUNDING
    return bool((alone - with_padding).float().norm() <= rounding * alone.float().norm())


def longest_input(tokenizer: Any, network: Any) -> int:
    # XLNet states -1 for no limit.
    positions = max(getattr(network.config, "max_position_embeddings", None) or 0, 0)
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    if positions and padding is not None:
        positions -= padding + 1  # RoBERTa and its kin count positions from there.
    return int(min(tokenizer.model_max_length, positions or tokenizer.model_max_length))


def _too_long(tokens: int, longest: int) -> Reply:
    reason = f"{TOO_LONG}: it has {tokens} tokens, but the model reads {longest} at most."
    return Reply("", "failed", reason, input_tokens=tokens)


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
