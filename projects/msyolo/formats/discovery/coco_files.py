"""Which files of a format such as COCO make up a dataset, and where their images lie. The format fixes neither.

    annotations/instances_train2017.json and train2017/      COCO's own
    train/_annotations.coco.json, among the images           Roboflow
    annotations/instances_default.json and images/           CVAT
    any.json, with the images in some folder beside it

Files whose paths differ only in the name of a split are one family, and make one dataset.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msyolo.formats.discovery.folders import IMAGE_FOLDERS, LABEL_FOLDER
from msyolo.formats.discovery.layout import SPLIT_WORD, SPLIT_WORDS, UNSPLIT, split_of
from msyolo.formats.discovery.listing import files_beside_images, files_in, first, folders_under, subfolders
from msyolo.formats.text import LineError, quote, some

_SPLIT_FOLDER = re.compile(rf"({'|'.join(SPLIT_WORDS)})[-_]?\d*")
_UPLOAD_MARK = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts it before a name
_USUAL_WORDS = {*IMAGE_FOLDERS, *SPLIT_WORDS}
_PROBES = 200  # every name in every folder would take hours on a dataset of video frames
_REMEDY = 'Write the images\' folder into each "file_name", or move this file into that folder.'


def families(root: Path, suffix: str, fits: Callable[[Path], bool]) -> list[dict[str, Path]]:
    """A format's files under a folder, by split. A family starts with the file that trains."""
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in filter(fits, _candidates(root, suffix, 2)):
        relative = path.relative_to(root).as_posix().casefold()
        split = split_of(path.stem) or split_of(relative)
        key = SPLIT_WORD.sub("*", relative) if split else relative
        found[relative if split in found.get(key, ()) else key][split] = path
    order = ("train", "trainval", "val", "test", UNSPLIT)
    return [{split: files[split] for split in order if split in files} for files in found.values()]


def family_of(path: Path, fits: Callable[[Path], bool]) -> tuple[Path, dict[str, Path]]:
    """The dataset's folder and files, given one file. The one that trains brings its family; any other is alone."""
    roots = [path.parent]
    while len(roots) < 3 and _may_hold_labels(roots[-1].name):
        roots.append(roots[-1].parent)
    for root in roots:
        with suppress(OSError):
            for files in families(root, path.suffix.lower(), fits):
                if len(files) > 1 and path in files.values():
                    own = {split: file for split, file in files.items() if file == path}
                    return _above_labels(root), files if path == files.get("train", files.get("trainval")) else own
    return _above_labels(path.parent), {split_of(path.stem): path}


def _above_labels(folder: Path) -> Path:
    return folder.parent if LABEL_FOLDER.fullmatch(folder.name.casefold()) else folder


def _may_hold_labels(name: str) -> bool:
    return bool(LABEL_FOLDER.fullmatch(name.casefold()) or _SPLIT_FOLDER.fullmatch(name.casefold()))


def _candidates(folder: Path, suffix: str, depth: int) -> Iterator[Path]:
    found = files_in(folder, suffix)
    # Opening every file of a format that has one for each image would take minutes.
    if suffix == ".json" or len(found) <= _PROBES:
        per_image = set(files_beside_images(folder, suffix))  # such as LabelMe's
        yield from (path for path in found if path not in per_image and path.is_file())
    for name, inner in subfolders(folder).items() if depth else ():
        if _may_hold_labels(name):
            yield from _candidates(inner, suffix, depth - 1)


def locate_images(root: Path, path: Path, split: str, file_names: Sequence[str], given: Path | None) -> list[Path]:
    """The images of the label file `path`, which all lie under one folder: the `given` one, if any.

    The splits often repeat file names, so a folder that suits the split is right even if it lacks some of the images.
    """
    places = {folder: str(folder.relative_to(root)).casefold() for folder in folders_under(None if given else root)}
    own = [folder for folder, place in places.items() if split and split_of(place) == split]
    usual = [folder for folder in own if set(re.findall(r"[^\W\d_]+", places[folder])) <= _USUAL_WORDS]
    shared = [given] if given else [each for folder in (path.parent, root) for each in (folder, _images(folder))]
    written = [name.replace("\\", "/") for name in file_names]
    # Labelling tools write the folders of their own machine, which leaves the name to go by.
    bare = [name.rpartition("/")[2] for name in written]
    for found in (written, bare, [_UPLOAD_MARK.sub("", name) for name in bare]):
        probes = found[:: 1 + len(found) // _PROBES]
        for folders, enough in ((usual, any), (shared, any), (own, any), (list(places), all)):
            holders = [each for each in folders if enough(os.path.isfile(each / name) for name in probes)]
            if len({(each / found[0]).resolve() for each in holders}) > 1:
                problem = f"its images could be those of any of {some(sorted(set(map(str, holders))))}."
                raise LineError(path, None, f"{problem} {_REMEDY}")
            if holders:
                return [Path(os.path.normpath(holders[0] / name)) for name in found]
    tried = some([str(each) for each in dict.fromkeys(own + shared)])
    problem = f"its images, such as {quote(file_names[0])}, are not in {tried}"
    raise LineError(
        path, None, f"{problem}." if given else f"{problem}, nor all in another folder of {root}. {_REMEDY}"
    )


def _images(folder: Path) -> Path:
    return first(subfolders(folder), IMAGE_FOLDERS) or folder
