"""DOTA text (Xia et al. 2018; the DOTA images are for academic use only), for whole scenes or tiles.

    images/P0706.png
    labelTxt/P0706.txt     one `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]` per line, in pixels

MMRotate's name for the label folder, `annfiles/`, works too. Splits lie in `train/`, `val/`, `test/` or `trainval/`,
above or below those two folders. Header lines such as `gsd:0.26` are skipped.
The classes are the names that occur, in alphabetical order.
"""

import re
from pathlib import Path

from msyolo.formats.labels import Label, LineError, difficulty, numbers, quote, read_lines
from msyolo.formats.layout import Layout, child, has_label_folder, hold_out, loose_image_notes, pair, split_folders

EXPECTS = "images/ and labelTxt/ or annfiles/"
_LABEL_FOLDERS = ("labelTxt", "annfiles")
_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)


def find(root: Path) -> Layout | None:
    if not has_label_folder(root, *_LABEL_FOLDERS):
        return None
    if splits := {split: pair(*folders) for split, folders in split_folders(root, *_LABEL_FOLDERS).items()}:
        return Layout(splits, _parse, notes=loose_image_notes(root))
    return Layout(hold_out(pair(child(root, "images"), child(root, *_LABEL_FOLDERS))), _parse, held_out=True)


def _parse(path: Path, width: int, height: int) -> list[Label]:
    labels = []
    for line, text in read_lines(path):
        if _HEADER.match(text):
            continue
        words = text.split()
        if _is_normalised(words):
            raise LineError(
                path,
                line,
                f"{quote(text)} looks normalised, but DOTA text is in pixels. YOLO labels belong in labels/.",
            )
        if len(words) not in (9, 10):
            raise LineError(
                path, line, f"expected `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]` but found {quote(text)}."
            )
        corners = numbers(words[:8], path, line)
        labels.append(Label(words[8], corners, len(words) == 10 and difficulty(words[9], path, line), line))
    return labels


def _is_normalised(words: list[str]) -> bool:
    """Whether the values are fractions. The first may be YOLO's class index, so it does not count."""
    try:
        values = [float(word) for word in words[1:8]]
    except ValueError:
        return False
    return all(abs(value) < 1.5 for value in values) and any(value % 1 for value in values)
