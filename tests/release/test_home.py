"""A home that a release wrote gives today's code the same results, and costs no model time.

What the release gave is data that it wrote itself. A result that has changed on purpose is listed
in differences.json, with its old value, its new one and the reason.
"""

import json
from pathlib import Path

import pytest

from mmd3_assets.storage.hashing import seeded_fraction
from tests.release.tables import changes, is_same, read_rows
from tests.release.visit import archive_of, hosted_server, take, unpack

HERE = Path(__file__).parent
COMMITS = sorted(path.name.partition(".")[0] for path in HERE.glob("*.tar.xz"))
RELEASES = {commit: json.loads((HERE / f"{commit}.json").read_text()) for commit in COMMITS}
DIFFERENCES = json.loads((HERE / "differences.json").read_text())
QUICK = {("f0a12da", "results"), ("f0a12da", "audits"), ("59a04c0", "audits")}
VISITS = [
    pytest.param(commit, visit, marks=() if (commit, visit) in QUICK else pytest.mark.slow)
    for commit, visits in RELEASES.items()
    for visit in visits
]


def changes_in(step, outcome, expected):
    """Maps the step and each of its tables to the rows that differ from the release's."""
    facts = dict(outcome.facts)
    if facts["hosted"] == 1 and "run" in step.get("command", "").split():
        facts["hosted"] = 0  # A run may repeat one stored question, to see who answers.
    changed = {step["name"]: changes([step["gave"]], [facts])}
    for name in step["tables"]:
        then = read_rows(name, (expected / name).read_bytes())
        written = step.get("reads", {}).get(name, name)
        now = read_rows(written, outcome.files[name]) if outcome.files.get(name) else []
        changed[name] = changes(then, now, may_gain_rows=name.startswith("checks."))
    return changed


def listed_changes(commit):
    listed = {}
    for difference in DIFFERENCES:
        for name, rows in difference["changes"].get(commit, {}).items():
            for row, cells in rows.items():
                # Two reasons can each change some cells of one row.
                before = listed.setdefault(name, {}).get(row)
                listed[name][row] = before | cells if before else cells
    return listed


def mismatches(changed, listed):
    """The rows whose change is not the listed one. A listed change that is gone counts too."""
    return {
        row: changed.get(row, "listed, but as the release gave it")
        for row in changed | listed
        if not is_same(listed.get(row), changed.get(row))
    }


def turns_as_released(work, order, subset, clip_ids):
    return [seeded_fraction(0, "limit", clip_id) for clip_id in clip_ids]


@pytest.mark.parametrize(("commit", "visit"), VISITS)
def test_a_released_home_gives_what_it_gave(commit, visit, tmp_path, monkeypatch):
    if commit == "59a04c0":
        # It has a local model's replies to its own draw for --limit, and those must still serve.
        draw = "mmd3_assets.pipeline.stages.questions.turns_of_items"
        monkeypatch.setattr(draw, turns_as_released)
    steps = RELEASES[commit][visit]
    project = unpack(archive_of(commit), tmp_path / "project")
    expected = (project.folder / "expected").rename(tmp_path / "expected")
    listed, unlisted = listed_changes(commit), {}
    with hosted_server() as server:
        for step in steps:
            outcome = take(step, project, server)
            assert outcome.facts.get("code") not in (1, 2), (step["name"], outcome.messages)
            for name, changed in changes_in(step, outcome, expected).items():
                if rows := mismatches(changed, listed.get(name, {})):
                    unlisted[name] = rows
    report = tmp_path / "unlisted.json"
    report.write_text(json.dumps({commit: unlisted}, indent=1))
    first_rows = {name: dict(list(rows.items())[:2]) for name, rows in unlisted.items()}
    assert not unlisted, f"[then, now] in {first_rows}. All are in {report}."


def test_every_listed_difference_has_a_reason_and_is_compared():
    assert all(difference["reason"] for difference in DIFFERENCES)
    for commit, visits in RELEASES.items():
        steps = [step for visit in visits.values() for step in visit]
        compared = {name for step in steps for name in (step["name"], *step["tables"])}
        assert set(listed_changes(commit)) <= compared
