"""The splits and classes of a YOLO dataset.

    images/a.jpg
    labels/a.txt
    data.yaml        optional: `names`, and folders or lists of images under `train`, `val` and `test`
    classes.txt      optional, also beside the labels, or as Darknet's `obj.names`: one name per line

Splits that `data.yaml` omits are found from the folders, less the images that it names for training. Without
names, the indices count through the model's classes, or are named 0, 1, ...
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from msyolo.formats.discovery.data_yaml import DataYaml, find_yamls
from msyolo.formats.discovery.folders import IMAGE_FOLDERS, Folders, find_folders
from msyolo.formats.discovery.layout import UNSPLIT, ImageFiles, Layout, Source, Splits
from msyolo.formats.discovery.listing import child, files_in, first, subfolders
from msyolo.formats.discovery.pairing import pair
from msyolo.formats.parsers import dota
from msyolo.formats.parsers.yolo import POSE, parse
from msyolo.formats.problems import Problems
from msyolo.formats.text import fold, read_lines
from msyolo.imagery.images import IMAGE_SUFFIXES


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
            return Source("yolo", root, [path], partial(_load, root, usual[0], path), fills=[root])
    return Source("yolo", root, [path], partial(_load, root, None, path))


def _load(root: Path, folders: Folders | None, yaml_path: Path | None, problems: Problems) -> Layout:
    label_name = folders.label_name if folders else "labels"
    splits: Splits = {}
    classes, count = [], None
    if yaml_path:
        settings = DataYaml(yaml_path)
        classes, count = settings.names(), settings.class_count()
        if "kpt_shape" in settings.settings:
            raise settings.error("kpt_shape", POSE)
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
    def label_files(images: Path) -> tuple[dict[str, Path], dict[str, Path]]:
        """As `pair` matches them: by folded stem, those that no image has exactly; and all, by stem."""
        exact = {path.stem: path for path in files_in(_label_folder(root, images, label_name), ".txt")}
        taken = {path.stem for path in files_in(images, IMAGE_SUFFIXES)}
        return {fold(stem): path for stem, path in exact.items() if stem not in taken}, exact

    def item(line: int, text: str) -> ImageFiles:
        image = settings.resolve(text, [place.parent, root], place, line)
        loose, exact = label_files(image.parent)
        return ImageFiles(image.stem, image, exact.get(image.stem) or loose.get(fold(image.stem)))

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
