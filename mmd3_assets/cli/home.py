"""Open the home that a command was given."""

from pathlib import Path

from mmd3_assets.errors import InputError
from mmd3_assets.settings.loading import load_settings
from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store


def open_home(home: Path | None, corpus: str | None = None) -> tuple[Settings, Store]:
    """The store is opened before all else, so that a newer format is refused untouched."""
    settings = load_settings(home=home, corpus=corpus)
    try:
        return settings, Store(settings.store_location)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(
            f"{settings.store or settings.home} cannot hold mmd3's state ({error.strerror}). "
            "Choose another folder."
        ) from error
