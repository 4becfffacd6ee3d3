import json
import re
import subprocess
import sys
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd
import pytest
from whisper_normalizer.english import EnglishTextNormalizer

from benchmarks.word_errors import clips_in, simulate
from mmd3_assets import InputError, audit_decisions
from mmd3_assets.audit.files import audit_file
from mmd3_assets.audit.history import AUDITS, AuditHistory
from mmd3_assets.gate.result import Cause
from mmd3_assets.report.audit import audit_results
from mmd3_assets.report.page import render_report
from mmd3_assets.settings.policies import AuditFile
from tests.audit.generated import RECORDED, binary, counted, row
from tests.browser import PHONE, chromium, visit

SPEECH = {"transcript_column": "transcript", "spoken_column": "sentence", **RECORDED}
FLAGS = ("--transcript-column=transcript", "--spoken-column=sentence", "--gate")
FLAGS += ("--slice-source=a", "--consent=b")
EXAMPLE = Path(__file__).parents[2] / "examples/voice-requests/transcripts.csv"
WER = "word_error_rate"
WORDS = [first + second for first in ("ba", "ki", "lo", "mu") for second in ("dak", "fip", "gol")]


def clips(accent, wrong=1, rows=200):
    """Sentences of ten words from 20 speakers, of which the first `wrong` are misheard."""
    said = np.random.default_rng(0).choice(WORDS, (rows, 10))
    heard = np.where(np.arange(10) < np.reshape(wrong, (-1, 1)), "zebra", said)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "accent": accent,
            "speaker": [f"{accent}{number % 20}" for number in range(rows)],
            "sentence": map(" ".join, said),
            "transcript": map(" ".join, heard),
        }
    )


def both(us=1, indian=1):
    return pd.concat([clips("en-US", us), clips("en-IN", indian)], ignore_index=True)


def audit(rows, **options):
    return audit_decisions(rows, **SPEECH | options)


def causes(result):
    return {decision.cause for decision in result._gate.decisions}


def test_artie_gives_jiwers_counts_and_the_two_verdicts(real_data, project):
    first, second = (real_data / f"artie/amazon-en-{name}.csv" for name in ("us", "in"))
    normaliser = EnglishTextNormalizer()
    for file, verdict, gap in ((first, 3, 0.17), (second, 4, 0.02)):
        project("audit", file, "--output", file.stem, *FLAGS, expect=verdict)
        rates, gaps = (
            pd.read_csv(project.folder / file.stem / name).set_index("audit_slice")
            for name in ("rates.csv", "gaps.csv")
        )
        for accent, rows in pd.read_csv(file, keep_default_na=False).groupby("accent"):
            texts = rows[["sentence", "transcript"]].replace("’", "'", regex=True).map(normaliser)
            theirs = jiwer.process_words(texts["sentence"].tolist(), texts["transcript"].tolist())
            errors = theirs.substitutions + theirs.deletions + theirs.insertions
            words = sum(map(len, theirs.references))
            assert rates.loc[accent, ["count", "n"]].tolist() == [errors, words]
        assert gaps.loc["indian", "gap"] == pytest.approx(gap, abs=0.005)
    project("audit", second, "--output=after", "--baseline", first.stem, *FLAGS, expect=3)
    drops = pd.read_csv(project.folder / "after/regressions.csv").set_index("audit_slice")
    assert drops["verdict"].to_dict() == {"us": "block", "england": "block", "indian": "pass"}


def test_the_interval_covers_the_gap_of_arties_speakers(real_data):
    coverage, _ = simulate(clips_in(real_data / "artie/amazon-en-us.csv"), [154, 339], 500)
    assert coverage >= 0.93


def test_the_interval_covers_the_gap_of_unlike_speakers():
    random = np.random.default_rng(0)
    speaker = random.geometric(0.01, 3000) % 300
    words = random.integers(3, 20, 3000)
    rates = random.beta(2, 6, 300)[speaker]
    side = pd.DataFrame(
        {"cluster": speaker, "words": words, "errors": random.binomial(words, rates)}
    )
    assert 0.93 <= simulate([side, side], [40, 60], 500)[0] <= 0.98


def test_a_rate_is_total_errors_over_total_words():
    rows = both()
    rows.loc[200, ["sentence", "transcript"]] = "yes", "oh dear no thanks"
    rows.loc[201, "transcript"] = None
    rows.loc[202, "sentence"] = "[silence]"
    result = audit(rows)
    rate, gap = row(result.rates, "en-IN", WER), row(result.gaps, "en-IN", WER)
    assert rate[["count", "n", "value", "clusters"]].tolist() == [
        221,
        1981,
        pytest.approx(221 / 1981),
        20,
    ]
    assert gap[["n", "reference_n"]].tolist() == [1981, 2000]
    assert gap["gap"] == pytest.approx(221 / 1981 - 0.1)
    assert result.verdict == "pass" and any("1 clip (2)" in note for note in result.notes)


