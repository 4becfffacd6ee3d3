"""Train one adapter. An epoch depends only on the state before it, so a training can resume.

That state is kept in one safetensors file, so that reading it runs no code.
"""

import json
import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count, zip_longest
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from mmd3_assets.errors import WorkError
from mmd3_assets.models.local.failures import cannot_run, is_out_of_memory, loading_errors
from mmd3_assets.models.local.loading import load_encoding
from mmd3_assets.models.local.memory import free_memory
from mmd3_assets.models.local.resident import release
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.process.progress import LOGGER, reporter
from mmd3_assets.settings.models import Hardware, Optimiser, Recipe
from mmd3_assets.storage.atomic import AnyPath, write_atomically
from mmd3_assets.storage.hashing import fingerprint
from mmd3_assets.tuning.adapters import CannotTune, Example, Tie, TrainingData
from mmd3_assets.tuning.lora import Lora
from mmd3_assets.tuning.loss import AnswerLoss, ClassLoss, Lesson, set_anchors
from mmd3_assets.tuning.recipes import usable_optimiser

_MAX_GRADIENT_NORM = 0.3  # As in the paper's code.

_OUTLINE = "outline"  # The state as JSON, with a name in place of each tensor.


@dataclass(frozen=True)
class TrainingJob:
    """All that one training needs."""

    version: ModelVersion
    recipe: Recipe
    data: TrainingData
    hardware: Hardware
    checkpoint: AnyPath
    micro_batch: int | None = None
    label: str = "Tuning"


@dataclass
class _Epochs:
    """The epochs so far, and the best of them."""

    losses: list[dict[str, Any]] = field(default_factory=list)  # By epoch; 0 is the base.
    kept_epoch: int = 0
    kept_weights: list[torch.Tensor] = field(default_factory=list)
    seconds: float = 0


