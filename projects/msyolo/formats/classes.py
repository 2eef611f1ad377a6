"""Class names to indices. Letter case never tells two classes apart, and nor does a space, - or _ between words."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msyolo.errors import UserError
from msyolo.formats.labels import Label, LineError, quote


def _key(name: str) -> str:
    return name.casefold().replace(" ", "_").replace("-", "_")


class Classes:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = (names,) if isinstance(names, str) else tuple(names)  # `("ship")` lacks its comma
        if not all(isinstance(name, str) for name in self.names):
            raise UserError(f"Class names must be text, such as ('ship', 'plane'), not {self.names}.")
        self._indices = {_key(name): index for index, name in enumerate(self.names)}
        if len(self._indices) < len(self.names):
            raise UserError(f"The classes {self.names} name one class twice. Case and separators do not count.")

    @classmethod
    def of_dataset(cls, declared: Sequence[str], labels: Iterable[Label]) -> "Classes":
        """The declared classes, or else those that occur: names in alphabetical order, indices by number."""
        kinds = {label.kind for label in labels}
        count = 1 + max((kind for kind in kinds if isinstance(kind, int)), default=-1)
        # Of `Ship` and `ship`, the lower-case spelling sorts last, and so stays.
        names = declared or [str(index) for index in range(count)] or sorted(sorted(map(str, kinds)), key=str.casefold)
        return cls(list({_key(name): name for name in names}.values()))

    def index(self, label: Label, path: Path) -> int:
        index = label.kind if isinstance(label.kind, int) else self._indices.get(_key(label.kind))
        if index is None or index >= len(self.names):
            known = ", ".join(self.names)
            raise LineError(path, label.line, f"unknown class {quote(str(label.kind))}. The known classes: {known}.")
        return index
