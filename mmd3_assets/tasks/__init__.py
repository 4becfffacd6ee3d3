"""Tasks, their metrics, and how replies are read. A task exists once its file is imported here."""

from mmd3_assets.tasks import labelled, respond, taboo

__all__ = ["labelled", "respond", "taboo"]
