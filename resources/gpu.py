"""The device that local models run on, as a Dagster resource."""

import dagster as dg

from mmd3_assets.settings.models import Hardware

GPU_POOL = "gpu"


class GpuResource(dg.ConfigurableResource["GpuResource"]):
    """Runs local models on CUDA, MPS or the CPU. What is left unset comes from [hardware]."""

    device: str | None = None
    dtype: str | None = None
    threads: int | None = None
    batch_tokens: int | None = None

    def hardware(self, configured: Hardware) -> Hardware:
        chosen = {
            name: getattr(self, name) for name in ("device", "dtype", "threads", "batch_tokens")
        }
        given = {name: value for name, value in chosen.items() if value is not None}
        return Hardware.model_validate(configured.model_dump() | given)
