"""Every stage, in the order in which they run."""

from mmd3_assets.benchmark.adapters import Adapters
from mmd3_assets.benchmark.error_analysis import ErrorAnalysis
from mmd3_assets.benchmark.games import MaskedGames, PublishedGames, RawGames, WonGames
from mmd3_assets.benchmark.predictions import Predictions
from mmd3_assets.benchmark.questions import Candidates, Questions
from mmd3_assets.benchmark.reporting import Report
from mmd3_assets.benchmark.results import Gaps, Gate, Metrics
from mmd3_assets.benchmark.scores import Scores
from mmd3_assets.benchmark.stage import Stage
from mmd3_assets.benchmark.subsets import FeatureRates, RewrittenGames, Splits, SubsetStats
from mmd3_assets.benchmark.tuned_predictions import TunedPredictions
from mmd3_assets.corpus.sources import Corpus

REWRITES = RewrittenGames()
SPLITS = Splits()
SUMMARIES = (SubsetStats(), FeatureRates(), Candidates())
QUESTIONS = Questions()
PREDICTIONS = Predictions()
ADAPTERS = Adapters()
TUNED_PREDICTIONS = TunedPredictions()
RESULTS = (Scores(), Metrics(), Gaps(), Gate(), ErrorAnalysis(), Report())

_FROM_RAW = (RawGames(), WonGames(), MaskedGames())
_FROM_PUBLISHED = (PublishedGames(),)


def corpus_stages(corpus: Corpus) -> tuple[Stage, ...]:
    return _FROM_PUBLISHED if corpus.layout == "published" else _FROM_RAW


def all_stages(corpus: Corpus) -> tuple[Stage, ...]:
    data = (*corpus_stages(corpus), REWRITES, SPLITS, *SUMMARIES, QUESTIONS)
    return (*data, PREDICTIONS, ADAPTERS, TUNED_PREDICTIONS, *RESULTS)