def with_silence(rows, invented, said="[silence]", accents=("en-IN",)):
    silent = (
        clips(accent, rows=60).assign(sentence=said, transcript=invented, category="quiet")
        for accent in accents
    )
    rows = pd.concat([rows.assign(category="speech"), *silent], ignore_index=True)
    return rows.assign(id=rows.index)


@pytest.mark.parametrize("are_other_speakers", [False, True])
def test_words_that_are_invented_in_silence_are_errors(are_other_speakers):
    rows = with_silence(both(), "thank you for watching")
    if are_other_speakers:
        rows.loc[400:, "speaker"] += " again"
    result = audit(rows)
    rate = row(result.rates, "en-IN", WER)
    assert result.verdict == "block" and rate[["count", "n"]].tolist() == [440, 2000]
    assert rate["low"] < rate["value"] == pytest.approx(0.22)
    assert rate["low"] < 0.19 if are_other_speakers else rate["low"] > 0.2
    assert audit(with_silence(both(), "")).verdict == "pass"


def test_clips_that_nobody_wrote_out_cannot_hide_a_gap():
    rows = with_silence(both(indian=2), "so it goes on", said="", accents=["en-US"])
    result = audit(rows.drop(columns="category"))
    assert result.verdict == "block" and result._gate.holds[0].cause is Cause.DOUBTFUL_INPUT


def test_inventing_words_for_everyone_is_a_drop(store, tmp_path):
    settings = AuditFile(file=tmp_path / "day.csv", **SPEECH)
    for invented, verdict in (("", "pass"), ("thank you for watching", "block")):
        with_silence(both(), invented, accents=["en-US", "en-IN"]).to_csv(settings.file)
        assert audit_file("voice", settings, store).verdict == verdict


def test_a_rate_can_pass_100_percent():
    rows = both()
    rows.loc[200:, "transcript"] = "la " * 25
    result = audit(rows)
    assert result.verdict == "block" and row(result.rates, "en-IN", WER)["value"] == 2.5


