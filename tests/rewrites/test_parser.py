import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.rewrites.parser import FOLDER_VARIABLE, model_folder


def test_a_chosen_folder_may_be_the_models_package(tmp_path, monkeypatch):
    (tmp_path / "pipeline").mkdir()
    (tmp_path / "pipeline" / "config.cfg").touch()
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    assert model_folder() == tmp_path / "pipeline"


def test_a_chosen_folder_without_a_model_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match="holds no spaCy model"):
        model_folder()
