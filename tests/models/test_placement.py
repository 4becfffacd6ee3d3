import pytest

from mmd3_assets.models.local.placement import device_maps, first_that_loads, weight_bytes


@pytest.mark.parametrize(
    ("weights", "free", "maps"),
    [
        (16, [80, 80], ["cuda:0", "auto"]),
        (16, [10, 40, 24], ["cuda:1", "auto"]),
        (22, [24, 24], ["auto"]),  # It would leave no room to answer.
        (16, [80], ["auto"]),
    ],
)
def test_a_model_that_fits_one_gpu_is_tried_there_first(weights, free, maps):
    assert device_maps(weights, free) == maps


@pytest.mark.parametrize(("fits", "used"), [(True, "cuda:0"), (False, "auto")])
def test_it_is_spread_only_if_that_fails(fits, used):
    import torch

    def load(device_map):
        if device_map != "auto" and not fits:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return device_map

    assert first_that_loads(load, ["cuda:0", "auto"]) == used


def test_weights_are_sized_as_they_will_be_loaded(tmp_path):
    import torch
    from safetensors.torch import save_file

    tensors = {"plain": torch.zeros(10, 10), "packed": torch.zeros(5, dtype=torch.int32)}
    save_file(tensors, tmp_path / "model-00001-of-00001.safetensors")
    assert weight_bytes(tmp_path, 2) == 100 * 2 + 5 * 4
