"""Agreement between reviewers: raw, and Krippendorff's alpha for nominal labels."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mmd3_assets.stats.intervals import ratio


def agreement(items: ArrayLike, labels: ArrayLike, groups: ArrayLike | None = None) -> pd.DataFrame:
    """The agreement in each group of votes (or in one, named ""), from an entry for each vote.

    `items` counts those with two votes or more, which alone can show agreement. `raw_agreement` is
    the share of an item's pairs of votes that agree, averaged over items. `alpha` is NaN where only
    one label was used, since chance would then agree as well.
    """
    votes = pd.DataFrame({"item": np.asarray(items), "label": np.asarray(labels)})
    votes["group"] = "" if groups is None else np.asarray(groups)
    votes["group"], names = pd.factorize(votes["group"], sort=True)
    votes["item"] = pd.factorize(votes["item"])[0]
    votes["label"] = pd.factorize(votes["label"])[0]

    cast = votes.groupby(["group", "item"])["label"].transform("size")
    pairable = votes[cast > 1]
    cast = cast[cast > 1]
    alike = pairable.groupby(["group", "item", "label"])["label"].transform("size")
    alike_in_group = pairable.groupby(["group", "label"])["label"].transform("size")
    agreeing = (alike - 1) / (cast - 1)

    def total(weights: ArrayLike | None = None) -> np.ndarray:
        return np.bincount(pairable["group"], weights, minlength=len(names))

    count = total()
    item_count = np.rint(total(1 / cast))
    observed = count - total(agreeing)
    expected = ratio(count**2 - total(alike_in_group), count - 1)
    return pd.DataFrame(
        {
            "items": item_count.astype(int),
            "raw_agreement": ratio(total(agreeing / cast), item_count),
            "alpha": 1 - ratio(observed, expected),
        },
        index=names,
    )
