"""Asset keys and partitions are promised to later releases."""

from types import SimpleNamespace

import dagster as dg
import pytest
from dagster._core.definitions.partitions.context import partition_loading_context

import mmd3_assets
from mmd3_assets import InputError, Settings, build_definitions
from mmd3_assets.corpora.catalogue import resolve_corpus
from mmd3_assets.defs.columns import COLUMNS
from mmd3_assets.defs.partitions import runs_of
from mmd3_assets.defs.runtime.op_context import with_resources
from mmd3_assets.defs.tags import option_tags, options_of
from mmd3_assets.pipeline.plan import PREDICTIONS, Step
from mmd3_assets.pipeline.workspace import Scope, StepOptions, Workspace
from mmd3_assets.storage.store import Store
from tests.direct_engine import without_dagster

GRAPH = {
    "raw_md3": [],
    "won_games": ["raw_md3"],
    "masked_games": ["won_games"],
    "rewritten_games": ["masked_games"],
    "splits": ["masked_games", "rewritten_games"],
    "stats": ["splits"],
    "feature_rates": ["splits"],
    "candidates": ["splits"],
    "order": ["splits"],
    "questions": ["candidates", "splits"],
    "predictions": ["order", "questions"],
    "adapters": ["questions", "splits"],
    "tuned_predictions": ["adapters", "order", "questions"],
    "scores": ["predictions", "questions", "splits", "tuned_predictions"],
    "metrics": ["scores", "splits"],
    "gaps": ["rewritten_games", "scores", "splits"],
    "gate": ["scores", "splits"],
    "error_analysis": ["scores", "splits"],
    "report": [
        *("adapters", "error_analysis", "feature_rates", "gaps", "gate", "masked_games"),
        *("metrics", "rewritten_games", "scores", "splits", "stats"),
    ],
}


def graph_of(tmp_path, **settings):
    definitions = build_definitions(Settings(home=tmp_path, **settings))
    dg.Definitions.validate_loadable(definitions)
    return {
        node.key.to_user_string(): node for node in definitions.resolve_asset_graph().asset_nodes
    }


def test_the_graph(tmp_path):
    nodes = graph_of(tmp_path, corpus="md3")
    parents = {key: sorted(p.path[-1] for p in node.parent_keys) for key, node in nodes.items()}
    assert parents == {f"mmd3/md3/{name}": after for name, after in GRAPH.items()}
    assert all(node.description for node in nodes.values())


def test_the_published_corpus_starts_masked_and_keeps_its_own_rewrites(tmp_path):
    nodes = graph_of(tmp_path, corpus="published")
    assert {"mmd3/published/raw_md3", "mmd3/published/rewritten_games"}.isdisjoint(nodes)
    assert len(nodes["mmd3/published/masked_games"].partitions_def.get_partition_keys()) == 5


def test_a_declared_rewrite_is_a_partition(tmp_path):
    nodes = graph_of(tmp_path, rewrites={"en-US-plain": {"source": "en-US", "normalise": True}})
    assert "tws.en-US-plain" in nodes["mmd3/sample/questions"].partitions_def.get_partition_keys()


def test_a_range_never_takes_a_cell_that_was_not_wanted(store):
    cells = [("m", "tws.en-US"), ("m", "twp.en-US"), ("m", "twp.en-IN"), ("n", "twp.en-NG")]
    step = Step(Workspace(Settings(), store, resolve_corpus("sample")), (PREDICTIONS,), cells)
    assert [run.partitions for run in runs_of(step)] == [cells[1:3], cells[:1], cells[3:]]


def test_tags_carry_the_options_of_a_step():
    step_options = StepOptions(Scope("all", 5), test_on=("en-US", "en-IN"), command="one")
    assert options_of(option_tags(step_options), "run") == step_options
    with pytest.raises(InputError, match="mmd3/limit"):
        options_of({"mmd3/limit": "few"}, "run")


def test_a_hosts_resources_override_the_settings():
    assert all(getattr(mmd3_assets, name) for name in mmd3_assets.__all__)
    settings = Settings(
        hardware={"threads": 3},
        endpoints={"default": {"base_url": "http://a.test/v1", "api_key_env": "KEY_OF_A"}},
    )
    resources = SimpleNamespace(
        mmd3_gpu=mmd3_assets.GpuResource(device="cpu"),
        mmd3_openai=mmd3_assets.OpenAIResource(base_url="http://b.test/v1"),
    )
    used = with_resources(settings, resources)
    assert (used.hardware.device, used.hardware.threads) == ("cpu", 3)
    endpoint = used.endpoints["default"]
    assert (endpoint.base_url, endpoint.api_key_env) == ("http://b.test/v1", "")


@pytest.mark.slow
def test_each_partition_depends_on_what_its_table_was_made_from(sample):
    with without_dagster():
        sample("import", sample.answers({"en-US": 9, "en-IN": 9}), "--model", "m")
    graph = build_definitions(Settings(home=sample.home)).resolve_asset_graph()
    instance = dg.DagsterInstance.ephemeral()
    instance.add_dynamic_partitions("mmd3_models", ["m"])
    manifests = list(Store(sample.home / "store").tables.under(("sample",)))
    assert {manifest.key[1] for manifest in manifests} >= {"rewritten_games", "report"}
    for manifest in (m for m in manifests if m.key[1] != "imported_answers"):
        key, partition = dg.AssetKey(["mmd3", *manifest.key[:2]]), "|".join(manifest.key[2:])
        with partition_loading_context(dynamic_partitions_store=instance):
            parents = graph.get_parents_partitions(key, partition or None).parent_partitions
        shown = {
            (p.asset_key.path[-1], *filter(None, (p.partition_key or "").split("|")))
            for p in parents
        }
        read = {
            tuple(table) for table in manifest.info["sources"] if table[0] != "imported_answers"
        }
        assert read <= shown, manifest.key
        # These read less at times, and a rewrite's split shows its source too.
        if manifest.key[1] not in ("splits", "questions", "scores", "report"):
            assert read == shown - {("order",)}, manifest.key  # Only a limit reads the order.
        assert set(manifest.info["columns"]) <= {*COLUMNS, *resolve_corpus("sample").columns}, (
            manifest.key
        )


def test_a_backfill_of_everything_reaches_the_rewrites_by_any_path(tmp_path):
    nodes = graph_of(tmp_path, corpus="md3")
    games, splits = nodes["mmd3/md3/masked_games"], nodes["mmd3/md3/splits"]
    reached = splits.partition_mappings[games.key].get_downstream_partitions_for_partitions(
        games.partitions_def.subset_with_all_partitions(),
        games.partitions_def,
        splits.partitions_def,
    )
    assert set(reached.get_partition_keys()) == {"en-US", "en-IN", "en-NG", "en-MV", "en-TR"}
