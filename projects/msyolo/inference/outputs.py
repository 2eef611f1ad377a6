"""A folder of results, in which no file of the user's is ever replaced."""

import hashlib
import io
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from msyolo.defaults import DEFAULT_FORMATS, OUTPUT_FILES
from msyolo.errors import UserError
from msyolo.files import LOCK, locked, replacing
from msyolo.formats.text import fold, quote, read_lines
from msyolo.formats.writers.found import Found
from msyolo.formats.writers.labels import to_coco, to_labelme, to_yolo
from msyolo.formats.writers.layers import to_csv, to_geojson, to_geopackage
from msyolo.formats.writers.record import Record
from msyolo.structures import Detections
from msyolo.viz.boxes import save_jpeg

from .result import Result

LAYERS = ("geojson", "gpkg")

_OF_MANY: dict[str, Callable[[Sequence[Found]], str | bytes]] = {
    "geojson": to_geojson,
    "gpkg": to_geopackage,
    "csv": to_csv,
    "coco": to_coco,
}
_MAX_STEM_BYTES = 200  # file systems allow 255


class OutputFolder:
    """A result replaces only the unchanged files of its own input, also while other processes write into the folder.

    Args:
        formats: Keys of `OUTPUT_FILES`.
        layer: The stem of the files that hold every image. Without it, each image has map layers of its own.
    """

    def __init__(self, path: str | Path, formats: Sequence[str] = DEFAULT_FORMATS, layer: str | None = None) -> None:
        self.path, self.formats, self._layer = Path(path), list(dict.fromkeys(formats)), layer or "detections"
        self._joint = [name for name in self.formats if name in _OF_MANY and (layer or name not in LAYERS)]
        self._single = [name for name in self.formats if name not in self._joint]
        if layer is not None and not self._joint:
            raise UserError(f"--layer needs a name, and one of these in --format: {', '.join(_OF_MANY)}.")
        if layer is not None and (not layer or layer.startswith(".") or set(layer) & set("/\\:")):
            raise UserError(f"--layer takes a name such as ships, not {quote(layer)}. --out gives the folder.")
        if Path(self._layer).suffix.lower() in (".geojson", ".gpkg", ".csv", ".json"):
            raise UserError(f"--layer takes a name with no ending, not {quote(self._layer)}. --format gives that.")
        self._record = Record(self.path)
        self._taken = set(map(fold, self._record.update()))
        files = [*self.path.glob("*"), *self.path.glob("labels/*")]
        self._present = {fold(file.relative_to(self.path).as_posix()) for file in files}
        self._tries: Counter[str] = Counter()
        self._gathered: dict[str, Found] = {}
        self._spared: set[str] = set()
        self._names: dict[Path, tuple[str, str]] = {}

    def start(self, images: Sequence[Path], others: Iterable[Path], classes: Sequence[str]) -> None:
        """Make the folder for a run that reads these files. None of them is replaced, even if it is a result."""
        self._spared = {os.path.realpath(path) for path in (*images, *others)}
        if self._joint:
            places = [Path(os.path.abspath(image)) for image in images]
            root = os.path.commonpath({place.parent for place in places}) if _one_drive(places) else None
            counts = Counter(fold(image.name) for image in images)
            for image, place in zip(images, places, strict=True):
                path = (place.relative_to(root) if root else place).as_posix()
                self._names[image] = image.name if counts[fold(image.name)] == 1 else path, path
        with locked(self.path / LOCK):
            if "yolo" in self.formats:
                self._name_classes([" ".join(name.split()) for name in classes])

    def _name_classes(self, names: list[str]) -> None:
        """YOLO's numbers mean nothing without the names, so all the labels in a folder must share them."""
        path = self.path / OUTPUT_FILES["yolo"].format("classes")
        if not any(path.parent.glob("[!.]*")):
            path.parent.mkdir(exist_ok=True)
            with replacing(path) as partial:
                partial.write_text("".join(f"{name}\n" for name in names), "utf-8")
        elif not path.is_file() or [name for _, name in read_lines(path)] != names:
            raise UserError(f"{path.parent} holds labels that may number their classes otherwise. Give another --out.")

    def holds(self, result: Result) -> bool:
        """Whether any of the formats can hold this result."""
        return bool(result.georeference or set(self.formats) - set(LAYERS))

    def write(self, source: Path, result: Result) -> list[Path]:
        """Write the files of one input, and keep its boxes for those of the whole run."""
        real, boxes = os.path.realpath(source), Detections(result.polygons, result.scores, result.labels)
        names = self._names.get(source, (source.name, source.name))
        found = Found(*names, result.size, boxes, result.classes, result.georeference)
        if self._joint:
            self._gathered[real] = found
        writers: dict[str, Callable[[], str | bytes]] = {
            "jpg": lambda: _jpeg(result),
            "dota": result.to_dota,
            "geojson": lambda: json.dumps(result.to_geojson()) + "\n",
            "gpkg": lambda: to_geopackage([found]),
            "yolo": lambda: to_yolo(found),
            "labelme": lambda: to_labelme(found, _way_to(source, self.path)),
        }
        contents = {
            name: writers[name]() if found.georeference or name not in LAYERS else None for name in self._single
        }
        return self._put(real, source.stem, contents)

    def finish(self) -> list[Path]:
        """Write the files that hold every image. They replace only those of the same images."""
        images = list(self._gathered.values())
        placed = any(image.georeference for image in images)
        contents = {name: _OF_MANY[name](images) for name in self._joint if images and (placed or name not in LAYERS)}
        key = hashlib.sha256(json.dumps([self._layer, sorted(self._gathered)]).encode()).hexdigest()
        return self._put(key, self._layer, contents)

    def _put(self, source: str, base: str, contents: Mapping[str, str | bytes | None]) -> list[Path]:
        """Write a file of each format, or with None remove an earlier run's. None appears until all are whole."""
        if all(content is None for content in contents.values()):
            return []
        with locked(self.path / LOCK), ExitStack() as stack:
            stem, digests = self._stem(source, base, [OUTPUT_FILES[name] for name in contents]), {}
            for kind, content in contents.items():
                name = OUTPUT_FILES[kind].format(stem)
                if content is None:
                    (self.path / name).unlink(missing_ok=True)  # from a run when the input had a georeference
                    continue
                data = content.encode() if isinstance(content, str) else content
                stack.enter_context(replacing(self.path / name)).write_bytes(data)
                digests[name] = hashlib.sha256(data).hexdigest()
            self._record.add(source, stem, digests)
        return [self.path / name for name in digests]

    def _stem(self, source: str, base: str, files: Sequence[str]) -> str:
        """The input's earlier stem if its `files` are still ours, or else the first free of base, base-2 and so on."""

        def is_free(stem: str) -> bool:
            names = [file.format(stem) for file in files]
            return fold(stem) not in self._taken and not any(
                fold(name) in self._present or os.path.lexists(self.path / name) for name in names
            )

        self._taken.update(map(fold, self._record.update()))
        stem = self._record.stems.get(source)
        if stem is not None and all(self._may_replace(file.format(stem)) for file in files):
            return stem
        while len(os.fsencode(base)) > _MAX_STEM_BYTES:
            base = base[:-1]
        stem = base
        while not is_free(stem):
            self._tries[base] += 1
            stem = f"{base}-{self._tries[base] + 1}"
        return stem

    def _may_replace(self, name: str) -> bool:
        path = self.path / name
        return not os.path.lexists(path) or (os.path.realpath(path) not in self._spared and self._record.is_ours(name))


def _jpeg(result: Result) -> bytes:
    save_jpeg(result.draw(), file := io.BytesIO())
    return file.getvalue()


def _one_drive(paths: Iterable[Path]) -> bool:
    """Windows has no relative path from one drive to another."""
    return len({path.drive for path in paths}) == 1


def _way_to(image: Path, folder: Path) -> str:
    image, folder = image.parent.resolve() / image.name, folder.resolve()
    return Path(os.path.relpath(image, folder) if _one_drive([image, folder]) else image).as_posix()
