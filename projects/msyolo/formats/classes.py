"""Class names to indices. Letter case never tells two classes apart, and nor does a space, - or _ between words."""

import unicodedata
from collections.abc import Iterable, Sequence

from msyolo.errors import UserError


def _tidy(name: str) -> str:
    """Accents in one form, and one plain space for each run of spaces, tabs and line ends."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def class_key(name: str) -> str:
    return _tidy(name).casefold().replace(" ", "_").replace("-", "_")


class Classes:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = (names,) if isinstance(names, str) else tuple(names)  # `("ship")` lacks its comma
        if not all(isinstance(name, str) for name in self.names):
            raise UserError(f"Class names must be text, such as ('ship', 'plane'), not {self.names}.")
        self._indices = {class_key(name): index for index, name in enumerate(self.names)}
        if len(self._indices) < len(self.names):
            raise UserError(f"The classes {self.names} name one class twice. Case and separators do not count.")

    @classmethod
    def of_dataset(cls, declared: Sequence[str], kinds: Iterable[str | int]) -> Classes:
        """The declared classes, or else the `kinds` that occur: names in alphabetical order, indices by number."""
        kinds = set(kinds)
        count = 1 + max((kind for kind in kinds if isinstance(kind, int)), default=-1)
        # Of `Ship` and `ship`, the lower-case spelling sorts last, and so stays.
        names = declared or [str(index) for index in range(count)] or sorted(sorted(map(str, kinds)), key=str.casefold)
        return cls(list({class_key(name): _tidy(name) for name in names}.values()))

    def find(self, kind: str | int) -> int | None:
        """The index of a class given by name or number, if it is one of these."""
        if isinstance(kind, int):
            return kind if kind < len(self.names) else None
        return self._indices.get(class_key(kind))
