"""The words in which messages and the report speak of Taboo."""

from mmd3_assets.corpora.corpus import Terms
from mmd3_assets.tasks.taboo import DESCRIBER, GUESSER

SAMPLE_NOTICE = (
    "This is a demonstration on model-written sample games, and no evidence about any variety. "
    "For the real corpus, run: mmd3 run --corpus md3"
)
TERMS = Terms(
    item="game",
    text="conversation",
    cluster="speaker pair",
    reading="a game of Taboo",
    roles=(DESCRIBER, GUESSER),
    differences="their targets, length and strategy",
    sample_notice=SAMPLE_NOTICE,
)
