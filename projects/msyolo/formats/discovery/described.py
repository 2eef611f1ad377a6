"""A dataset whose format and folders are spelled out: by a user's YAML, or by the table of published layouts."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

from msyolo.formats.discovery.data_yaml import SUFFIXES, DataYaml
from msyolo.formats.discovery.documents import load_documents
from msyolo.formats.discovery.folders import image_folders
from msyolo.formats.discovery.layout import OTHER_SIZE, SPLIT_WORDS, UNSPLIT, ImageFiles, Layout, Parse, Source, Splits
from msyolo.formats.discovery.listing import child, files_in, names
from msyolo.formats.discovery.lists import listed_splits
from msyolo.formats.discovery.pairing import pair
from msyolo.formats.gis import scenes, vectors
from msyolo.formats.parsers import yolo
from msyolo.formats.problems import Problems
from msyolo.formats.table import FORMATS
from msyolo.formats.text import LineError, head, quote
from msyolo.imagery.images import IMAGE_SUFFIXES

FORMAT_NAMES = ", ".join(sorted([*FORMATS, scenes.NAME]))
EXAMPLE = """
  format: voc
  train: {images: photos/spring, labels: boxes/spring}
  val: {images: photos/autumn, labels: boxes/autumn}"""

_SPLITS = ("train", "val", "test")
# Downloads whose folders follow no common pattern: the format, and rows of split, images and labels.
# The first row must be there.
_PUBLISHED = [
    (
        "fair1m",
        [("train", f"train/part{part}/images", f"train/part{part}/labelxml") for part in "12"]
        + [("val", "validation/images", "validation/labelxml"), ("test", "test/images", "test/labelxml")],
    ),
    (  # MMRotate's SSDD and HRSID
        "dota",
        [("test", "test/all/images", "test/all/labeltxt")]
        + [(split, f"{split}/images", f"{split}/labeltxt") for split in ("train", "trainval", "val")],
    ),
    ("voc", [(split, f"{split}/{split}img", f"{split}/{split}label") for split in _SPLITS]),  # DroneVehicle
    ("soda-a", [(split, "images", f"annotations/{split}") for split in _SPLITS]),
]


class _Part(NamedTuple):
    split: str
    images: Path
    labels: Path | None = None
    area: Path | None = None
    list: Path | None = None


def is_description(path: Path) -> bool:
    """A YOLO YAML names no format, and no `images` under a split."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    text = re.sub(rb"#.*", b"", head(path))
    return all(re.search(key, text, re.I | re.M) for key in (rb"^\W*format\W?\s*:", rb"\bimages\W?\s*:"))


def published(root: Path) -> list[Source]:
    def find(place: str) -> Any:
        return reduce(child, Path(place).parts, root)  # type: ignore[arg-type]

    for name, rows in _PUBLISHED:
        images, labels = find(rows[0][1]), find(rows[0][2])
        if not names(images, IMAGE_SUFFIXES) or not (files := _label_files(name, labels)):
            continue
        if FORMATS[name].fits and not any(map(FORMATS[name].shown_by, files[:20])):
            continue
        parts = [_Part(split, find(images), find(labels)) for split, images, labels in rows if find(images)]
        usual = {split: path for split, path in image_folders(root).items() if split and names(path, IMAGE_SUFFIXES)}
        if not set(usual.values()) <= {part.images for part in parts}:
            continue
        return [Source(name, root, [labels], partial(_load, name, root, parts))]
    return []


