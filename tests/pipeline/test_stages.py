"""What is made again when something changes, and what may not be used."""

import dagster as dg
import pandas as pd
import pytest

from mmd3_assets import load_settings
from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.corpora.taboo import games
from mmd3_assets.defs.assets import asset_definitions
from mmd3_assets.defs.runtime.instance import open_instance
from tests.commands import NO_REWRITES
from tests.corpora.taboo.builders import raw_tables, write_locale


@pytest.fixture
def corpus(project):
    project.settings(NO_REWRITES)
    for locale in ("en_us", "en_in"):
        folder = write_locale(project.folder / "games", locale)
    return folder


@pytest.fixture
def leaking(monkeypatch):
    """Masking sets a leak aside, so only a fault in it can reach the check."""
    mask_games = games.mask_games

    def leaky(won, subset, embed):
        verdicts, items = mask_games(won, subset, embed)
        if subset == "en-IN":
            items.loc[0, "text"] = f"Describer: A {items.loc[0, 'target']}.\nGuesser: [MASK]"
        return verdicts, items

    monkeypatch.setattr(games, "mask_games", leaky)


def written(project):
    manifests = (project.home / "store/tables").rglob("manifest.json")
    return {"/".join(path.parts[-3:-1]): path.stat().st_mtime_ns for path in manifests}


def test_a_changed_file_remakes_only_what_depends_on_it(project, corpus):
    project("build", "--corpus", corpus)
    before = written(project)
    assert "Making" not in project("build").err
    write_locale(corpus, "en_in", raw_tables(matches=9))
    project("build")
    changed = {table for table, time in written(project).items() if time != before[table]}
    assert {"raw_md3/en-IN", "splits/en-IN", "questions/twp.en-IN"} <= changed
    assert not [table for table in changed if "en-US" in table]


def test_a_resaved_file_changes_nothing_further(project, corpus):
    project("build", "--corpus", corpus)
    before = written(project)
    write_locale(corpus, "en_in", delimiter=";", encoding="utf-8-sig", line_end="\r\n")
    project("build")
    assert {t for t, time in written(project).items() if time != before[t]} == {"raw_md3/en-IN"}


def test_a_damaged_table_is_made_again(project, corpus):
    items = project.table("items", "--corpus", corpus)
    for path in (project.home / "store/tables").glob("*/splits/*/*.parquet"):
        path.write_bytes(path.read_bytes()[:100])
    pd.testing.assert_frame_equal(project.table("items"), items)


def test_results_stay_readable_when_the_files_are_gone(project, corpus):
    items = project.table("items", "--corpus", corpus)
    corpus.rename(project.folder / "moved")
    assert "is gone" in project("build").err
    pd.testing.assert_frame_equal(project.table("items"), items)


@pytest.mark.dagster
@pytest.mark.slow
def test_data_that_fails_a_check_is_used_by_no_later_run(project, corpus, request):
    project("build", "--corpus", corpus)
    request.getfixturevalue("leaking")
    write_locale(corpus, "en_in", raw_tables(matches=9))
    for _attempt in range(2):
        message = project("build", expect=1).err
        assert "target_hidden" in message
        assert "m0x_r02_s0_p000" in message

    settings = load_settings(project.folder / "mmd3.toml", home=project.home)
    chosen = resolve_corpus(str(corpus))
    job = asset_definitions(settings, [chosen]).resolve_implicit_global_asset_job_def()
    with open_instance(settings) as instance:
        later = job.execute_in_process(
            instance=instance,
            asset_selection=[dg.AssetKey(["mmd3", chosen.name, "questions"])],
            partition_key="twp.en-IN",
            raise_on_error=False,
        )
        check = dg.AssetCheckKey(
            dg.AssetKey(["mmd3", chosen.name, "masked_games"]), "target_hidden"
        )
        history = instance.event_log_storage.get_asset_check_execution_history(check, limit=10)
    (failure,) = later.get_step_failure_events()
    assert "target_hidden" in failure.step_failure_data.user_failure_data.description
    latest = {r.partition: r.status.value for r in reversed(history)}
    assert latest == {"en-US": "SUCCEEDED", "en-IN": "FAILED", None: "FAILED"}


def test_a_thin_slice_warns_and_goes_on(project, corpus):
    write_locale(corpus, "en_ng", raw_tables(matches=2))
    assert "Warning: en-NG slice_support" in project("build", "--corpus", corpus).err
