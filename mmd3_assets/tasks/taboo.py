"""The two tasks on a masked game of Taboo: predict the word, or select it."""

import re

from mmd3_assets.tasks.metric import ACCURACY, Similarity
from mmd3_assets.tasks.task import TASKS, Task, built_in_template
from mmd3_assets.vocabulary import PromptStyle

MASK = "[MASK]"
DESCRIBER = "Describer"
GUESSER = "Guesser"
MASKED_LINE = f"{GUESSER}: {MASK}"

_ROLE = re.compile(rf"^(?:{DESCRIBER}|{GUESSER}): ")


class PredictWord(Task):
    name = "twp"
    summary = "predict the word"
    metrics = (ACCURACY, Similarity())
    example = f"{DESCRIBER}: It flies.\n{MASKED_LINE}"
    item_variables = ("conversation", "clues")

    def template(self, style: PromptStyle) -> str:
        # The tasks share the primed text, so that a local model reads each conversation once.
        return built_in_template("primed" if style == "primed" else f"zero-shot-{self.name}")

    def variables(self, text: str) -> dict[str, str]:
        return {"conversation": text.strip(), "clues": _clues(text), "mask": MASK}

    def text_to_embed(self, text: str) -> str:
        """The clues without role labels, which only dilute an embedding."""
        return " ".join(_ROLE.sub("", line) for line in _clues(text).splitlines())


class SelectWord(PredictWord):
    name = "tws"
    summary = "select it from a list"
    goal = "select the word"
    selects = True


TWP = TASKS.add(PredictWord())
TWS = TASKS.add(SelectWord())


def _clues(text: str) -> str:
    lines = (line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and line != MASKED_LINE)
