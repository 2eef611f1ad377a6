"""Which split the name of a folder or file stands for."""

import re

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
