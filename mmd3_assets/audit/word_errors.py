"""What the gate needs of a recogniser: errors over words, and proof that it listens."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mmd3_assets.gate.comparison import Comparison
from mmd3_assets.gate.result import Chance, Decision
from mmd3_assets.stats.designs import contrast, side_by_side
from mmd3_assets.stats.outcomes import Outcomes
from mmd3_assets.stats.rates import WORD_ERROR_RATE, tally


def as_word_errors(outcomes: Outcomes, rows: pd.DataFrame) -> Outcomes:
    """The outcomes that count, by the `errors` and `words` of their rows."""
    words = rows["words"].to_numpy(np.float64)
    score = np.where(outcomes.counted, rows["errors"] / words.clip(min=1), np.nan)
    return replace(outcomes, metric=WORD_ERROR_RATE, score=score, size=words)


def chance_of_words(reference: Outcomes, rows: pd.DataFrame) -> Chance | None:
    """Whether transcripts fit their own clips better than others, as one fixed phrase would not.

    Where everyone read the same sentence, nothing can tell.
    """
    if rows["blind_errors"].isna().all():
        return None
    blind = as_word_errors(reference, rows.assign(errors=rows["blind_errors"]))
    gap = contrast("paired", reference, blind, partners=np.arange(len(rows))).gap
    level, score = (tally(side).value.item() for side in (blind, reference))
    return Chance(level, score, is_beaten=bool(gap.interval()[1].item() < 0))


def words_behind(decision: Decision, comparison: Comparison) -> list[int]:
    """How many words were said on each side of a decision."""
    sides: tuple[Outcomes, Outcomes] = comparison.sides
    if decision.design == "paired":
        sides = side_by_side(*sides, comparison.partners)
    totals = []
    for side in sides:
        counted = side.counted
        if decision.column:
            names, codes = side.items.categories[decision.column]
            counted = counted & (codes == names.index(decision.category))
        totals.append(int(np.asarray(side.size)[counted].sum()))
    return totals
