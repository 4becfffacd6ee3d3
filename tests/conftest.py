import gc
import os
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
from hypothesis import settings

from mmd3_assets.errors import InputError
from mmd3_assets.models.revisions import model_folder, resolve_revision
from mmd3_assets.storage import Store
from tests.commands import Project
from tests.direct_engine import without_dagster
from tests.quick_sqlite import quicken_sqlite

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
ABOUT_DAGSTER = ("automation", "cluster", "defs")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # With torch loaded, each full collection is slow.
quicken_sqlite()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A hook and no fixture, so that it also covers the fixtures of a module."""
    folder = item.path.relative_to(Path(__file__).parent).parts[0]
    is_about_dagster = folder in ABOUT_DAGSTER or item.get_closest_marker("dagster")
    with nullcontext() if is_about_dagster else without_dagster():
        return (yield)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds the real corpora, as docs/architecture.md lists them."""
    folder = os.environ.get("MMD3_REAL_DATA")
    if not folder:
        pytest.skip("MMD3_REAL_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def small_chat_model():
    """The smaller one, unless a mirror of the hub lacks it."""
    with suppress(InputError):
        model_folder(SMALLEST, resolve_revision(SMALLEST))
        return SMALLEST
    return "HuggingFaceTB/SmolLM2-360M-Instruct"


@pytest.fixture
def smallest_chat_model(small_chat_model):
    if small_chat_model != SMALLEST:
        pytest.skip(f"The hub lacks {SMALLEST}, and a larger model takes minutes here")
    return SMALLEST


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    """A developer's own home, corpus or key must never be what a test uses."""
    for name in ("HOME", "CORPUS", "STORE", "SETTINGS"):
        monkeypatch.delenv(f"MMD3_{name}", raising=False)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "DAGSTER_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    """An empty working folder."""
    return Project(tmp_path)


@pytest.fixture(scope="session")
def _built_sample(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sample"))
    with without_dagster():
        project("--home", project.home, "build", "--corpus", "sample")
    return project


@pytest.fixture
def sample(_built_sample, tmp_path):
    """A working folder whose home has the sample's data assets."""
    shutil.copytree(_built_sample.home, tmp_path / ".mmd3")
    return Project(tmp_path)


def pytest_collection_modifyitems(items):
    """The longest files start first, so that none is left to run alone at the end."""
    longest = ("test_ui.py", "test_suites.py", "test_guides.py")
    longest += ("test_training.py", "test_damage.py", "test_commands.py", "test_daemon.py")
    items.sort(key=lambda item: item.path.name not in longest)
