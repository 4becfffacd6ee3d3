"""Where work runs: the device of a local model, and a cluster of machines."""

from typing import Literal

from pydantic import Field

from mmd3_assets.errors import InputError
from mmd3_assets.settings.hosted import VariableName
from mmd3_assets.settings.section import Section

Device = Literal["cuda", "mps", "cpu"]
Dtype = Literal["float32", "bfloat16", "float16"]


class Hardware(Section):
    device: Literal["auto"] | Device = Field(
        "auto", description='"cuda", "mps" or "cpu"; "auto" takes the first of them that is there.'
    )
    dtype: Literal["auto"] | Dtype = Field(
        "auto",
        description='"auto" is half precision on CUDA, else "float32". It rounds no classifier.',
    )
    threads: int | None = Field(
        None, ge=1, le=1024, description="CPU threads; torch chooses unless this is set."
    )
    batch_tokens: int | None = Field(
        None, ge=1, description="Tokens in a batch; unset: 16384 on CUDA, else 4096 or more."
    )

    def chosen_device(self) -> Device:
        if self.device == "cpu":
            return "cpu"
        import torch

        present: dict[Device, bool] = {
            "cuda": torch.cuda.is_available(),
            "mps": torch.backends.mps.is_available(),
            "cpu": True,
        }
        if self.device == "auto":
            return next(device for device, is_there in present.items() if is_there)
        if not present[self.device]:
            raise InputError(
                f"The device is set to {self.device}, which torch cannot find on this machine. "
                'Set it to "auto" or "cpu".'
            )
        return self.device

    def chosen_dtype(self) -> Dtype:
        if self.dtype != "auto":
            return self.dtype
        # Half precision is slow on most CPUs, and float16 overflows in some models.
        if self.chosen_device() != "cuda":
            return "float32"
        import torch

        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"

    def for_classifier(self, saved_in: str) -> "Hardware":
        """The settings for a classifier: "auto" gives it no less precision than it was saved in."""
        is_rounded = self.dtype == "auto" and self.chosen_dtype() != saved_in
        return self.model_copy(update={"dtype": "float32"}) if is_rounded else self

    def chosen_batch_tokens(self) -> int:
        return self.batch_tokens or (16384 if self.chosen_device() == "cuda" else 4096)

    def apply_threads(self) -> None:
        if self.threads:
            import torch

            torch.set_num_threads(self.threads)


class Cluster(Section):
    enabled: bool = Field(
        default=False, description="Send every step to `mmd3 worker` processes. Needs `store`."
    )
    redis_url_env: VariableName = Field(
        default="MMD3_REDIS_URL",
        min_length=1,
        description="The environment variable that holds the queues' redis:// URL.",
    )
    postgres_url_env: VariableName = Field(
        default="MMD3_POSTGRES_URL",
        min_length=1,
        description="The environment variable that holds the instance's postgresql:// URL.",
    )
    silence_seconds: float = Field(
        default=60, ge=1, description="A step is given to another worker after this much silence."
    )
