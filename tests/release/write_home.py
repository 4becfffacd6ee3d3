"""Have a release write the small home that every later release must open.

Run `python -m tests.release.write_home COMMIT` at that commit. Its archive is never written again.
"""

import shutil
import sys
import tarfile
from pathlib import Path

import dagster as dg
import pandas as pd

from mmd3_assets import build_definitions, load_settings
from tests.commands import Project, oracle
from tests.models.local_models import save_tiny_model
from tests.release.surface import public_names, table_names
from tests.scripted_openai import ScriptedOpenAI

# Stored keys hold this path. It is removed at the end, so the local model can never answer again.
FOLDER = Path("/tmp/mmd3-release")
EXAMPLE = Path(__file__).parents[2] / "examples/support-routing"
SETTINGS = """
automation = { remote_seconds = 0 }
tuning = { epochs = 1 }
watch = [{ spec = "openai:watched-*", tasks = ["twp"], subsets = ["en-US"] }]

[audits.router]
file = "decisions.csv"
slice_source = "Model-written examples."
consent = "None is needed."
"""
TWO_SUBSETS = ("--subset", "en-US", "--subset", "en-IN")
# Each names its model as the home does, so a later release can repeat it with nothing to ask.
RUNS = {
    "local": ("--model", "local", "--subset", "en-US", "--subset", "en-MV", "--limit", "4"),
    "tuned": ("--model", "local", "--subset", "en-US", "--tune", "--limit", "4"),
    "embedding": ("--model", "embedding"),
    "hosted": ("--model", "hosted", *TWO_SUBSETS),
    "paper": ("--model", "hosted", *TWO_SUBSETS, "--protocol", "paper"),
}
TABLES = (
    *("games", "items", "stats", "edits", "feature_rates", "candidates", "questions"),
    *("predictions", "metrics", "gaps", "confounds", "feature_effects", "tuning_effects"),
    *("seed_spread", "gate", "errors", "checks"),
)
AUDIT_TABLES = ("rates", "gaps", "slices", "agreement")


def definitions_of(project):
    return build_definitions(load_settings(project.folder / "mmd3.toml", home=project.home))


def look_at_watches(project):
    repository = definitions_of(project).get_repository_def()
    with dg.build_sensor_context(
        instance=dg.DagsterInstance.ephemeral(),
        repository_def=repository,
        resources=repository.get_top_level_resources(),
    ) as context:
        return repository.get_sensor_def("mmd3_watch").evaluate_tick(context).skip_message


def run_audit(project):
    """The audit's tables, with every vote that the home keeps."""
    job = definitions_of(project).resolve_implicit_global_asset_job_def()
    job.execute_in_process(asset_selection=[dg.AssetKey(["mmd3", "audits", "router"])])
    folder = project.home / "store/files/audits/router"
    return {name: pd.read_csv(folder / f"{name}.csv") for name in AUDIT_TABLES}


def _evaluate(project, server):
    project("build", "--corpus", "sample")
    knowing = oracle(project.table("items"))
    server.script = lambda call: knowing(call) if len(call.text) % 3 else "A guess"
    specs = {
        "local": f"hf:{save_tiny_model(FOLDER / 'tiny', hidden_size=64)}",
        "embedding": "embed:sentence-transformers/all-MiniLM-L6-v2",
        "hosted": "openai:chat",
    }
    for name, spec in specs.items():
        project("models", "add", spec, "--name", name)
    for flags in RUNS.values():
        project("run", *flags)
    project("import", project.answers({"en-US": 20, "en-IN": 9}), "--model", "imported")
    project("errors", "sheet", "--model", "hosted", "--output", "errors.csv")
    sheet = pd.read_csv(FOLDER / "errors.csv").assign(label="AD", reviewer="model-written-1")
    sheet.to_csv(FOLDER / "errors.csv", index=False)
    project("errors", "import", "errors.csv")


def _sign_off(project):
    """The sample cannot be signed off, so this takes a second corpus."""
    games = [
        (f"{variety}{n}x", variety, "Kite", f"Describer: Clue {n}.\nGuesser: Kite")
        for variety in ("en-GB", "en-KE")
        for n in range(60)
    ]
    columns = ["id", "variety", "target", "conversation"]
    pd.DataFrame(games, columns=columns).to_csv(FOLDER / "games.csv", index=False)
    project("build", "--corpus", "games.csv")
    project("import", project.answers({"en-GB": 33, "en-KE": 30}), "--model", "signed")
    project("gate", expect=4)
    terms = ("--by", "The release tests", "--reason", "A fixture.", "--expires", "2999-12-31")
    project("sign-off", "--model", "signed", *terms)


def write_home(commit):
    project, expected = Project(FOLDER), FOLDER / "expected"
    expected.mkdir(parents=True)
    for name in ("decisions.csv", "reviews.csv"):
        shutil.copy(EXAMPLE / name, FOLDER)
    with ScriptedOpenAI() as server:
        settings = f'{SETTINGS}[endpoints.default]\nbase_url = "{server.url}"\n'
        project.settings(settings.replace("slice_source", 'reviews = "reviews.csv"\nslice_source'))
        _evaluate(project, server)
        server.models = [{"id": "watched-1", "created": 1}]
        look_at_watches(project)
    audit = run_audit(project)
    project.settings(settings)  # From here on, only the home has the votes.
    for name, flags in RUNS.items():
        (expected / f"{name}.txt").write_text(project("run", *flags).out)
    tables = {name: project.table(name) for name in TABLES}
    tables |= {f"audit_{name}": table for name, table in audit.items()}
    for name, table in tables.items():
        table.to_parquet(expected / f"{name}.parquet")
    (expected / "models.csv").write_bytes(project("models", "list", "--format", "csv").data)
    _sign_off(project)
    (expected / "signed.txt").write_text(project("gate").out)

    target = Path(__file__).with_name(commit)
    names = sorted({*public_names(FOLDER / "surface"), *table_names(tables)})
    target.with_suffix(".txt").write_text("\n".join(names) + "\n")
    with tarfile.open(target.with_suffix(".tar.xz"), "w:xz") as archive:
        for name in (".mmd3/store", "expected", "mmd3.toml", "decisions.csv"):
            archive.add(FOLDER / name, name)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    write_home(sys.argv[1])
