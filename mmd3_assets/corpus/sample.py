"""The bundled demonstration corpus: model-written games in the raw MD3 layout."""

from pathlib import Path


def sample_folder() -> Path:
    """The folder with the prompts, transcripts and speakers of en-US, en-IN and en-NG."""
    return Path(__file__).with_name("sample_data")
