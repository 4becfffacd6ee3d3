"""What counts as an edit to a python: model's module, and what does not."""

import sys

import pytest

from mmd3_assets.errors import InputError
from mmd3_assets.models.function_modules import function_path, load_function, module_revision


def test_a_module_follows_its_imports_and_model_files_without_being_run(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "desk").mkdir()
    rules, main = tmp_path / "desk" / "rules.py", tmp_path / "desk" / "main.py"
    rules.write_text("TEAM = 'billing'")
    main.write_text(
        "from .rules import TEAM\nWEIGHTS, LOG = 'w.onnx', 'log.txt'\nf = lambda q: TEAM"
    )
    path = function_path("desk/main.py:f")
    first = module_revision(path, [tmp_path])
    assert "desk.main" not in sys.modules
    assert load_function(path, first, [tmp_path])([]) == "billing"

    (tmp_path / "log.txt").write_text("called")
    rules.write_text("TEAM = 'billing'  # For now.")
    assert module_revision(path, [tmp_path]) == first
    rules.write_text("TEAM = 'returns'")
    second = module_revision(path, [tmp_path])
    assert load_function(path, second, [tmp_path])([]) == "returns"
    with pytest.raises(InputError, match="has changed since"):
        load_function(path, first, [tmp_path])
    (tmp_path / "w.onnx").write_text("trained")
    assert module_revision(path, [tmp_path]) not in (first, second)
