"""Which COCO files make up a dataset, and where their images lie. The format itself fixes neither.

    annotations/instances_train2017.json and train2017/      COCO's own
    train/_annotations.coco.json, among the images           Roboflow
    annotations/instances_default.json and images/           CVAT
    any.json, with the images in some folder beside it

Files whose paths differ only in the name of a split are one family, and make one dataset.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msyolo.formats.discovery.folders import IMAGE_FOLDERS, LABEL_FOLDER
from msyolo.formats.discovery.listing import files_beside_images, names, subfolders
from msyolo.formats.discovery.split_names import SPLIT_WORD, SPLIT_WORDS, UNSPLIT, split_of
from msyolo.formats.text import LineError, quote, some

_SPLIT_FOLDER = re.compile(rf"({'|'.join(SPLIT_WORDS)})[-_]?\d*")
_COCO_KEY = re.compile(rb'"(images|annotations)"\s*:\s*\[')
_MAX_FOLDERS = 5000
_PROBES = 200


def families(root: Path) -> list[dict[str, Path]]:
    """The COCO files under a folder, by split. A family starts with the file that trains."""
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in _candidates(root, 2):
        relative = path.relative_to(root).as_posix().casefold()
        split = split_of(path.stem) or split_of(relative)
        key = SPLIT_WORD.sub("*", relative) if split else relative
        found[relative if split in found.get(key, ()) else key][split] = path
    order = ("train", "trainval", "val", "test", UNSPLIT)
    return [{split: files[split] for split in order if split in files} for files in found.values()]


def family_of(path: Path) -> tuple[Path, dict[str, Path]]:
    """The dataset's folder and files, given one file. The one that trains brings its family; any other is alone."""
    roots = [path.parent]
    while len(roots) < 3 and _may_hold_labels(roots[-1].name):
        roots.append(roots[-1].parent)
    for root in roots:
        with suppress(OSError):
            for files in families(root):
                if len(files) > 1 and path in files.values():
                    own = {split: file for split, file in files.items() if file == path}
                    return _above_labels(root), files if path == files.get("train", files.get("trainval")) else own
    return _above_labels(path.parent), {split_of(path.stem): path}


def _above_labels(folder: Path) -> Path:
    return folder.parent if LABEL_FOLDER.fullmatch(folder.name.casefold()) else folder


def _may_hold_labels(name: str) -> bool:
    return bool(LABEL_FOLDER.fullmatch(name.casefold()) or _SPLIT_FOLDER.fullmatch(name.casefold()))


def _candidates(folder: Path, depth: int) -> Iterator[Path]:
    per_image = set(files_beside_images(folder, ".json"))  # such as LabelMe's
    for path in (folder / name for name in names(folder, ".json")):
        if path not in per_image and path.is_file():
            with path.open("rb") as file:
                if _COCO_KEY.search(file.read(2**20)):
                    yield path
    for name, inner in subfolders(folder).items() if depth else ():
        if _may_hold_labels(name):
            yield from _candidates(inner, depth - 1)


def locate_images(root: Path, path: Path, split: str, file_names: Sequence[str]) -> list[Path]:
    """The images of the COCO file `path`, from the folder under `root` that best fits their names.

    Splits often repeat file names, so a folder's name counts for more than how many of the images it holds.
    """
    if not file_names:
        return []
    written = [name.replace("\\", "/").removeprefix("./") for name in file_names]
    places = list(islice(_folders_under(root), _MAX_FOLDERS))
    # A path from the machine that wrote the file leaves only its last part to go by.
    for found in (written, [name.rpartition("/")[2] for name in written]):
        probes = found[:: 1 + len(found) // _PROBES]
        ranks = {}
        for place, held in places:
            held_here = [name for name in probes if name.partition("/")[0] in held and os.path.isfile(place / name)]
            if held_here:
                image = Path(os.path.normpath(place / held_here[0]))
                ranks[place] = (*_fit(root, path, split, image), len(held_here), place == path.parent), image
        if ranks:
            top = max(rank for rank, _ in ranks.values())
            best = {image.resolve(): place for place, (rank, image) in reversed(ranks.items()) if rank == top}
            if len(best) > 1:
                folders = some(sorted(map(str, best.values())))
                remedy = 'Move this file into the right one, or write that folder into each "file_name".'
                raise LineError(path, None, f"its images could be those of any of {folders}. {remedy}")
            (place,) = best.values()
            return [Path(os.path.normpath(place / name)) for name in found]
    raise LineError(path, None, f"no folder under {root} holds its images, such as {quote(file_names[0])}.")


def _fit(root: Path, path: Path, split: str, image: Path) -> tuple[bool, ...]:
    """How well an image's folder suits a COCO file: not another split's, this split's, and under a usual name."""
    relative = os.path.relpath(image.parent, root).casefold()
    own = split_of(relative)
    usual = all(word in (*IMAGE_FOLDERS, *SPLIT_WORDS) for word in re.findall(r"[^\W\d_]+", relative))
    return own in (split, UNSPLIT), usual or image.parent == path.parent, own == split


def _folders_under(root: Path) -> Iterator[tuple[Path, set[str]]]:
    """Folders, nearest first, each with the words that a path from it can start with."""
    level = [root]
    for _ in range(4):
        deeper: list[Path] = []
        for folder in level:
            with suppress(OSError):
                yield folder, {"", "..", *names(folder)} if folder == root else set(names(folder))
                deeper += subfolders(folder).values()
        level = deeper