def test_speakers_are_the_clusters_also_where_all_read_one_sentence():
    rows = both(indian=np.where(np.arange(200) % 20 == 0, 7, 1))
    assert causes(audit(rows)) == {Cause.WIDE}
    assert audit(rows.drop(columns="speaker")).verdict == "pass"
    assert causes(audit(both().assign(speaker="the same"))) == {Cause.UNSUPPORTED}
    script = both().assign(sentence="a big red cat sat down", transcript="a big red cap sat down")
    assert audit(script.assign(speaker=script.index // 2)).verdict == "pass"


def test_an_id_can_name_a_sentence_but_not_two_recognisers_transcripts():
    rows = both(indian=3)
    rate = row(audit(rows.assign(id=rows["id"] // 20)).rates, "en-IN", WER)
    assert rate[["value", "clusters"]].tolist() == [pytest.approx(0.3), 20]
    with pytest.raises(InputError, match=r"row 400: .*--where"):
        audit(pd.concat([rows, both(us=3)], ignore_index=True))


def test_copies_of_a_clip_do_not_dilute_a_gap():
    rows = both(indian=np.where(np.arange(200) < 20, 0, 2))
    copies = pd.concat([rows[200:220]] * 30).assign(id=np.arange(1000, 1600))
    assert audit(pd.concat([rows, copies])).verdict == "block"


def test_a_few_perfect_clips_prove_little():
    assert causes(audit(pd.concat([clips(name, 0, 30) for name in ("en-US", "en-IN")]))) == {
        Cause.WIDE
    }


def test_a_useless_recogniser_does_not_pass():
    assert audit(both().assign(transcript="")).verdict == "review"
    assert causes(audit(both(10, 10))) <= {Cause.WEAK_REFERENCE, Cause.CHANCE}
    commands = both().assign(sentence=["turn it on", "turn it off"] * 200, transcript="turn it on")
    assert causes(audit(commands.assign(speaker=commands.index // 2))) == {Cause.CHANCE}
    assert [audit(both(3, 3), min_score=most).verdict for most in (0.2, 0.4)] == ["block", "pass"]


def test_a_category_cannot_hide_a_gap():
    rows = both(indian=np.where(np.arange(200) < 40, 3, 1)).assign(category="other")
    rows.loc[rows["id"] < 40, "category"] = "names"
    gaps = audit(rows).gaps.query("verdict == 'block'")
    assert gaps[["category", "n", "gap"]].values.tolist() == [["names", 400, 0.2]]
    rows = both(indian=np.where(np.arange(200) < 10, 10, 1))
    result = audit(rows.assign(category=rows["id"] < 10), margin=0.15)
    assert causes(result) == {Cause.NONE, Cause.UNSUPPORTED}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"spoken_column": ""}, "needs --spoken-column"),
        ({"spoken_column": "Transcript"}, "different columns"),
        ({"spoken_column": "silence"}, "no row has a word in silence"),
        ({"spoken_column": "endless"}, "row 0: .* 50,000 words"),
        ({"score_range": (1, 0)}, "--score-range"),
        ({"min_score": 0.9}, "--min-score 0.1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, named):
    with pytest.raises(InputError, match=named):
        audit(both()[:1].assign(silence="...", endless="la " * 50_001), **options)


def test_a_saved_baseline_has_no_words_and_finds_small_drops_that_add_up(project):
    for step, expected in enumerate((0, 0, 3)):
        wrong = 1 + (np.arange(200) // 20 < 3 * step)
        both(wrong, wrong).to_csv(project.folder / "day.csv", index=False)
        flags = ["--save-baseline=saved.json", *(["--baseline=saved.json"] if step else [])]
        project("audit", "day.csv", f"--output=day{step}", *FLAGS, *flags, expect=expected)
    assert not re.search("zebra|badak|en-US1", (project.folder / "saved.json").read_text())
    with pytest.raises(InputError, match="of word errors"):
        audit_decisions(counted({"en-US": binary(5)}), baseline=project.folder / "saved.json")


def test_the_history_has_no_sentence_that_names_a_pair(store, tmp_path):
    both().to_csv(tmp_path / "day.csv")
    settings = AuditFile(file=tmp_path / "day.csv", columns={"pair_id": "sentence"}, **SPEECH)
    audit_file("voice", settings, store)
    history = AuditHistory(store, AUDITS, "voice")
    kept = history.outcomes(history.latest())
    assert kept["pair_id"].nunique() == 200 and "badak" not in kept.to_csv()


def test_a_sign_off_holds_until_the_errors_change(project):
    rows = both(indian=np.where(np.arange(200) % 20 == 0, 7, 1))
    rows.to_csv(project.folder / "day.csv", index=False)
    project("audit", "day.csv", "--output=out", *FLAGS, expect=4)
    project("sign-off", "--audit=out", "--by=A", "--reason=B", "--expires=2999-01-01")
    ended = project("audit", "day.csv", "--output=out", "--gate", "--format=json")
    assert json.loads(ended.out)["status"] == "signed-off"
    rows.loc[201, "transcript"] = ""
    rows.to_csv(project.folder / "day.csv", index=False)
    project("audit", "day.csv", "--output=out", "--gate", expect=4)


def test_an_audit_in_the_settings_finds_a_drop(store, tmp_path):
    settings = AuditFile(file=tmp_path / "day.csv", **SPEECH)
    for wrong, regressed in ((1, False), (2, True)):
        both(wrong, wrong).to_csv(settings.file, index=False)
        assert audit_file("voice", settings, store)._gate.regressed is regressed


def test_the_example_is_blocked_without_text_or_a_model_library(tmp_path):
    program = "import atexit, sys; from mmd3_assets.cli.main import main\n"
    program += "atexit.register(lambda: print({'torch', 'spacy'} & set(sys.modules))); main()"
    words = ["audit", EXAMPLE, "--output", tmp_path, *FLAGS, "--no-text"]
    ended = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.split()[-1]) == (3, "set()")
    written = b"".join(path.read_bytes().lower() for path in tmp_path.rglob("*.*"))
    assert not re.search(rb"brinjal|geezer|items-data", written)


def test_the_page_has_the_lost_words_and_the_aligned_errors(tmp_path):
    rows = both(indian=2)
    rows.loc[200:, "sentence"] += " <img src=x> lakh"
    rows.loc[200:, "transcript"] += " <img src=x> lack"
    (tmp_path / "report.html").write_text(render_report(audit_results(audit(rows), "day.csv")))
    with chromium() as browser, visit(browser, tmp_path / "report.html", PHONE) as seen:
        seen.page.wait_for_selector(".item")
        assert seen.errors == [] and not seen.scrolls_sideways()
        assert seen.page.locator("img").count() == 0
        first = seen.page.locator("#words tbody tr").first.inner_text()
        assert " ".join(first.split()) == "lakh 200 of 200 0 of 0 lack"
        assert seen.page.locator(".swap").nth(1).inner_text().split() == ["lakh", "lack"]


def test_clips_that_nobody_wrote_out_prove_no_block():
    rows = both()
    rows.loc[200:260, "sentence"] = ""
    assert audit(rows).verdict == "review"