def train(job: TrainingJob) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The files of a PEFT folder, and how the training went."""
    release()
    try:
        return _Training(job).run()
    finally:
        free_memory()


class _Training:
    def __init__(self, job: TrainingJob) -> None:
        self._job = job
        self._recipe = job.recipe
        hardware = job.hardware
        self._lora = Lora(job.version, job.recipe, hardware)
        self._loss = _loss_of(job, self._lora)
        device = hardware.chosen_device()
        self._train = self._lessons(job.data.train, job.data.ties)
        self._valid = self._lessons(job.data.valid)
        if not self._train:
            raise CannotTune(f"No training item fits in the model's {self._loss.context} tokens.")
        self._optimiser_name = usable_optimiser(job.recipe.optimiser, hardware)
        self._optimiser = _optimiser(self._optimiser_name, job.recipe, self._lora.parameters)
        self._dtype = str(self._lora.network.config.dtype).removeprefix("torch.")
        # Small gradients vanish in float16 unless the loss is scaled up.
        self._scaler = torch.amp.GradScaler(device, enabled=self._dtype == "float16")
        self._steps = math.ceil(len(self._train) / job.recipe.batch)
        self._report = reporter(job.label)
        self._history = _Epochs()
        self._base_loss = 0.0

    def run(self) -> tuple[dict[str, bytes], dict[str, Any]]:
        started = time.monotonic()
        pulled = {}
        if self._recipe.pull:  # Before it resumes, while the adapter still changes nothing.
            self._base_loss = self._measure(self._train)
            pulled["pulled"] = set_anchors(self._train)
        self._resume()
        history = self._history
        job = self._job
        history.seconds += time.monotonic() - started
        while not self._is_finished():
            started = time.monotonic()
            self._run_epoch(len(history.losses))
            history.seconds += time.monotonic() - started
            self._save()
        if len(history.losses) <= self._recipe.epochs:
            steps_taken = self._steps * (len(history.losses) - 1)
            self._report(steps_taken, steps_taken)  # It stopped early.
        self._lora.set_weights(history.kept_weights)
        offered = len(job.data.train) + len(job.data.valid)
        return self._lora.files(), {
            "losses": history.losses,
            "kept_epoch": history.kept_epoch,
            "too_long": offered - len(self._train) - len(self._valid),
            **pulled,
            "micro_batch": self._loss.micro_batch,
            "optimiser": self._optimiser_name,
            **({"quantised": self._lora.quantised} if self._lora.quantised else {}),
            "device": job.hardware.chosen_device(),
            "dtype": self._dtype,
            "seconds": round(history.seconds, 1),
        }

    def _lessons(self, examples: Sequence[Example], ties: Sequence[Tie] = ()) -> list[Lesson]:
        lessons = zip_longest(map(self._loss.lesson, examples), ties)
        return [replace(lesson, tie=tie) for lesson, tie in lessons if lesson]

    def _is_finished(self) -> bool:
        done = len(self._history.losses) - 1
        waited = done - self._history.kept_epoch
        return done >= self._recipe.epochs or waited >= self._recipe.patience

    def _run_epoch(self, epoch: int) -> None:
        history = self._history
        train_loss: float | None
        if epoch:
            train_loss = self._learn(epoch)
        elif self._valid:  # One loss of the base is enough to tell whether training helped.
            train_loss = None
        else:
            train_loss = self._base_loss or self._measure(self._train)
        valid_loss = self._measure(self._valid) if self._valid else None
        if not math.isfinite((train_loss or 0) + (valid_loss or 0)):
            raise WorkError(
                f"The loss of {self._job.version.name} is not a number in epoch {epoch}. Lower "
                "learning_rate under [tuning], or set another dtype under [hardware]."
            )
        history.losses.append({"epoch": epoch, "train_loss": train_loss, "valid_loss": valid_loss})
        lowest = history.losses[history.kept_epoch]["valid_loss"]
        if epoch <= 1 or valid_loss is None or valid_loss < lowest:
            history.kept_epoch = epoch
            history.kept_weights = self._lora.weights()

    def _learn(self, epoch: int) -> float:
        seed = int(fingerprint(self._recipe.seed, epoch)[:8], 16)
        size = self._recipe.batch
        torch.manual_seed(seed)
        shuffled = random.Random(seed).sample(self._train, len(self._train))
        self._lora.network.train()
        total = 0.0
        steps = self._steps * self._recipe.epochs
        for step, start in zip(count((epoch - 1) * self._steps), range(0, len(shuffled), size)):
            self._report(step, steps)
            total += self._step(shuffled[start : start + size])
        if epoch == self._recipe.epochs:
            self._report(steps, steps)
        return total / _answer_tokens(shuffled)

    def _step(self, batch: list[Lesson]) -> float:
        scale = self._scaler.scale(torch.ones((), device=self._lora.network.device)).item()
        total = self._total(batch, scale / _answer_tokens(batch))
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._lora.parameters, _MAX_GRADIENT_NORM)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return total

    def _measure(self, lessons: list[Lesson]) -> float:
        self._lora.network.eval()
        return self._total(lessons, 0) / _answer_tokens(lessons)

    def _total(self, lessons: list[Lesson], weight: float) -> float:
        """The summed loss. When memory runs out the batch starts again, so none counts twice."""
        while True:
            self._optimiser.zero_grad()
            try:
                return self._loss.total(lessons, weight)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise cannot_run(self._job.version.name, "be tuned", error) from error
            free_memory()
            change = self._loss.shrink()
            if not change:
                raise WorkError(
                    f"Tuning {self._job.version.name} runs out of memory on a single item. Free "
                    "some memory and run again, which resumes; or choose a smaller model."
                )
            LOGGER.warning("Out of memory, so %s. The batch stays %d.", change, self._recipe.batch)

    def _save(self) -> None:
        state = {
            "history": vars(self._history),
            "weights": self._lora.parameters,
            "optimiser": self._optimiser.state_dict(),
            "optimiser_name": self._optimiser_name,
            "scaler": self._scaler.state_dict(),
        }
        write_checkpoint(self._job.checkpoint, state)

    def _resume(self) -> None:
        state = read_checkpoint(self._job.checkpoint)
        # On another device it may have had another optimiser, whose state is of no use here.
        if state and state.get("optimiser_name") == self._optimiser_name:
            self._history = _Epochs(**state["history"])
            self._lora.set_weights(state["weights"])
            self._optimiser.load_state_dict(state["optimiser"])
            if state["scaler"]:
                self._scaler.load_state_dict(state["scaler"])
            LOGGER.info("%s resumes after epoch %d", self._job.label, len(self._history.losses) - 1)


def _loss_of(job: TrainingJob, lora: Lora) -> AnswerLoss | ClassLoss:
    version = job.version
    pull = job.recipe.pull
    on_cpu = 4 if version.classes else 1
    usual = on_cpu if job.hardware.chosen_device() == "cpu" else job.recipe.batch
    micro_batch = min(job.micro_batch or usual, job.recipe.batch)
    with loading_errors(version.source):
        if version.classes:
            return ClassLoss(lora.network, lora.tokenizer, version.classes, micro_batch, pull)
        return AnswerLoss(lora.network, load_encoding(version), micro_batch, pull)


def _answer_tokens(lessons: Sequence[Lesson]) -> int:
    return sum(len(lesson.answer) for lesson in lessons)


def _optimiser(name: Optimiser, recipe: Recipe, parameters: list[torch.Tensor]) -> Any:
    if name == "adamw":
        return torch.optim.AdamW(parameters, recipe.learning_rate, weight_decay=0)
    from bitsandbytes.optim import AdamW8bit, PagedAdamW8bit

    eight_bit = PagedAdamW8bit if parameters[0].is_cuda else AdamW8bit  # Only a GPU can page.
    return eight_bit(parameters, recipe.learning_rate, weight_decay=0)


def write_checkpoint(path: AnyPath, state: dict[str, Any]) -> None:
    tensors: dict[str, torch.Tensor] = {}
    outline = bytearray(json.dumps(_outlined(state, tensors)).encode())
    tensors[_OUTLINE] = torch.frombuffer(outline, dtype=torch.uint8)
    write_atomically(path, save(tensors))


def read_checkpoint(path: AnyPath) -> dict[str, Any] | None:
    try:
        tensors = load(path.read_bytes())
        return _filled(json.loads(tensors[_OUTLINE].numpy().tobytes()), tensors)
    except FileNotFoundError:
        return None
    except (SafetensorError, KeyError, ValueError):
        LOGGER.warning("%s is damaged, so this training starts again.", path)
        return None


def _outlined(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        name = str(len(tensors))
        tensors[name] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, dict):  # As pairs, since an optimiser's keys are numbers.
        return {"pairs": [[key, _outlined(part, tensors)] for key, part in value.items()]}
    if isinstance(value, list | tuple):
        return [_outlined(part, tensors) for part in value]
    return value


def _filled(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, list):
        return [_filled(part, tensors) for part in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    return {key: _filled(part, tensors) for key, part in value["pairs"]}
