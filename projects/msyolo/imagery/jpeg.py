"""A short cut to the size of an ordinary JPEG. Pillow decodes all its metadata first, which takes ten times as long."""

import re
import struct
from pathlib import Path

from .images import image_size
from .raster import MAX_PIXELS

_HEAD = 2**16
_FRAMES = (0xC0, 0xC1, 0xC2)
_METADATA = 0xE1
# An orientation that may not be 1, in EXIF of either byte order or in XMP.
_TURNS = [
    re.compile(pattern)
    for pattern in (
        rb"\x01\x12\x00(?!\x03\x00\x00\x00\x01\x00\x01).\x00\x00\x00",
        rb"\x12\x01(?!\x03\x00\x01\x00\x00\x00\x01\x00).\x00\x01\x00",
        rb'tiff:Orientation(?:="|>)(?!1)',
    )
]


def quick_image_size(path: Path) -> tuple[int, int]:
    """What `image_size` gives. Any file but a plainly upright JPEG is left to that."""
    with path.open("rb", buffering=0) as file:
        head = file.read(_HEAD)
    at, size = 2, (0, 0)
    while head.startswith(b"\xff\xd8") and at + 10 <= len(head) and head[at] == 0xFF:
        marker, length, bits, height, width, bands = struct.unpack_from(">BHBHHB", head, at + 1)
        if marker == 0xDA and 0 < size[0] * size[1] <= MAX_PIXELS:  # the pixels start
            return size
        if marker in _FRAMES and bits == 8 and bands in (1, 3):
            size = width, height
        elif marker == _METADATA and any(turn.search(head, at, at + 2 + length) for turn in _TURNS):
            break
        at += 2 + length
    return image_size(path)
