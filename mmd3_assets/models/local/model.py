"""An `hf:` model: causal or encoder-decoder, with or without an adapter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mmd3_assets.errors import Mmd3Error, WorkError
from mmd3_assets.models.asking import QUANTISED, Arrivals, Request
from mmd3_assets.models.local.failures import cannot_run, is_out_of_memory
from mmd3_assets.models.local.planning import Backlog, Group, encode_requests, group_by_prefix
from mmd3_assets.models.revisions import folder_digest, pinned_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.models import Hardware

if TYPE_CHECKING:
    from mmd3_assets.models.local.resident import Resident

_DECODING = 1  # Raise it when a change to encoding or decoding can change any model's answer.


class LocalModel:
    """A model that runs here. `adapter` is a PEFT folder, used in place of the version's own."""

    def __init__(
        self,
        version: ModelVersion,
        hardware: Hardware,
        *,
        adapter: str | Path = "",
        adapter_revision: str = "",
    ) -> None:
        self._version = version
        self._hardware = hardware
        self._adapter = adapter or version.adapter
        self._adapter_revision = adapter_revision if adapter else version.adapter_revision
        if self._adapter and not self._adapter_revision:
            self._adapter_revision = folder_digest(Path(self._adapter))
        self._batch_tokens = 0

    @property
    def identity(self) -> Mapping[str, object]:
        return {
            "kind": "hf",
            "source": self._version.source,
            "revision": self._version.revision,
            "quantisation": self._version.protocol.quantisation,
            "adapter": self._adapter_revision,
            "dtype": self._hardware.dtype,
            "decoding": _DECODING,
        }

    def answer(self, requests: Sequence[Request]) -> Iterator[Arrivals]:
        if not requests:
            return
        if self._adapter and self._adapter == self._version.adapter:
            pinned_folder(Path(self._adapter), self._adapter_revision)
        loaded = self._resident()
        prompts, failures = encode_requests(requests, loaded.encoding)
        if failures:
            yield failures
        hardware = self._hardware
        self._batch_tokens = loaded.batch_tokens(hardware)
        details: dict[str, object] = {
            "device": hardware.chosen_device(),
            "dtype": hardware.chosen_dtype(),
        }
        if loaded.quantised:
            details[QUANTISED] = loaded.quantised
        for group in group_by_prefix(prompts, loaded.longest_shared):
            for arrivals in self._answer_group(group):
                yield [(at, replace(reply, details=details)) for at, reply in arrivals]

    def _answer_group(self, group: Group) -> Iterator[Arrivals]:
        from mmd3_assets.models.local.memory import free_memory, return_pages

        # Only the fast path holds one copy of the prefix for all its prompts.
        backlog = Backlog(group.prompts, uncounted=group.shared if self._resident().fast else 0)
        while backlog.waiting:
            try:
                yield from self._run_engine(backlog, group.prompts[0].tokens[: group.shared])
            except Mmd3Error:
                raise
            except Exception as error:
                if not is_out_of_memory(error):
                    raise cannot_run(self._version.name, "answer", error) from error
                self._halve(backlog)
            if backlog.started:
                backlog.restart()
                free_memory()  # Only here has an error let go of the failed batch's tensors.
        return_pages()

    def _run_engine(self, backlog: Backlog, prefix: Sequence[int]) -> Iterator[Arrivals]:
        from mmd3_assets.models.local.fast import FastEngine
        from mmd3_assets.models.local.plain import PlainEngine

        loaded = self._resident()
        engine_class = FastEngine if loaded.fast else PlainEngine
        engine = engine_class(loaded.network, loaded.encoding, prefix)
        for arrivals in engine.answer(backlog, self._batch_tokens):
            yield arrivals
            # The caller may have used another model, or another adapter, in between.
            if not (backlog.waiting or backlog.started) or self._resident() is not loaded:
                return

    def _halve(self, backlog: Backlog) -> None:
        if len(backlog.started) < 2:
            size = len((backlog.started or backlog.waiting)[-1].tokens)
            raise WorkError(
                f"{self._version.name} ran out of memory on one prompt of {size} "
                "tokens. Free some memory and run again; the answers so far are kept."
            )
        self._batch_tokens = min(self._batch_tokens, backlog.tokens(backlog.started)) // 2

    def _resident(self) -> "Resident":
        from mmd3_assets.models.local.resident import Adapter, resident

        adapter = Adapter(Path(self._adapter), self._adapter_revision) if self._adapter else None
        return resident(self._version, self._hardware, adapter)
