"""YOLO text labels, upright or oriented. SAR-Airport-1.0 (624 Sentinel-1 images, one unnamed class) comes this way.

    images/a.jpg
    labels/a.txt     one `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...` per line, as fractions of the sides
    data.yaml        optional: `names`, and folders or lists of images under `train`, `val` and `test`
    classes.txt      optional, also beside the labels, or as Darknet's `obj.names`: one name per line

Splits that `data.yaml` omits are found from the folders, less the images that it names for training. Without
names, the indices count through the model's classes, or are named 0, 1, ...
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from msyolo.formats.discovery.data_yaml import DataYaml, find_yamls
from msyolo.formats.discovery.folders import IMAGE_FOLDERS, Folders, find_folders
from msyolo.formats.discovery.layout import UNSPLIT, ImageFiles, Layout, Size, Source, Splits
from msyolo.formats.discovery.listing import child, files_in, first, subfolders
from msyolo.formats.discovery.pairing import pair
from msyolo.formats.labels import Label, floats, numbers, quadrilateral, upright_corners
from msyolo.formats.parsers import dota
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_lines

MAX_CLASSES = 10_000

_POSE = "these are pose labels, whose keypoints are no corners. Keep only the first five numbers of each line."


def sources(folders: Folders) -> list[Source]:
    """One for each YAML file in the folder. `data.yaml` goes before the others."""
    plain = folders.loaded_by("yolo", partial(_load, folders.root, folders, None))
    yamls = find_yamls(folders.root)
    usual = [path for path in yamls if path.stem.casefold() == "data"] or yamls
    return [
        plain._replace(
            paths=[*plain.paths, path] if usual == [path] else [path],
            load=partial(_load, folders.root, folders, path),
            secondary=plain.secondary + (path not in usual),
        )
        for path in yamls
    ] or [plain]


def of_yaml(path: Path) -> Source:
    """The dataset that a YAML file describes. One that lies in a dataset describes that, wherever it was copied."""
    for root in filter(None, (path.parent, DataYaml(path).named_folder())):
        found = [folders for folders in find_folders(root, ".txt") if not dota.fits(folders)]
        if usual := [folders for folders in found if folders.label_name.casefold() == "labels"]:
            return Source("yolo", root, [path], partial(_load, root, usual[0], path), fills_folder=True)
    return Source("yolo", root, [path], partial(_load, root, None, path))


def _load(root: Path, folders: Folders | None, yaml_path: Path | None, problems: Problems) -> Layout:
    label_name = folders.label_name if folders else "labels"
    splits: Splits = {}
    classes, count = [], None
    if yaml_path:
        settings = DataYaml(yaml_path)
        classes, count = settings.names(), settings.class_count()
        if "kpt_shape" in settings.settings:
            raise settings.error("kpt_shape", _POSE)
        for split, place in settings.places(root, problems):
            splits.setdefault(split, []).extend(_read_place(root, place, settings, label_name, problems))
    if folders and splits:
        train = {item.image for item in splits.get("train", ())}
        for split, both in folders.pairs.items():
            if split not in (*splits, UNSPLIT):
                splits[split] = [item for item in pair(*both, ".txt", problems) if item.image not in train]
    elif folders:
        splits = folders.splits(problems)
    classes = classes or _listed_names([root, *(folders.labels if folders else ())], label_name)
    return Layout(splits, partial(parse, classes=classes, count=count), classes)


def _listed_names(folders: Sequence[Path], label_name: str) -> list[str]:
    for folder in (*folders, child(folders[0], label_name.lower())):
        if path := child(folder, "classes.txt", "classes.names", "obj.names"):
            return [name for _, name in read_lines(path)]
    return []


def _read_place(root: Path, place: Path, settings: DataYaml, label_name: str, problems: Problems) -> list[ImageFiles]:
    """The images of a folder, or of a list that has one path a line."""
    if place.is_dir():
        images = first(subfolders(place), IMAGE_FOLDERS) or place
        return pair([images], _label_folder(root, images, label_name), ".txt", problems)

    @cache
    def label_files(images: Path) -> dict[str, Path]:
        return {path.stem: path for path in files_in(_label_folder(root, images, label_name), ".txt")}

    def item(line: int, text: str) -> ImageFiles:
        image = settings.resolve(text, [place.parent, root], place, line)
        return ImageFiles(image.stem, image, label_files(image.parent).get(image.stem))

    return problems.attempt(place, problems.each, place, lambda row: item(*row), read_lines(place)) or []


def _label_folder(root: Path, images: Path, label_name: str) -> Path:
    """The twin of an image folder, with the last `images` in its path replaced; without a twin, the folder itself."""
    for folder in (images, *images.parents):
        if folder == root:
            break
        twins = subfolders(folder.parent if folder.name.casefold() in IMAGE_FOLDERS else None)
        if labels := twins.get(label_name.casefold()):
            return labels / images.relative_to(folder)
    return subfolders(images).get(label_name.casefold(), images)


def parse(
    path: Path,
    image: Path,
    size: Size | None,
    problems: Problems,
    classes: Sequence[str] = (),
    count: int | None = None,
) -> list[Label]:
    rows, count = list(read_lines(path)), len(classes) or count or MAX_CLASSES
    if 2 * len(poses := [line for line, text in rows if _is_pose(floats(text.split()[1:]))]) > len(rows):
        raise LineError(path, poses[0], _POSE)
    return problems.each(path, lambda row: _label(path, *row, size or (1, 1), classes, count), rows)


def _is_pose(values: list[float]) -> bool:
    """Whether these are a box and keypoints inside it. Read as an outline, the box's size would be a far spike."""
    if len(values) < 8:
        return False
    x, y, w, h, *rest = values
    flagged = len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}
    step = 3 if flagged else 2
    points = [point for point in zip(rest[::step], rest[1::step], strict=False) if any(point)]
    if not all(abs(px - x) <= 0.55 * w and abs(py - y) <= 0.55 * h for px, py in points):
        return False
    reach = max((math.dist(point, (x, y)) for point in points), default=0)
    return (flagged and 2 in rest) or math.dist((w, h), (x, y)) > 1.5 * reach


def _label(path: Path, line: int, text: str, size: Size, classes: Sequence[str], count: int) -> Label:
    words = text.split()
    if len(words) < 5 or len(words) % 2 == 0:
        problem = f"expected `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...` but found {quote(text)}."
        raise LineError(path, line, problem + " If this is DOTA text, name the folder labelTxt." * (len(words) == 10))
    index, *values = numbers(words, path, line)
    if not all(-1 <= value <= 2 for value in values):
        raise LineError(path, line, f"{quote(text)} looks like pixels, but YOLO labels are fractions from 0 to 1.")
    if index % 1 or not 0 <= index < count:
        known = f"{len(classes) - 1}: {', '.join(classes)}" if classes else count - 1
        raise LineError(path, line, f"unknown class {words[0]}. The classes are 0 to {known}.")
    if len(values) == 4:
        x, y, w, h = values
        if w < 0 or h < 0:
            raise LineError(path, line, f"the width or height in {quote(text)} is negative.")
        values = upright_corners(x - w / 2, y - h / 2, x + w / 2, y + h / 2)
    corners = quadrilateral([value * size[index % 2] for index, value in enumerate(values)])
    return Label(classes[int(index)] if classes else int(index), corners, False, line)
