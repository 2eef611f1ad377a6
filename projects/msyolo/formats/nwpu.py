"""NWPU VHR-10: 650 optical images with upright boxes in 10 classes, and 150 without (Cheng et al. 2014; research only).

    positive image set/001.jpg
    ground truth/001.txt           one `(x1,y1),(x2,y2),class` per line, in pixels, with classes from 1 to 10
    negative image set/001.jpg     optional; background, named `negative_001`

No split is official. Every fifth positive image (005, 010, ...) is test, and so is every fifth negative one.
"""

import re
from pathlib import Path

from msyolo.formats.labels import Label, LineError, numbers, quote, read_lines, upright_corners
from msyolo.formats.layout import Layout, child, hold_out, pair

EXPECTS = "positive image set/ and ground truth/"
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


def find(root: Path) -> Layout | None:
    images, labels = child(root, "positive image set"), child(root, "ground truth")
    if images is None or labels is None:
        return None
    negatives = [e._replace(name=f"negative_{e.name}") for e in pair(child(root, "negative image set"), None)]
    splits = hold_out(pair(images, labels))
    for split, entries in hold_out(negatives).items():
        splits[split] += entries
    return Layout(splits, _parse, CLASSES, held_out=True)


def _parse(path: Path, width: int, height: int) -> list[Label]:
    labels = []
    for line, text in read_lines(path):
        words = re.findall(r"[^\s(),]+", text)
        if len(words) != 5:
            raise LineError(path, line, f"expected a line such as (563,478),(630,573),1 but found {quote(text)}.")
        *box, number = numbers(words, path, line)
        if number not in range(1, len(CLASSES) + 1):
            raise LineError(path, line, f"unknown class {words[4]}. NWPU VHR-10 has the classes 1 to {len(CLASSES)}.")
        labels.append(Label(CLASSES[int(number) - 1], upright_corners(*box), False, line))
    return labels
