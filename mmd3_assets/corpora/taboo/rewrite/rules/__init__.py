"""Dialect rules, grouped by kind. Each looks at one word, and may propose a change there."""

from mmd3_assets.corpora.taboo.rewrite.rules import (
    articles,
    focus,
    forms,
    pronouns,
    questions,
    verbs,
)

DIALECT_RULES = {
    rule.name: rule
    for kind in (articles, focus, forms, pronouns, questions, verbs)
    for rule in kind.RULES
}
