"""What predictions wrote into a folder. Any other file there is the user's, and so is one that has changed since."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from msyolo.errors import UserError
from msyolo.files import file_digest

_NAME = ".inputs.jsonl"


class Record:
    """A line of `[input, stem, {file: digest}]` for each result. Versions up to 0.6 left out the digests.

    Attributes:
        stems: By input, the stem of its latest results.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._read = folder, 0
        self.stems: dict[str, str] = {}
        self._digests: dict[str, set[str]] = defaultdict(set)
        self._old_pictures: set[str] = set()

    def update(self) -> list[str]:
        """Read the lines that are new since the last call, and give their stems."""
        path, stems = self.folder / _NAME, []
        if not os.path.exists(path):
            return []
        with path.open("rb") as file:
            file.seek(self._read)
            try:
                for source, stem, *files in map(json.loads, file):
                    stems.append(Path(stem).name)
                    self.stems[source] = stems[-1]
                    if not files:
                        self._old_pictures.add(f"{stem}.jpg")
                    for name, digest in dict(*files).items():
                        self._digests[name].add(digest)
            except ValueError, TypeError:
                raise UserError(f"{path} is damaged. Delete it.") from None
            self._read = file.tell()
        return stems

    def add(self, source: str, stem: str, digests: Mapping[str, str]) -> None:
        with (self.folder / _NAME).open("a") as file:
            file.write(json.dumps([source, stem, digests]) + "\n")

    def is_ours(self, name: str) -> bool:
        """Whether the file is still as we wrote it. A GIS keeps its edits to an open GeoPackage in a -wal file."""
        path = self.folder / name
        if name not in self._digests or not os.path.isfile(path) or os.path.exists(f"{path}-wal"):
            return False
        return file_digest(path) in self._digests[name]

    def is_picture(self, name: str) -> bool:
        """Whether this image is one that we drew boxes on."""
        return name in self._old_pictures or self.is_ours(name)


def read_record(folder: Path) -> Record:
    record = Record(folder)
    record.update()
    return record
