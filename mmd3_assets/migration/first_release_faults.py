"""What the first release got wrong: some verdicts on hosted replies, and some local prompts."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mmd3_assets.errors import DamagedStore, InputError, Mmd3Error
from mmd3_assets.models.asking import Message, Reply, Request
from mmd3_assets.models.hosted.completions import Completion
from mmd3_assets.models.hosted.cut_prompts import looks_cut
from mmd3_assets.models.hosted.parameters import chosen_values
from mmd3_assets.models.hosted.usage import Counts
from mmd3_assets.models.reasoning import may_hold_markers
from mmd3_assets.models.revisions import is_folder, model_folder
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.settings.hosted import RequestSettings
from mmd3_assets.storage import Store
from mmd3_assets.storage.hashing import fingerprint

_MARKERS_IT_KNEW = re.compile(r"</?(?:think|thinking|thought|reasoning)>|\[/?THINK\]", re.I)
_DESCRIPTIONS = ("*tokenizer_config.json", "*tokens*.json", "chat_template*", "tekken.json")


def rejudged(reply: Reply, request: Request, settings: RequestSettings) -> Reply | None:
    """A hosted reply with the status that it deserves, or None if it must be asked for again."""
    details = reply.details
    if chosen_values(settings).keys() - details["sent"].keys():
        return None  # Nothing says whether the server lacked the parameter or refused its value.
    if reply.status == "refused":
        return reply
    completion = Completion(
        text=reply.raw,
        reasoning=details.get("reasoning", ""),
        finish_reason=details.get("finish_reason", ""),
        system_fingerprint=details.get("system_fingerprint", ""),
        counts=Counts(reply.input_tokens, reply.output_tokens),
    )
    if completion.is_filtered:
        status, reason = completion.verdict()
        return replace(reply, status=status, reason=reason)
    messages = list(request.messages)
    if settings.system:
        messages.insert(0, Message(role="system", content=settings.system))
    is_unfinished = completion.gave_up or (completion.is_cut_off and reply.status == "ok")
    if is_unfinished or completion.is_blank or looks_cut(messages, completion):
        return None
    return reply


@dataclass(frozen=True)
class LocalFaults:
    """In which ways a local model was asked wrongly."""

    # Its reasoning markers were dropped from what it wrote, or were not known.
    chat_writing: bool = False
    primed_writing: bool = False
    chat_answers: bool = False  # Candidates and training answers were put in the wrong place.

    def spoil(self, request: Request) -> bool:
        if not request.messages:
            return self.primed_writing and not request.choices
        return self.chat_answers if request.choices else self.chat_writing


NO_FAULTS = LocalFaults()


def local_faults(store: Store, source: str, revision: str) -> LocalFaults:
    """A model's faults, as its tokenizer shows them.

    The finding is kept as the second release kept it, so that it outlasts the model's files.
    """
    findings = store.records("amendments")
    name = fingerprint(source, revision)
    with suppress(DamagedStore):
        kept = findings.get(name)
        if kept:
            return LocalFaults(kept["writing"], kept["writing"], kept["chat_answers"])
    try:
        folder = model_folder(source, revision, weights=False)
        faults = _faults_of_tokenizer(source, revision) if _is_suspect(folder) else NO_FAULTS
    except (Mmd3Error, OSError, ValueError):
        # Without its files nothing clears it. But a folder that is gone can never be asked again,
        # so it keeps its primed replies, which no chat template touched.
        is_gone = is_folder(source)
        return LocalFaults(chat_writing=True, primed_writing=not is_gone, chat_answers=True)
    findings.put(name, {"writing": faults.chat_writing, "chat_answers": faults.chat_answers})
    return faults


def _is_suspect(folder: Path) -> bool:
    """Whether its files speak of reasoning or images. That clears most models without torch."""
    paths = [path for pattern in _DESCRIPTIONS for path in folder.glob(pattern)]
    texts = [path.read_text("utf-8", "replace") for path in paths]
    for path in folder.glob("tokenizer.json"):
        texts.append(str(json.loads(path.read_bytes()).get("added_tokens")))
    has_images = any(b"vision_config" in path.read_bytes() for path in folder.glob("config.json"))
    return has_images or any(map(may_hold_markers, texts))


def _faults_of_tokenizer(source: str, revision: str) -> LocalFaults:
    from mmd3_assets.models.local.loading import load_encoding

    version = ModelVersion(name=source, family=source, kind="hf", source=source, revision=revision)
    encoding = load_encoding(version)
    chat = encoding.chat
    unknown = [marker for marker in chat.markers if not _MARKERS_IT_KNEW.fullmatch(marker)]
    writing = bool(encoding.special_markers or unknown or chat.answer_tags)
    chat_answers = False
    with suppress(InputError):  # A template that fails has given no answers.
        if encoding.tokenizer.chat_template:
            chat_answers = bool(chat.lead) or chat.needs_parts
            writing = writing or chat.needs_parts
    return LocalFaults(writing, writing, chat_answers)
