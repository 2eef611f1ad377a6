"""The YAML file that describes a YOLO dataset: `path`, `train`, `val`, `test` and `names`."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import yaml

from msyolo.formats.discovery.folders import IMAGE_FOLDERS
from msyolo.formats.discovery.layout import SPLIT_NAMES
from msyolo.formats.discovery.listing import files_in
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_bytes, read_text

SUFFIXES = (".yaml", ".yml")

# Roboflow and Ultralytics write these whether or not the export has that split.
_OPTIONAL = ("../valid/images", "../test/images", "test/images", "images/test")


def find_yamls(root: Path) -> list[Path]:
    """The YAML files of a folder, without those that hold other settings."""
    paths = files_in(root, SUFFIXES)
    key = re.compile(rb"\b(names|train)\W?\s*:")
    return [path for path in paths if path.stem.casefold() == "data" or key.search(read_bytes(path))]


class DataYaml:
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
        self.settings = {key.casefold(): value for key, value in settings.items() if value not in ("", "null", "~")}
        self._lines = {row.partition(":")[0].casefold(): line for line, row in enumerate(text.splitlines(), 1)}
        self._home = str(self.settings.get("path", "")).replace("\\", "/")

    def error(self, key: str, problem: str) -> LineError:
        return LineError(self.path, self._lines.get(key), problem)

    def class_count(self) -> int | None:
        count = str(self.settings.get("nc", ""))
        return int(count) if count.isdecimal() and len(count) < 9 else None

    def names(self) -> list[str]:
        names = self.settings.get("names", [])
        if isinstance(names, dict):
            names = [names.get(str(index)) for index in range(len(names))]
        if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
            problem = "`names` must be a list such as [ship, plane], or number the names from 0 with no gap."
            raise self.error("names", problem)
        return [name.strip() for name in names]

    def named_folder(self) -> Path | None:
        """The folder that `path` names, from this file or from Ultralytics' `datasets` folder beside it."""
        folders = (_join(start, self._home) for start in (self.path.parent, self.path.parent / "datasets"))
        return next(filter(os.path.isdir, folders), None) if self._home else None

    def places(self, root: Path, problems: Problems) -> Iterator[tuple[str, Path]]:
        """Each split with a folder or list of its images."""
        for split in ("train", "val", "test"):
            key = next((word for word in SPLIT_NAMES[split] if word in self.settings), split)
            places, line = self.settings.get(key, []), self._lines.get(key)
            for place in places if isinstance(places, list) else [places]:
                if not isinstance(place, str):
                    raise LineError(self.path, line, f"`{key}` must be a path such as images/{key}, or a list of them.")
                try:
                    path = self.resolve(place, [root], self.path, line)
                except LineError:
                    if split == "train" or place not in _OPTIONAL:
                        raise
                    message = f"the dataset has no {quote(place)}, so this line is skipped."
                    problems.warn("The YAML names splits that the dataset lacks", self.path, line, message)
                    continue
                if not path.is_relative_to(root):
                    message = f"the {split} images are read from {path}, outside {root}."
                    problems.warn("Some splits lie outside the dataset's folder", self.path, line, message)
                yield split, path

    def resolve(self, written: str, starts: Sequence[Path], file: Path, line: int | None) -> Path:
        """A path that `file` gives from one of `starts`, the last of which is the dataset's folder.

        It may begin with a name for that folder: Roboflow's `..`, Darknet's `data`, its own name, or `path`.
        What is left is never a bare `images`, which may hold every split.
        """
        place, root = PurePosixPath(written.replace("\\", "/")), starts[-1]
        aliases = ("..", "data", root.name, self._home)
        rests = [place.relative_to(alias) for alias in aliases if place.is_relative_to(alias)]
        tried = [_join(start, place) for start in starts]
        tried += [_join(root, rest) for rest in rests if str(rest).casefold() not in IMAGE_FOLDERS]
        for path in filter(os.path.exists, tried):
            return path
        remedy = f"Mount its drive, write the path from {root}, or remove this line."
        if self._home and not self.named_folder():
            remedy += f" The folder that `path` names in {self.path.name}, {quote(self._home)}, does not exist either."
        places = " or ".join(map(str, dict.fromkeys(tried)))
        raise LineError(file, line, f"{quote(written)} is not at {places}. {remedy}")


def _join(start: Path, place: str | PurePosixPath) -> Path:
    return Path(os.path.normpath(start / os.path.expanduser(place)))