def of_yaml(path: Path) -> Source:
    file = DataYaml(path)
    settings, root = dict(file.settings), path.parent
    name, class_field, sizes = (str(settings.pop(key, "")) for key in ("format", "class", "sizes"))
    if (name := name.casefold()) not in (*FORMATS, scenes.NAME):
        raise file.error("format", f"{quote(name)} is not a format. Choose from {FORMAT_NAMES}.")
    if sizes not in ("", "ignore"):
        raise file.error("sizes", "`sizes` can only be `ignore`.")
    parts = []
    for key, value in settings.items():
        if key not in (*SPLIT_WORDS, "all", "names"):
            raise file.error(key, f"expected format, train, val, test, all, names, class or sizes, not {quote(key)}.")
        if key != "names":
            parts += [_part(file, key, each) for each in (value if isinstance(value, list) else [value])]
    if len({bool(part.split) for part in parts}) != 1:
        raise file.error("all", f"name either some of train, val and test, or `all`, as in:{EXAMPLE}")
    if name != scenes.NAME and any(part.area for part in parts):
        raise file.error("format", f"only the format {scenes.NAME} has an `area`.")

    def load(problems: Problems) -> Layout:
        layout = _load(name, root, parts, problems, file.names(), class_field)
        return replace(layout, parse=partial(_ignoring_sizes, layout.parse)) if sizes else layout

    return Source(name, root, [path], load, fills=[part.images for part in parts])


def _part(file: DataYaml, key: str, value: Any) -> _Part:
    keys = _Part._fields[1:]
    if not isinstance(value, dict) or "images" not in value or not value.keys() <= set(keys):
        raise file.error(key, f"`{key}` needs `images`, and may have `labels`, `area` and `list`, as in:{EXAMPLE}")
    paths = {}
    for kind, written in value.items():
        paths[kind] = Path(os.path.normpath(file.path.parent / os.path.expanduser(str(written).replace("\\", "/"))))
        if not os.path.exists(paths[kind]) or (kind == "images" and not paths[kind].is_dir()):
            raise file.error(key, f"there is no {kind} at {paths[kind]}. Mount its drive, or correct the path.")
    return _Part(SPLIT_WORDS.get(key, UNSPLIT), **paths)


def _label_files(name: str, labels: Path | None) -> list[Path]:
    if labels and labels.is_file():
        return [labels]
    return files_in(labels, vectors.SUFFIXES if name == scenes.NAME else FORMATS[name].suffix)


def _load(
    name: str,
    root: Path,
    parts: Sequence[_Part],
    problems: Problems,
    classes: Sequence[str] = (),
    class_field: str = "",
) -> Layout:
    def listed(part: _Part, items: list[ImageFiles]) -> list[ImageFiles]:
        # What one split's list omits is another's, and reading reports the images that none has.
        found = listed_splits({"": part.list}, items, own := Problems())[""] if part.list else items
        problems.extend(own.errors if part.list else ())
        return found

    def bare(part: _Part) -> list[ImageFiles]:
        return listed(part, [ImageFiles(path.stem, path, None) for path in files_in(part.images, IMAGE_SUFFIXES)])

    if name == scenes.NAME:
        groups = [
            scenes.Group(
                part.split,
                [item.image for item in bare(part)],
                _label_files(name, part.labels),
                [part.area] if part.area else [],
            )
            for part in parts
        ]
        return replace(scenes.load(groups, problems, class_field or "class"), classes=classes)
    form = FORMATS[name]
    if form.read:
        if listing := next((part.list for part in parts if part.list), None):
            raise LineError(listing, None, f"a {name} file lists its own images. Give each split a file of labels.")
        files = [(part.split, path, part.images) for part in parts for path in _label_files(name, part.labels)]
        layout = load_documents(form.read, root, files, problems)
        for part in parts:
            if not _label_files(name, part.labels):
                layout.splits.setdefault(part.split, []).extend(bare(part))
        return replace(layout, classes=classes or layout.classes)
    splits: Splits = {}
    uses = Counter(part.images for part in parts)
    for part in parts:
        if part.labels and part.labels.is_file():
            raise LineError(part.labels, None, f"{name} has a label file for each image. Give their folder.")
        items = listed(part, pair([part.images], part.labels, form.suffix, problems, bool(part.list)))
        # Where splits share their folder of images, the label files say which are whose.
        own = [item for item in items if item.label_file or part.list or uses[part.images] == 1]
        splits.setdefault(part.split, []).extend(own)
    parse: Any = partial(yolo.parse, classes=classes) if name == "yolo" else form.parse
    return Layout(splits, parse, classes or form.classes)


def _ignoring_sizes(parse: Parse, path: Path, image: Path, size: Any, problems: Problems) -> Any:
    found = parse(path, image, size, own := Problems())
    problems.extend(each for each in own if each.kind != OTHER_SIZE)
    return found
