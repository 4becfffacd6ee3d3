"""Finding the header, and in it the columns that the caller wants."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mmd3_assets.files.problems import FileProblem
from mmd3_assets.files.wording import listed, shown

HEADER_SEARCH_ROWS = 50


def name_key(name: str) -> str:
    """What the spellings of a title share: `Clip ID`, `clip-id` and `clipId` all name `clip_id`."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", plain) or plain.strip()


class WantedColumns(NamedTuple):
    """The columns that a reader looks for in a header."""

    required: Sequence[str]
    optional: Sequence[str]
    aliases: Mapping[str, Sequence[str]]
    shared: Sequence[str] = ()  # Columns that a required one may still be found in, by an alias.

    def likeness(self, row: Sequence[str]) -> tuple[int, int, int]:
        """How much a row looks like the header. Its width counts only when no name is known."""
        keys = set(map(name_key, row)) - {""}
        required = sum(not keys.isdisjoint(self._keys(name)) for name in self.required)
        optional = sum(not keys.isdisjoint(self._keys(name)) for name in self.optional)
        return required, optional, 0 if required or optional else len(keys)

    def is_met_by(self, row: Sequence[str]) -> bool:
        return any(row) and self.likeness(row)[0] == len(self.required)

    def title_pattern(self, name: str) -> str:
        """A regular expression for the titles that this column goes by."""
        return "|".join("[ _/-]?".join(map(re.escape, key)) for key in sorted(self._keys(name)))

    def positions(self, header: Sequence[str], row: int | None = None) -> dict[str, int]:
        """Where each wanted column stands, under the caller's name for it."""
        keys = [name_key(title) for title in header]
        places = {name: self._places(name, keys) for name in (*self.required, *self.optional)}
        missing = tuple(name for name in self.required if not places[name])
        if missing:
            has = listed([shown(title.strip()) for title in header if title.strip()], 20)
            names = ", ".join(missing)
            lacks = f"columns {names} are" if len(missing) > 1 else f"column {names} is"
            raise FileProblem(f"the {lacks} missing. The file has: {has or 'none'}.", row, missing)
        for name, same in places.items():
            if len(same) > 1:
                where = listed([f"{place + 1} ({shown(header[place])})" for place in same])
                cause = f"{name} is given more than once, in columns {where}."
                raise FileProblem(f"{cause} Rename or remove all but one.", row)
        return {name: same[0] for name, same in places.items() if same}

    def _keys(self, name: str) -> set[str]:
        return {name_key(spelling) for spelling in (name, *self.aliases.get(name, ()))}

    def _places(self, name: str, keys: Sequence[str]) -> list[int]:
        """Where a column stands. Its name wins over its aliases, and is no other's alias."""
        accepted = {name_key(name)}
        if accepted.isdisjoint(keys):
            accepted = self._keys(name) - set(map(name_key, (*self.required, *self.optional)))
        if accepted.isdisjoint(keys) and name in self.required:
            accepted = self._keys(name) & set(map(name_key, self.shared))
        return [place for place, key in enumerate(keys) if key in accepted]
