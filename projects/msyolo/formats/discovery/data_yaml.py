"""The YAML file that describes a YOLO dataset: `path`, `train`, `val`, `test` and `names`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from msyolo.formats.discovery import listing
from msyolo.formats.discovery.folders import IMAGE_FOLDERS
from msyolo.formats.discovery.split_names import SPLIT_NAMES
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_bytes, read_text

SUFFIXES = (".yaml", ".yml")


def find_cards(root: Path) -> list[Path]:
    """The YAML files of a folder, without those that hold other settings."""
    paths = [root / name for name in listing.names(root, SUFFIXES)]
    key = re.compile(rb"\b(names|train)\W?\s*:")
    return [path for path in paths if path.stem.casefold() == "data" or key.search(read_bytes(path))]


class Card:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = read_text(path)
        try:
            # The base loader builds only strings, lists and dicts, so classes called `no` or `007` keep their names.
            settings = yaml.load(text, yaml.BaseLoader) or {}
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", error)
            raise LineError(path, mark.line + 1 if mark else 1, f"cannot read the YAML: {problem}.") from None
        if not isinstance(settings, dict):
            raise LineError(path, 1, "expected settings such as `names: [ship, plane]`.")
        self._settings = {key.casefold(): value for key, value in settings.items() if value not in ("", "null", "~")}
        self._lines = {row.partition(":")[0].casefold(): line for line, row in enumerate(text.splitlines(), 1)}

    def names(self) -> list[str]:
        names = self._settings.get("names", [])
        if isinstance(names, dict):
            names = [names.get(str(index)) for index in range(len(names))]
        if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
            problem = "`names` must be a list such as [ship, plane], or number the names from 0 with no gap."
            raise LineError(self.path, self._lines.get("names"), problem)
        return [name.strip() for name in names]

    def roots(self) -> list[Path]:
        """The folder that `path` names, if there is one: from this file, or from a `datasets` folder next to it."""
        place, here = self._settings.get("path"), self.path.parent
        if not isinstance(place, str):
            return []
        roots = (_join(start, place) for start in (here, here / "datasets", here.parent, here.parent / "datasets"))
        return [root for root in roots if os.path.isdir(root)][:1]

    def places(self, root: Path, problems: Problems) -> Iterator[tuple[str, Path]]:
        """Each split with a folder or list of its images."""
        for split in ("train", "val", "test"):
            key = next((word for word in SPLIT_NAMES[split] if word in self._settings), split)
            places, line = self._settings.get(key, []), self._lines.get(key)
            for place in places if isinstance(places, list) else [places]:
                if not isinstance(place, str):
                    problems.error(
                        self.path, line, f"`{key}` must be a path such as images/{split}, or a list of them."
                    )
                elif path := self.locate(root, place):
                    if not path.is_relative_to(root):
                        message = f"the {split} images are read from {path}, outside {root}."
                        problems.warn("Some splits lie outside the dataset's folder", self.path, line, message)
                    yield split, path
                else:
                    message = f"the {split} path {quote(place)} is not in {root}, and is ignored."
                    problems.warn("Split paths that do not exist are ignored", self.path, line, message)

    @staticmethod
    def locate(root: Path, place: str) -> Path | None:
        """The path as written, or else its longest tail under `root`: cards keep the paths of another machine."""
        parts = [part for part in place.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        # Cut down to `images`, the paths `train/images` and `val/images` would be one folder.
        shortest = 2 if parts[1:] and parts[-1].casefold() in IMAGE_FOLDERS else 1
        tails = (root.joinpath(*parts[start:]) for start in range(len(parts) - shortest + 1))
        return exact if os.path.exists(exact := _join(root, place)) else next(filter(os.path.exists, tails), None)


def _join(start: Path, place: str) -> Path:
    place = place.replace("\\", "/")
    return Path(os.path.normpath(start / (os.path.expanduser(place) if place.startswith("~/") else place)))
