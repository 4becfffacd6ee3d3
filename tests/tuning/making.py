"""Small trainings on invented games."""

from mmd3_assets.settings.models import Recipe
from mmd3_assets.tasks.task import TASKS
from mmd3_assets.tuning.adapters import TrainingData
from tests.models.local_models import CANDIDATES, CLUES, CPU, GAMES


def examples_for(version, task="twp", answers=tuple(CLUES)):
    requests = (TASKS[task].request(version, game, CANDIDATES) for game in GAMES)
    return list(zip(requests, answers, strict=False))


def job_for(version, folder, data=None, *, micro_batch=None, **recipe):
    from mmd3_assets.tuning.training import TrainingJob

    recipe = Recipe(**{"epochs": 3, "batch": 4, "learning_rate": 5e-3} | recipe)
    data = data or TrainingData(examples_for(version))
    return TrainingJob(version, recipe, data, CPU, folder / "checkpoint.safetensors", micro_batch)


def weights_of(files):
    import torch
    from safetensors.torch import load

    tensors = load(files["adapter_model.safetensors"])
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])
