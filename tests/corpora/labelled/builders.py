"""Invented labelled files, and folders in the layouts of the built-in corpora."""

import json

import pandas as pd

from mmd3_assets.corpora.labelled.own import OwnCorpus
from mmd3_assets.corpora.labelled.rows import RowChecker
from mmd3_assets.settings.corpora import LabelledFile
from mmd3_assets.settings.policies import Support
from mmd3_assets.stats.reference import corpus_reference

TEAMS = ("billing", "lost_parcel")


def tickets(n=40, varieties=("en-US", "en-IN")):
    """In pairs. The rows of the first variety come first, from the file's row 2."""
    return pd.DataFrame(
        {
            "id": f"{variety}/{number}",
            "pair_id": f"p{number}",
            "variety": variety,
            "text": f"Ticket {number} from {variety} is about {TEAMS[number % 2]}.",
            "label": TEAMS[number % 2],
        }
        for variety in varieties
        for number in range(n)
    )


def corpus_of(folder, rows, **declared):
    rows.to_csv(folder / "own.csv", index=False)
    return OwnCorpus.declared_as("own", LabelledFile(file=str(folder / "own.csv"), **declared))


def failures(corpus):
    rows = corpus.read().query("set_aside == ''")
    checker = RowChecker(rows, corpus, corpus_reference(corpus, "", rows).name, Support())
    found = ((subset, one) for subset in corpus.subsets for one in checker.findings(subset))
    return {(subset, one.check): one for subset, one in found if not one.passed}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_nollysenti(folder):
    for side, title in (("en_400", "en_review"), ("pcm", "pcm_review")):
        for split in ("train", "dev", "test"):
            texts = [f"Film {n} of {split} in {side}." for n in range(40)]
            texts[3] = "" if (side, split) == ("pcm", "dev") else texts[3]
            rows = pd.DataFrame({title: texts, "sentiment": ["positive", "negative"] * 20})
            write(folder / f"data/{side}/{split}.tsv", rows.to_csv(sep="\t", index=False))
    return folder


def write_redial(folder):
    hour = "datetime.timedelta(seconds=3600)"
    labels = {
        "math": [str(n) for n in range(20)],
        "logic": ["yes", "no", "A", "B", "neither", "necessarily true"] * 2,
        "comprehensive": [f"[{hour}, {hour}]", f"[{hour}, datetime.timedelta(days=1)]"] * 4,
    }
    for name, own in labels.items():
        sides = {
            side: [{"prompt": f"{name} {n} in {side}?", "label": one} for n, one in enumerate(own)]
            for side in ("original", "aave")
        }
        write(folder / f"data/redial/redial_gold/{name}.json", json.dumps({"vanilla": sides}))
    return folder


def write_intents(folder):
    intents = ("alarm", "book_flight", "only_in_clinc")
    test = [[f"request {n}", intents[n % 3]] for n in range(60)]
    write(folder / "data/data_full.json", json.dumps({"test": test}))
    written = (
        {"text": f"Written {n}", "intent": intents[n % 2], "language": f"group {n % 8}"}
        for n in range(48)
    )
    write(folder / "InjongoIntent/eng/train.jsonl", "\n".join(map(json.dumps, written)))
    return folder


def request_pair(number, intent="GET_WEATHER", en="", mixed=""):
    return {
        "en_query": en or f"Request {number} ?",
        "cs_query": mixed or f"Request {number} karo",
        "en_parse": f"[IN:{intent} request [SL:TODO [IN:OTHER ] ] ]",
        "domain": intent.partition("_")[2].lower(),
    }


def write_hinglish(folder, **further):
    """Each split has 20 pairs of each of two intents, and then any further ones."""
    for split in ("train", "validation", "test"):
        pairs = [
            request_pair(f"{split} {n}", ("GET_WEATHER", "PLAY_MUSIC")[n % 2]) for n in range(40)
        ]
        rows = pd.DataFrame(pairs + further.get(split, []))
        path = folder / f"Dataset/Human Annotated Data/{split}.tsv"
        write(path, rows.to_csv(sep="\t", index=False))
    return folder
