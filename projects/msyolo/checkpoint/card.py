"""What a user of a model must know besides its weights."""

from dataclasses import dataclass
from typing import Any, Self

from msyolo.errors import UserError

MAX_IMGSZ = 8192


@dataclass(frozen=True)
class Card:
    """A model's class names and sizes."""

    classes: tuple[str, ...]
    imgsz: int  # the longer side of the network's input
    image_side: int  # the median longer side of the training images, before they were scaled to `imgsz`
    tiled: bool = False  # whether those were tiles of scenes, so that the model knows objects at one scale only

    @classmethod
    def checked(cls, classes: Any, imgsz: Any, image_side: Any, tiled: Any = False) -> Self:
        """A card from values that a file or a user gave."""
        if not (isinstance(classes, list | tuple) and classes and all(isinstance(name, str) for name in classes)):
            raise UserError("the class names are not a list of text.")
        if not (isinstance(imgsz, int) and 32 <= imgsz <= MAX_IMGSZ):
            raise UserError(f"imgsz must be a whole number from 32 to {MAX_IMGSZ}, not {imgsz!r:.80}.")
        if not (isinstance(image_side, int | float) and 1 <= image_side < 2**31):
            raise UserError(f"image_side must be a number of pixels, not {image_side!r:.80}.")
        return cls(tuple(classes), imgsz, round(image_side), tiled is True)

    def resized(self, imgsz: int | None) -> Self:
        return self if imgsz is None else self.checked(self.classes, imgsz, self.image_side, self.tiled)
