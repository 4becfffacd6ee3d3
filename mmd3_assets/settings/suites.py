"""Corpora that are evaluated and judged together: the [suites.NAME] tables."""

from collections.abc import Callable

from pydantic import Field

from mmd3_assets.settings.section import Section


class SuiteSettings(Section):
    corpora: tuple[str, ...] = Field(min_length=1, description="Each as --corpus takes it.")
    advisory: tuple[str, ...] = Field(
        default=(), description="Those of them that can block, but whose review holds nothing up."
    )


BUILT_IN_SUITES = {"english": SuiteSettings(corpora=("md3", "nollysenti", "redial", "intents"))}


def located(
    suites: dict[str, SuiteSettings], locate: Callable[[str], str]
) -> dict[str, SuiteSettings]:
    """The suites with each path made absolute, so that two spellings of a corpus are the same."""
    if len({name.lower().replace("-", "_") for name in suites}) < len(suites):
        raise ValueError('two names differ only in case, or in "-" and "_"')
    absolute = {}
    for name, suite in suites.items():
        corpora = tuple(map(locate, suite.corpora))
        advisory = tuple(map(locate, suite.advisory))
        if not all(corpora) or len(set(corpora)) < len(corpora):
            raise ValueError(f"{name} must name each of its corpora once")
        strangers = [text for text in advisory if text not in corpora]
        if strangers:
            raise ValueError(f"{name} has {strangers[0]} as advisory, but not among its corpora")
        if set(advisory) == set(corpora):
            raise ValueError(f"{name} needs a corpus that is not advisory, or nothing could pass")
        absolute[name] = SuiteSettings(corpora=corpora, advisory=advisory)
    return absolute
