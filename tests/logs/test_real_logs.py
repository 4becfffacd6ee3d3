"""Logs that the three tools wrote give the figures that they reported, and a verdict."""

import gzip
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from mmd3_assets import InputError, audit_decisions
from tests.audit.generated import RECORDED

FIXTURES = Path(__file__).parent / "fixtures"
REPORTED = json.loads((FIXTURES / "reported.json").read_text())


def log(pattern):
    (path,) = FIXTURES.glob(pattern)
    return path


def unpacked(pattern):
    return gzip.decompress(log(pattern).read_bytes()).decode()


def audit(files, **options):
    return audit_decisions(files, **RECORDED, **options)


def overall(result):
    return pytest.approx(result.rates["count"].sum() / result.rates["n"].sum())


@pytest.mark.parametrize("name", ["anywhere", "short-word"])
def test_lm_eval_by_filter(name):
    by_variety = {"audit_slice": "doc.variety", "pair_id": "doc.pair_id"}
    result = audit(log("samples_tickets_2*"), columns=by_variety, where={"filter": name})
    assert overall(result) == REPORTED["lm_eval"]["tickets"][f"exact_match,{name}"]
    assert (result.score, result.rates["n"].tolist()) == ("exact_match", [32, 32])
    assert result.gaps["design"].tolist() == ["paired"]


@pytest.mark.parametrize(
    ("tool", "pattern", "figure"),
    [("lm_eval", "samples_{}_*", "exact_match,anywhere"), ("inspect", "{}.eval", "includes")],
)
def test_a_log_for_each_variety(tool, pattern, figure):
    tasks = {"en-IN": "tickets_en_in", "en-US": "tickets_en_us"}
    files = [log(pattern.format(task)) for task in tasks.values()]
    expected = [REPORTED[tool][task][figure] for task in tasks.values()]
    own, named = audit(files), audit([f"{n}={f}" for n, f in zip(("b", "a"), files, strict=True)])
    assert own.rates["audit_slice"].tolist() == list(tasks)
    assert own.rates["value"].tolist() == expected == named.rates["value"].tolist()[::-1]


@pytest.mark.parametrize("scorer", ["graded", "includes"])
def test_inspect_with_epochs_grades_errors_and_unscored_samples(scorer):
    result = audit(log("inspect.json.gz"), score_column=scorer)
    assert overall(result) == REPORTED["inspect"]["tickets"][scorer]
    items = 31 if scorer == "graded" else 32
    assert result.rates[["n", "clusters"]].to_numpy().tolist() == [[2 * items, items]] * 2
    assert any("Left out, with an error or no score" in note for note in result.notes)


@pytest.mark.parametrize("file", ["promptfoo.json.gz", "promptfoo.jsonl.gz"])
def test_promptfoo_by_provider_and_prompt(file):
    for column, (passed, failed, errors) in REPORTED["promptfoo"].items():
        where = dict(zip(("provider", "prompt"), column.split(), strict=True))
        result = audit(log(file), columns={"audit_slice": "vars.variety"}, where=where)
        assert errors == 1 and overall(result) == passed / (passed + failed + errors)


@pytest.mark.parametrize(
    ("pattern", "options", "asked"),
    [
        ("samples_tickets_2*", {}, "'anywhere', 'short-word'. Choose one, as in --where filter="),
        ("samples_tickets_2*", {"where": {"filter": "strict"}}, "no row has 'strict' in filter"),
        ("inspect.json.gz", {}, "the scores graded, includes. Choose one with --score-column"),
        ("inspect.json.gz", {"columns": {"audit_slice": "locale"}}, "fields: metadata."),
        ("promptfoo.json.gz", {}, "more than one provider: 'cold', 'warm'"),
        ("promptfoo.json.gz", {"where": {"provider": "cold"}}, "more than one prompt"),
    ],
)
def test_an_open_choice_is_asked_for_by_name(pattern, options, asked):
    with pytest.raises(InputError, match=asked):
        audit(log(pattern), **options)


def test_providers_without_labels_are_not_pooled(tmp_path):
    text = unpacked("promptfoo.jsonl.gz").replace('"cold"', '""').replace('"warm"', '""')
    (path := tmp_path / "results.jsonl").write_text(text)
    with pytest.raises(InputError, match="'openai:chat:smol', 'openai:chat:smol #2'"):
        audit(path, where={"prompt": "plain"})


def test_labels_in_a_log_can_be_audited_too():
    columns = {"predicted": "filtered_resps.0", "reviewed": "target"}
    result = audit(log("samples_tickets_2*"), columns=columns, where={"filter": "anywhere"})
    accuracy = result.rates.query("metric == 'accuracy'")["value"].mean()
    assert accuracy == REPORTED["lm_eval"]["tickets"]["exact_match,anywhere"]
    assert "billing" in result.labels


def grown(tmp_path, change=lambda sample: None, copies=5, **header):
    """Inspect's own log with more items, all of them right."""
    document = json.loads(unpacked("inspect.json.gz"))
    samples = [s for s in document["samples"] if s["epoch"] == 1 and not s.get("error")]
    document["samples"] = [
        sample
        | {"id": f"{copy}{sample['id']}", "input": f"{copy}. {sample['input']}"}
        | {"scores": {"includes": {"value": "C"}}}
        for copy in range(copies)
        for sample in samples
    ]
    for sample in document["samples"]:
        change(sample)
    (path := tmp_path / "log.json").write_text(json.dumps(document | header))
    return path


