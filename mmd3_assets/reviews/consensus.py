"""What the votes on each item come to. Only an adjudication settles a disagreement."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mmd3_assets.frames import NONE, Codes, Flags
from mmd3_assets.reviews.votes import reviewer_keys, version_names


@dataclass(frozen=True)
class Consensus:
    label: Codes  # For each item; NONE where it is disputed, or nobody labelled it.
    disputed: Flags
    options: pd.DataFrame  # (item, label): the labels between which each dispute lies.
    ballots: pd.DataFrame  # (item, version, label): each reviewer's last vote, for agreement.


def settle(votes: pd.DataFrame, items: Codes, labels: Codes, given: Codes) -> Consensus:
    """What the votes on each item come to. Only an adjudication settles a disagreement.

    `items` and `labels` are the votes' codes. `given` has each item's earlier label, or NONE.
    An item is disputed when it has had two different labels, the given one included, so neither a
    majority nor a change of mind hides a disagreement. Adjudicators can disagree too.
    """
    cast = pd.DataFrame(
        {
            "item": items,
            "label": labels,
            "reviewer": pd.factorize(reviewer_keys(votes))[0],
            "version": version_names(votes).array,
        }
    )
    adjudicated = votes["adjudicated"].to_numpy(dtype=bool)
    rulings = cast[adjudicated].drop_duplicates(["item", "reviewer"], keep="last")
    ballots = cast[~adjudicated]
    voted = np.unique(ballots["item"])
    earlier = pd.DataFrame({"item": voted, "label": given[voted]})
    opinions = pd.concat([earlier[earlier["label"] != NONE], ballots[["item", "label"]]])
    unruled = opinions[~opinions["item"].isin(rulings["item"])]
    options = pd.concat([unruled, rulings[["item", "label"]]]).drop_duplicates()

    disputed = np.bincount(options["item"], minlength=len(given)) > 1
    label = given.copy()
    label[options["item"]] = options["label"]
    label[disputed] = NONE
    last = ballots.drop_duplicates(["item", "version", "reviewer"], keep="last")
    return Consensus(
        label=label,
        disputed=disputed,
        options=options[disputed[options["item"]]],
        ballots=last[["item", "version", "label"]],
    )
