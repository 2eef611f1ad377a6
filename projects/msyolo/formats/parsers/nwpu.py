"""NWPU VHR-10: 650 optical images with upright boxes in 10 classes, and 150 without (Cheng et al. 2014; research only).

    positive image set/001.jpg
    ground truth/001.txt           one `(x1,y1),(x2,y2),class` per line, in pixels, with classes from 1 to 10
    negative image set/001.jpg     optional; background, named `negative_001`

No split is official. An image is test if its number divides by five (005, 010, ...), whichever others are there.
"""

import re
from pathlib import Path

from msyolo.formats.discovery.layout import Layout, Size, Source, Splits
from msyolo.formats.discovery.listing import subfolders
from msyolo.formats.discovery.pairing import pair
from msyolo.formats.labels import Label, numbers, upright_corners
from msyolo.formats.problems import Problems
from msyolo.formats.text import LineError, quote, read_lines

LABEL_FOLDER = "ground truth"
CLASSES = (
    "airplane",
    "ship",
    "storage_tank",
    "baseball_diamond",
    "tennis_court",
    "basketball_court",
    "ground_track_field",
    "harbor",
    "bridge",
    "vehicle",
)


def find(root: Path) -> list[Source]:
    top = subfolders(root)
    if not {"positive image set", LABEL_FOLDER} <= top.keys():
        return []

    def load(problems: Problems) -> Layout:
        positives = pair([top["positive image set"]], top[LABEL_FOLDER], ".txt", problems)
        found = pair([top["negative image set"]], None, ".txt", problems) if "negative image set" in top else []
        negatives = [item._replace(name=f"negative_{item.name}") for item in found]
        splits: Splits = {"train": [], "test": []}
        for item in positives + negatives:
            splits["test" if re.fullmatch(r"\d*[05]", item.image.stem) else "train"].append(item)
        note = "NWPU VHR-10 has no official split, so every fifth image by number (005, 010, ...) is test."
        return Layout(splits, parse, CLASSES, [note], negatives)

    return [Source("nwpu", root, [top[LABEL_FOLDER]], load)]


def parse(path: Path, image: Path, size: Size | None, problems: Problems) -> list[Label]:
    return problems.each(path, lambda row: _label(path, *row), read_lines(path))


def _label(path: Path, line: int, text: str) -> Label:
    words = re.findall(r"[^\s(),]+", text)
    if len(words) != 5:
        raise LineError(path, line, f"expected a line such as (563,478),(630,573),1 but found {quote(text)}.")
    *box, number = numbers(words, path, line)
    if number not in range(1, len(CLASSES) + 1):
        raise LineError(path, line, f"unknown class {words[4]}. NWPU VHR-10 has the classes 1 to {len(CLASSES)}.")
    return Label(CLASSES[int(number) - 1], upright_corners(*box), False, line)
