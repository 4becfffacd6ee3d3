import sys

import pytest

from tests.corpora.labelled.speakers import set_up


@pytest.fixture
def desk(project, monkeypatch):
    """A working folder with a test set that has no variety, and a model as a function."""
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.delitem(sys.modules, "router", raising=False)
    return set_up(project)
