import pytest

from mmd3_assets import InputError, Settings
from mmd3_assets.models.registry import Registry, partition_key
from mmd3_assets.models.version import ModelVersion
from mmd3_assets.pipeline.models import select_models
from mmd3_assets.pipeline.options import RunOptions


@pytest.fixture
def checkpoint(tmp_path):
    folder = tmp_path / "My Model"
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_text("first")
    return folder


@pytest.fixture
def add(store):
    def add(*specs, settings=None, **flags):
        chosen = select_models(specs, RunOptions(**flags), Settings(**settings or {}), store)
        return [Registry(store).add(version) for version in chosen]

    return add


def test_a_name_never_changes_between_releases(add):
    assert add("openai:Acme/chat-4.1")[0].name == "chat-4.1-zero-shot-286966"


def test_a_revision_or_a_protocol_makes_another_model_of_the_family(add, checkpoint):
    spec = f"hf:{checkpoint}"
    versions = [*add(spec), *add(spec, prompt="zero-shot"), *add(spec, quantisation="nf4")]
    assert add(spec) == versions[:1]
    (checkpoint / "model.safetensors").write_text("second")
    versions += add(spec)
    assert len({version.name for version in versions}) == 4
    assert {version.family for version in versions} == {"my-model"}


def test_one_name_at_two_addresses_is_two_models(add, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    first = add("openai:chat")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:2/v1")
    assert add("openai:chat")[0].name != first[0].name


def test_without_a_spec_each_familys_newest_version_runs(add, checkpoint):
    add(f"hf:{checkpoint}", name="mine")
    (checkpoint / "model.safetensors").write_text("second")
    newer, hosted = *add(f"hf:{checkpoint}", name="mine"), *add("openai:chat")
    assert newer.name.startswith("mine-")
    assert add() == [newer, hosted]


def test_a_declared_model_carries_its_settings(add):
    declared = {"spec": "openai:chat", "name": "support", "request": {"system": "Be brief."}}
    for text in ("support", "openai:chat"):
        (version,) = add(text, settings={"models": [declared]})
        assert (version.name, version.protocol.request.system) == ("support", "Be brief.")


@pytest.mark.parametrize("spec", ["gpt-4", "hf:", "llama:7b", "hf:./nowhere"])
def test_what_is_no_model_is_refused(add, spec):
    with pytest.raises(InputError, match=r"hf:ID|not a folder"):
        add(spec)


def test_an_ambiguous_name_lists_the_choices(add, store):
    names = [add("openai:chat", prompt=prompt)[0].name for prompt in ("primed", "zero-shot")]
    assert Registry(store).find("chat-primed").name == names[0]
    with pytest.raises(InputError, match=", ".join(names)):
        Registry(store).find("chat")


def test_an_import_cannot_take_a_models_name(add, store):
    add("openai:chat", name="mine")
    with pytest.raises(InputError, match="already the name of openai:chat"):
        Registry(store).add(ModelVersion(name="mine", family="", kind="import", source="mine"))


@pytest.mark.parametrize("name", ["a|b", "GPT-4 (paper)", "../up", "a...b", "模型"])
def test_any_name_has_a_safe_partition_key(name):
    key = partition_key(name)
    assert key == partition_key(key) != partition_key(name + "!")
    assert not set(key) & set("|/ (")


def test_a_retrained_folder_is_what_its_name_and_a_bare_run_mean(add, store, checkpoint):
    (first,) = add(f"hf:{checkpoint}", name="prod")
    (checkpoint / "model.safetensors").write_text("second")
    (second,) = add()
    assert second.revision != first.revision
    assert (Registry(store).newest("prod"), Registry(store).find("prod")) == (second, first)


def test_a_removed_models_name_is_not_given_to_another(add, store):
    add("openai:a", name="mine")
    Registry(store).remove("mine")
    assert add("openai:b", name="mine")[0].name != "mine"
    assert add("openai:a", name="mine")[0].name == "mine"


def test_namesakes_from_two_sources_stay_apart(add):
    assert len({version.family for version in add("openai:a/final", "openai:b/final")}) == 2
    assert len(add("openai:c", "openai:d", name="same")) == 2


@pytest.mark.parametrize("text", ["v1", ""])
def test_part_of_a_word_names_no_model(add, store, text):
    add("openai:chat", name="v10")
    with pytest.raises(InputError, match="no model"):
        Registry(store).find(text)
