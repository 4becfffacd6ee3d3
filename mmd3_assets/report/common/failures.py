"""A variety's errors, with the words that the page needs to show them."""

from typing import NamedTuple

from mmd3_assets.stats.failures import Failures


class Explained(NamedTuple):
    """A variety's errors, with the words that `failures.html.j2` needs to show them."""

    title: str
    verdict: str
    subset: str
    reference: str
    failures: Failures
    link: str = ""  # To the same pairs in the item browser.