@pytest.mark.parametrize("variety", ["us", "in"])
def test_an_error_is_never_a_pass_even_with_a_score(tmp_path, variety):
    def fail(sample):
        if sample["id"].startswith("0") and sample["id"].endswith(variety):
            sample["error"] = {"message": "timed out"}
        elif sample["id"][:3] in ("1t0", "2t0") and variety == "us":
            sample["scores"] = {"includes": {"value": "I"}}

    assert audit(grown(tmp_path)).verdict == "pass"
    result = audit(grown(tmp_path, fail))
    assert result.verdict == "review" and sorted(result.rates["n"]) == [128, 160]


@pytest.mark.parametrize("columns", [{}, {"predicted": "target", "reviewed": "target"}])
def test_more_epochs_of_the_same_answers_bring_no_pass(tmp_path, columns):
    def as_epoch(sample):
        sample["epoch"], sample["id"] = int(sample["id"][0]), sample["id"][1:]
        sample["input"] = sample["input"][3:]

    options = {"columns": columns, "metrics": ["accuracy"]}
    assert audit(grown(tmp_path), **options).verdict == "pass"
    assert audit(grown(tmp_path, as_epoch), **options).verdict == "review"


def test_a_run_that_was_cancelled_cannot_pass(tmp_path):
    result = audit(grown(tmp_path, status="cancelled"))
    assert result.verdict == "review" and "its status is cancelled" in result.reasons[-1]


def test_a_model_that_ignores_the_question_cannot_pass(tmp_path):
    def always_billing(sample):
        sample["scores"] = {"includes": {"value": "C" if sample["target"] == "billing" else "I"}}

    result = audit(grown(tmp_path, always_billing, copies=20), margin=0.1)
    assert result.verdict == "review" and result.gaps["reason"].tolist() == ["chance"]


def test_a_blind_choice_among_options_cannot_pass(tmp_path):
    lines = [
        {
            "doc_id": n,
            "doc": {"variety": ["en-US", "en-IN"][n % 2], "question": f"Question {n}"},
            "target": f"Ending {n}",
            "filtered_resps": [["-1.5", "False"], ["-2.5", "False"]],
            "acc": n % 4 // 2,
        }
        for n in range(4000)
    ]
    (path := tmp_path / "samples.json").write_text(json.dumps(lines))
    assert audit(path).gaps["reason"].tolist() == ["chance"]


def test_tests_without_assertions_and_fields_named_like_the_tools_bring_no_pass(tmp_path):
    results = list(map(json.loads, unpacked("promptfoo.jsonl.gz").splitlines()))
    for result in results:
        result["testCase"] |= {"assert": [], "metadata": {"provider": result["vars"]["variety"]}}
        result |= {"error": None, "failureReason": 0, "success": True, "score": 1}
    (path := tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, results)))
    with pytest.raises(InputError, match="no row has a value for score"):
        audit(path, score_column="score", where={"provider": "cold", "prompt": "plain"})
    own = {"audit_slice": "metadata.provider"}
    with pytest.raises(InputError, match="more than one provider"):
        audit(path, score_column="latencyMs", score_range=(1e6, 0), columns=own)


def test_numbers_as_text(tmp_path):
    lines = list(map(json.loads, unpacked("samples_tickets_2*").splitlines()))
    as_text = [json.dumps(line | {"exact_match": str(line["exact_match"])}) for line in lines]
    (path := tmp_path / "renamed.txt").write_text("\n".join(as_text), "utf-16")
    expected = REPORTED["lm_eval"]["tickets"]["exact_match,anywhere"]
    assert overall(audit(path, where={"filter": "anywhere"})) == expected


@pytest.mark.parametrize("pattern", ["tickets_en_us.eval", "inspect.json.gz", "samples_tickets_2*"])
def test_a_log_that_is_cut_off_is_named(tmp_path, pattern):
    content = unpacked(pattern).encode() if "eval" not in pattern else log(pattern).read_bytes()
    (path := tmp_path / log(pattern).name).write_bytes(content[: len(content) // 2 + 7])
    with pytest.raises(InputError, match=f"{path.name}.*cut off"):
        audit(path)


def test_the_command_keeps_its_files_for_a_sign_off(project):
    for variety in ("us", "in"):
        shutil.copy(log(f"tickets_en_{variety}.eval"), project.folder / f"{variety}.eval")
    command = ("audit", "US=us.eval", "IN=in.eval", "--output=out", "--gate", "--no-text")
    project(*command, "--reference=US", "--slice-source=s", "--consent=c", expect=4)
    assert pd.read_csv(project.folder / "out/rates.csv")["audit_slice"].tolist() == ["IN", "US"]
    assert not any("charged twice" in p.read_text() for p in project.folder.glob("out/*.*"))
    project("sign-off", "--audit=out", "--by=Owner", "--reason=A pilot.", "--expires=2999-01-01")
    project(*command)
