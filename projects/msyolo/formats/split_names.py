"""Which split the name of a folder or file stands for."""

import re
from collections.abc import Mapping
from pathlib import Path

from msyolo.formats.listing import first

SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
    "trainval": ("trainval",),
}
UNSPLIT = ""
SPLIT_WORDS = {word: split for split, words in SPLIT_NAMES.items() for word in words}
SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_WORDS)})(?![a-z])")


def split_of(text: str) -> str:
    """The one split that `text` mentions, as `instances_val2017` does, or else `UNSPLIT`."""
    found = {SPLIT_WORDS[word] for word in SPLIT_WORD.findall(text.casefold())}
    return found.pop() if len(found) == 1 else UNSPLIT


def unnumbered(name: str) -> str:
    """`train` for `train2017` or `train_1`."""
    return re.sub(r"[-_]?\d*$", "", name)


def named_splits(found: Mapping[str, Path]) -> dict[str, Path]:
    """Each split's folder or list, out of `found` by lower-case name.

    Names such as `train2017` count where none is plain and they give several splits. Alone, one is a whole dataset.
    """
    plain, numbered = (
        {split: path for split, words in SPLIT_NAMES.items() if (path := first(each, words))}
        for each in (found, {unnumbered(name): path for name, path in found.items()})
    )
    return numbered if not plain and len(numbered) > 1 else plain
