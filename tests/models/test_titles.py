from mmd3_assets.models.registry import Registry, tuned_name
from mmd3_assets.models.titles import titles_of, tuning_note
from mmd3_assets.models.version import ModelProtocol, ModelVersion
from mmd3_assets.settings.models import Recipe

PARITY = Recipe(preset="parity")


def add(store, name="", revision="a", source="org/Tiny", **protocol):
    version = ModelVersion(
        name=name,
        family="",
        kind="hf",
        source=source,
        revision=revision,
        protocol=ModelProtocol(**protocol),
    )
    return Registry(store).add(version)


def titles(store):
    return list(titles_of(Registry(store).all().values()).values())


def test_a_model_with_no_name_is_shown_as_typed_with_only_what_tells_it_apart(store):
    add(store)
    add(store, tuning=PARITY)
    assert titles(store) == ["hf:org/Tiny", "hf:org/Tiny, tuned"]
    add(store, revision="b")
    add(store, prompt="primed")
    add(store, "mine", revision="c")
    assert titles(store) == [
        "hf:org/Tiny, zero-shot, version 1",
        "hf:org/Tiny, tuned",
        "hf:org/Tiny, zero-shot, version 2",
        "hf:org/Tiny, primed",
        "mine",
    ]


def test_a_folder_is_shown_from_where_the_command_runs(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add(store, source=str(tmp_path / "runs" / "final"))
    assert titles(store) == ["hf:./runs/final"]
    assert Registry(store).find("hf:./runs/final").source == str(tmp_path / "runs" / "final")


def test_an_adapter_is_named_even_where_its_base_is_not_there(store):
    version = add(store).model_copy(update={"name": "", "adapter": "/a/mine", "revision": "b"})
    adapted = Registry(store).add(version)
    assert list(titles_of([adapted]).values()) == ["hf:org/Tiny, adapter mine"]


def test_a_tuned_version_follows_its_users_name_and_is_explained(store):
    assert tuned_name(add(store, revision="b")) == ""
    tuned = add(store, tuned_name(add(store, "mine")), tuning=PARITY)
    assert tuned.name == "mine-tuned"
    assert Registry(store).find("mine").name == "mine"
    add(store, "other", source="org/Other")
    later = add(store, "other-tuned", source="org/Other", tuning=PARITY)
    assert Registry(store).find("other-zero-shot") == later
    assert "mine with one adapter" in tuning_note(tuned, Registry(store).all().values())
