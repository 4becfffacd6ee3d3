import re

import pytest

from mmd3_assets import InputError, Settings, load_settings
from mmd3_assets.settings.section import tables
from mmd3_assets.settings_file import reloaded


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "mmd3.toml"


def test_none_is_needed(file):
    assert load_settings().home == file.parent / ".mmd3"


def test_flags_win_over_the_environment_which_wins_over_the_file(file, monkeypatch):
    file.write_text('home = "from-file"')
    assert load_settings().home.name == "from-file"
    monkeypatch.setenv("MMD3_HOME", "from-environment")
    assert load_settings().home.name == "from-environment"
    assert load_settings(home="from-flag").home.name == "from-flag"


def test_paths_are_relative_to_the_file(file):
    (file.parent / "team/games").mkdir(parents=True)
    other = file.parent / "team/settings.toml"
    other.write_text('corpus = "games"\n[[models]]\nspec = "hf:./model"')
    settings = load_settings(other)
    assert settings.corpus == str(other.parent / "games")
    assert settings.models[0].spec == f"hf:{other.parent / 'model'}"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(file, encoding):
    file.write_bytes("[gate]\r\nmargin = 0.05\r\n".encode(encoding))
    assert load_settings().gate.margin == 0.05


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[models]]\nspec = "openai:x"\nsubsets = []', r"here; it belongs under \[\[watch\]\]"),
        ('[[models]]\nspec = "openai:x"\nsubset = []', r"mean subsets, under \[\[watch\]\]"),
        ("\n[gate]\nmargn = 0.1", r"line 3: gate.margn: .*did you mean margin\?"),
        ("[gate]\n# margin = 0.1\nmargin = 10", "line 3: gate.margin: input should be less than 1"),
        ("[gate\n", r"not valid TOML.*line 1"),
        ('[[models]]\nname = "x"', "models.spec: field required"),
        ('\n[gate]\ntasks = ["twq"]', "line 3: gate.tasks: there is no task 'twq'. Choose from"),
        ('[gate]\nmetric = "acuracy"', "line 2: gate.metric: there is no metric 'acuracy'"),
        ('[[watch]]\nspec = "openai:x"\ntasks = ["x"]', "line 3: watch.tasks: there is no task"),
        (
            '[[models]]\nspec = "openai:x"\n[models.templates]\ntwq = "a.j2"',
            "line 4: models.templates.twq: there is no task 'twq'",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(file, text, message):
    file.write_text(text)
    with pytest.raises(InputError, match=f"mmd3.toml.*{message}"):
        load_settings()


def test_a_file_in_another_encoding_is_refused_with_its_line(file):
    file.write_bytes("[audit]\nconsent = 'déclaré'".encode("cp1252"))
    with pytest.raises(InputError, match="line 2: not UTF-8"):
        load_settings()


def test_a_pasted_key_is_not_repeated(file):
    file.write_text('[endpoints.a]\napi_key_env = "sk-pasted-by-mistake"')
    with pytest.raises(InputError) as refusal:
        load_settings()
    assert "sk-pasted" not in str(refusal.value)


def test_reloading_sees_an_edit_and_keeps_the_flags(file):
    settings = load_settings(home="chosen")
    file.write_text("[data]\nseed = 7")
    assert (reloaded(settings).data.seed, reloaded(settings).home.name) == (7, "chosen")


def test_every_setting_is_described():
    fields = (item for _, _, plain in tables(Settings) for item in plain.items())
    assert [name for name, field in fields if not field.description] == []


def test_init_shows_the_true_defaults_and_replaces_nothing(project, file):
    project("init")
    defaults = load_settings().model_dump()
    wanted, lines = True, []
    for line in file.read_text().splitlines()[3:]:
        if line.startswith("# ["):
            wanted = not re.search(r"NAME|\[(models|watch)", line)  # These have no defaults.
        if wanted and "= ..." not in line:
            lines.append(re.sub("^# ", "", line))
    file.write_text("\n".join(lines))
    assert "\nmargin = 0.1" in file.read_text()
    assert load_settings().model_dump() == defaults
    assert "already exists" in project("init", expect=2).err


def test_a_declared_audit_inherits_the_policy_but_not_how_a_file_is_read(file):
    shared = 'audit = { no_text = true, margin = 0.02, consent = "Terms.", reference = "en-GB" }'
    file.write_text(f'{shared}\naudits.router = {{ file = "a.csv", consent = "A form." }}')
    audit = load_settings().audits["router"]
    assert (audit.no_text, audit.margin, audit.consent) == (True, 0.02, "A form.")
    assert audit.reference != "en-GB"
