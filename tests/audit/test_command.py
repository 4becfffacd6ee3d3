import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from openpyxl import Workbook
from typer.testing import CliRunner

from mmd3_assets.cli.audit import audit
from mmd3_assets.errors import InputError
from tests.audit.generated import binary, counted, random_decisions, votes

EXAMPLE = Path(__file__).parents[2] / "examples/support-routing"
RECORDED = ("--slice-source", "profile", "--consent", "terms")
DECISIONS = random_decisions(200, labels=("true", "false"), slices=("en-US", "NA"))
DECISIONS["text"] = '=HYPERLINK("x") secret; café, ' + DECISIONS["id"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MMD3_SETTINGS", raising=False)
    DECISIONS.to_csv("decisions.csv", index=False)


def run(*options, file="decisions.csv", output="out"):
    app = typer.Typer()
    app.command()(audit)
    return CliRunner().invoke(app, [file, "--output", output, *options], catch_exceptions=False)


def read(name):
    return pd.read_csv(f"out/{name}", dtype=str, keep_default_na=False)


def test_the_folder_has_the_promised_files_and_columns():
    assert run().exit_code == 0
    promised = {
        "rates.csv": "audit_slice label metric count n value low high supported",
        "gaps.csv": "audit_slice reference label metric gap low high verdict",
        "agreement.csv": "audit_slice items raw_agreement alpha unresolved",
    }
    for name, columns in promised.items():
        assert Path("out", name).read_text().startswith(columns.replace(" ", ",") + ",")
    assert {"report.html", "review_queue.csv"} < {path.name for path in Path("out").iterdir()}
    assert sorted(path.name for path in Path().iterdir()) == ["decisions.csv", "out"]


def save_messy_csv(path):
    messy = DECISIONS.replace({"predicted": {"true": "TRUE ", "false": "No"}})
    messy = messy.replace({"reviewed": {"true": "1", "false": " false"}})
    lines = messy.to_csv(sep=";", decimal=",", index=False).splitlines()
    text = "\r\n".join(["Export of May;;", "", *lines[:9], ";;;;;", *lines[9:]])
    path.write_text(text, "utf-8-sig", newline="")


def save_workbook(path):
    book = Workbook()
    typed = DECISIONS.assign(predicted=DECISIONS["predicted"] == "true", text=DECISIONS["id"])
    for cells in (["Export of May"], [], list(typed.columns), *typed.to_numpy().tolist()):
        book.active.append(cells)
    book.save(path)


SAVERS = {
    "messy.csv": save_messy_csv,
    "d.tsv": lambda path: DECISIONS.to_csv(path, sep="\t", index=False),
    "d.xlsx": save_workbook,
    "d.jsonl": lambda path: DECISIONS.to_json(path, orient="records", lines=True),
    "d.parquet": lambda path: DECISIONS.astype({"audit_slice": "category"}).to_parquet(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_tables(name):
    SAVERS[name](Path(name))
    run()
    run(file=name, output="other")
    for table in ("rates.csv", "gaps.csv", "thresholds.csv"):
        assert Path("other", table).read_text() == Path("out", table).read_text()


@pytest.mark.parametrize(
    ("missed", "options", "code"),
    [(0.1, ("--gate", *RECORDED), 0), (0.3, ("--gate",), 3), (0.1, ("--gate",), 4), (0.3, (), 0)],
)
def test_the_gate_sets_the_exit_code(missed, options, code):
    counted({"en-US": binary(), "en-IN": binary(missed=missed)}).to_csv("decisions.csv")
    assert run(*options).exit_code == code


def test_flags_win_over_the_settings_file():
    DECISIONS.rename(columns={"audit_slice": "locale", "reviewed": "gold"}).to_csv("decisions.csv")
    Path("mmd3.toml").write_text(
        '[audit]\nmargin = 0.2\nreference = "en-US"\ncolumns = { audit_slice = "locale" }\n'
        "support = { clusters = 3 }"
    )
    run("--reviewed-column", "gold", "--reference", "NA", "--min-support", "5")
    policy = json.loads(Path("out/audit.json").read_text())["policy"]
    assert (policy["margin"], policy["reference"]) == (0.2, "NA")
    assert policy["support"] == {"items": 5, "clusters": 3}


def test_text_that_starts_with_an_equals_sign_stays_text():
    DECISIONS.replace({"audit_slice": {"NA": "=1+1"}}).to_csv("decisions.csv")
    run()
    assert read("review_queue.csv")["text"].str.startswith("'=HYPERLINK").all()
    for path in Path("out").glob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not any(cell.startswith("=") for cell in cells)


def test_a_filled_in_queue_adds_to_earlier_votes_and_is_never_destroyed():
    first = votes("d0 ann true v1", "d0 bo false v1").rename(columns={"reviewer": "annotator"})
    first.to_csv("reviews.csv", index=False)
    run("--reviews", "reviews.csv", "--reviewer-column", "annotator")
    queue = read("review_queue.csv")
    assert queue["reason"][:2].tolist() == ["disputed", "uncertain"]
    queue.loc[0, ["label", "adjudicated"]] = ["TRUE", "yes"]
    queue.loc[1, "label"] = queue.loc[1, "reviewed"]
    queue.to_csv("out/review_queue.csv", index=False, sep=";")
    filled = Path("out/review_queue.csv").read_bytes()

    assert "had been edited" in run().stderr
    (copy,) = Path("out").glob("review_queue.edited-*.csv")
    assert copy.read_bytes() == filled

    importing = ("--reviews", str(copy), "--reviewer", "cy", "--reviewer-column", "annotator")
    assert "2 new, and 2 kept" in run(*importing).stderr
    kept = Path("out/kept_votes.csv").read_bytes()
    assert "0 new, and 4 kept" in run(*importing, "--reviews", "reviews.csv").stderr
    assert Path("out/kept_votes.csv").read_bytes() == kept
    assert read("kept_votes.csv")["reviewer"].tolist() == ["ann", "bo", "cy", "cy"]
    assert set(read("agreement.csv")["unresolved"]) == {"0"}
    assert read("review_queue.csv")["id"].isin(queue["id"][:2]).sum() == 0
    assert len(list(Path("out").glob("review_queue.edited-*.csv"))) == 1


def test_a_plain_vote_on_a_dispute_is_told_how_to_settle_it():
    votes("d0 ann true", "d0 bo false").to_csv("reviews.csv")
    run("--reviews", "reviews.csv")
    read("review_queue.csv").head(1).assign(label="true", reviewer="cy").to_csv("filled.csv")
    assert "write yes in its adjudicated column" in run("--reviews", "filled.csv").stderr


def test_a_refused_run_keeps_no_votes():
    votes("d0 ann true").to_csv("reviews.csv")
    with pytest.raises(InputError, match="not one of its slices"):
        run("--reviews", "reviews.csv", "--reference", "en-GB")
    assert not Path("out").exists()


def test_votes_in_a_newer_format_are_refused():
    votes("d0 ann true").to_csv("reviews.csv")
    run("--reviews", "reviews.csv")
    Path("out/vote_store/format.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="has format 99"):
        run()


def test_an_input_is_not_overwritten():
    shutil.copy("decisions.csv", "slices.csv")
    with pytest.raises(InputError, match="not replaced"):
        run(file="slices.csv", output=".")
    with pytest.raises(InputError, match="not replaced"):
        run(output=".")
    with pytest.raises(InputError, match=r"slices\.csv"):
        run("--save-baseline", "slices.csv")
    assert Path("slices.csv").read_bytes() == Path("decisions.csv").read_bytes()


def test_no_text_keeps_messages_and_rationales_out_of_every_file():
    votes("d0 ann true", "d0 bo false", rationale="it says secret").to_csv("reviews.csv")
    options = ("--reviews", "reviews.csv", "--context-column", "text")
    assert "secret" not in run(*options, "--no-text").output
    for path in filter(Path.is_file, Path("out").rglob("*")):
        stored = pd.read_parquet(path).to_csv() if ".parquet" in path.suffixes else path.read_text()
        assert "secret" not in stored
    run(*options)
    assert "secret" not in Path("out/report.html").read_text()
    run(*options, "--with-text")
    assert "secret" in Path("out/report.html").read_text()
    assert read("kept_votes.csv")["rationale"].tolist() == ["it says secret"] * 2
    assert "may still have text from earlier runs" in run("--no-text").stderr


def test_the_command_loads_nothing_heavy():
    script = (
        "import sys, pathlib, mmd3_assets.cli.audit as cli; assert 'pandas' not in sys.modules;"
        "cli.audit([pathlib.Path('decisions.csv')], pathlib.Path('out'));"
        "assert not {'dagster', 'torch', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_example_is_what_its_script_makes_and_blocks_as_its_guide_says():
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    subprocess.run([sys.executable, "make_example.py"], check=True)
    for name in ("decisions.csv", "reviews.csv", "tickets.csv", "us-tickets.csv"):
        assert Path(name).read_text() == (EXAMPLE / name).read_text()
    assert run("--reviews", "reviews.csv", "--gate").exit_code == 3
    assert read("slices.csv")["verdict"].tolist() == ["block", "review", ""]
    assert read("slices.csv")["disputed"].tolist() == ["3", "0", "3"]


@pytest.mark.parametrize(("of_decisions", "of_votes"), [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_the_advice_on_votes_in_another_encoding_works(of_decisions, of_votes):
    DECISIONS.to_csv("decisions.csv", index=False, encoding=of_decisions)
    cast = votes(f"{DECISIONS['id'][0]} Zoë true")
    cast.to_csv("votes.csv", index=False, encoding=of_votes)
    flags = ("--reviews", "votes.csv", "--encoding", of_decisions)
    with pytest.raises(InputError, match=r"votes\.csv.*CSV UTF-8"):
        run(*flags)
    cast.to_csv("votes.csv", index=False, encoding="utf-8-sig")
    run(*flags)
    assert read("kept_votes.csv")["reviewer"].tolist() == ["Zoë"]


@pytest.mark.parametrize(("missed", "is_kept"), [(0.1, True), (0.3, False)])
def test_only_a_version_that_could_ship_is_one_to_keep(missed, is_kept):
    for share in (missed, 0.6):
        counted({"en-US": binary(), "en-NG": binary(missed=share)}).to_csv("d.csv", index=False)
        (model,) = json.loads(run(*RECORDED, "--format=json", file="d.csv").stdout)["models"]
    assert model["verdict"] == "block" and model["baseline"]
    assert model["next"][0]["words"].startswith("Keep") == is_kept


def test_a_guessed_reference_is_announced_with_an_audits_own_flag():
    counted({"Scots": binary(600), "Welsh": binary(500)}).to_csv("decisions.csv", index=False)
    shown = run("--format=markdown").stdout
    assert "--reference" in shown and r"\[gate" not in shown
    assert "--reference" not in run("--format=markdown", "--reference=Welsh").stdout
